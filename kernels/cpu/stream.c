/* A CPU stream is a worker thread with a short queue. A lane is its own worker, so its stream has none. */
#include "kernels/cpu/cpu.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { QUEUE_LENGTH = 64 };     /* more than the actor has in flight */
enum { BRIEF_BYTES = 1 << 20 }; /* work that is done sooner than the worker could be woken and answer */

struct stream {
    struct device *device;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    bool has_thread, stopping;
    uint64_t submitted, finished; /* `finished` is atomic */
    struct call {
        void (*work)(void *);
        void *argument;
    } queue[QUEUE_LENGTH];
};

static struct call next_call(struct stream *stream, uint64_t position)
{
    pthread_mutex_lock(&stream->lock);
    while (position == stream->submitted && !stream->stopping)
        pthread_cond_wait(&stream->has_work, &stream->lock);
    const struct call call =
        position < stream->submitted ? stream->queue[position % QUEUE_LENGTH] : (struct call){0};
    pthread_mutex_unlock(&stream->lock);
    return call;
}

static void *serve(void *argument)
{
    struct stream *stream = argument;
    struct call call;

    pthread_setname_np(pthread_self(), "spx-stream");
    stream->device->backend->attach(stream->device);
    for (uint64_t position = 0; (call = next_call(stream, position)).work; position++) {
        call.work(call.argument);
        __atomic_store_n(&stream->finished, position + 1, __ATOMIC_RELEASE);
        device_wake(stream->device);
    }
    return NULL;
}

spx_status cpu_stream_create(struct device *device, enum stream_kind kind, struct stream **out)
{
    struct stream *stream = malloc(sizeof *stream);

    if (!stream)
        return fail_host_memory();
    *stream = (struct stream){.device = device,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER,
                              .has_thread = kind != STREAM_LANE};

    const int error = stream->has_thread ? pthread_create(&stream->thread, NULL, serve, stream) : 0;
    if (error) {
        free(stream);
        return spx_fail(SPX_ERR_NO_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    *out = stream;
    return SPX_OK;
}

void cpu_stream_destroy(struct stream *stream)
{
    if (stream && stream->has_thread) {
        pthread_mutex_lock(&stream->lock);
        stream->stopping = true;
        pthread_mutex_unlock(&stream->lock);
        pthread_cond_signal(&stream->has_work);
        pthread_join(stream->thread, NULL);
    }
    free(stream);
}

void cpu_submit(struct stream *stream, void (*work)(void *), void *argument, size_t cost_bytes)
{
    const uint64_t queued = stream->submitted - __atomic_load_n(&stream->finished, __ATOMIC_ACQUIRE);

    assert(queued < QUEUE_LENGTH);
    if (queued == 0 && cost_bytes <= BRIEF_BYTES) {
        work(argument);
        return;
    }
    pthread_mutex_lock(&stream->lock);
    stream->queue[stream->submitted++ % QUEUE_LENGTH] = (struct call){work, argument};
    pthread_mutex_unlock(&stream->lock);
    pthread_cond_signal(&stream->has_work);
}

spx_status cpu_fence(struct stream *stream, uint64_t *out)
{
    *out = stream->submitted;
    return SPX_OK;
}

const uint64_t *cpu_fence_counter(const struct stream *stream)
{
    return &stream->finished;
}

spx_status cpu_check(struct stream *stream)
{
    (void)stream;
    return SPX_OK;
}
