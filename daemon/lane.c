/* A lane's thread. */
#include "daemon/lane.h"

#include <string.h>
#include <sys/prctl.h>

#define POLL_NS (100 * NS_PER_US)

static struct job *await_grant(struct lane *lane)
{
    const int64_t start_ns = clock_ns(), limit_ns = lane->may_poll && poll_pays() ? POLL_NS : 0;

    for (int64_t waited_ns = 0; waited_ns < limit_ns; waited_ns = clock_ns() - start_ns) {
        if (sem_trywait(&lane->granted) == 0)
            return lane->job;
        poll_pause(waited_ns);
    }
    while (sem_wait(&lane->granted) != 0)
        continue;
    return lane->job;
}

static void *serve(void *argument)
{
    struct lane *lane = argument;
    struct context context = {
        .backend = lane->device->backend, .device = lane->device, .stream = lane->stream, .may_wait = true};

    pthread_setname_np(pthread_self(), "spx-lane");
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    context.backend->attach(lane->device);
    for (struct job *job; (job = await_grant(lane));) {
        const int64_t start_ns = clock_ns();

        tally_add(&lane->edges, !job->vtable->is_host_work);
        context.alarm = NULL;
        context.account = job->session->account;
        context.backend->range_begin(job->vtable->op_name(job));
        lane->must_retry = !job_try(job, &context);
        context.backend->range_end();
        lane->end_ns = clock_ns();
        lane->time_ns = lane->end_ns - start_ns;
        tally_add(&lane->edges, !job->vtable->is_host_work);
        __atomic_store_n(&lane->is_done, true, __ATOMIC_RELEASE);
        device_wake(lane->device);
    }
    return NULL;
}

spx_status lane_start(struct lane *lane, struct device *device, bool may_poll)
{
    *lane = (struct lane){.device = device, .may_poll = may_poll};
    sem_init(&lane->granted, 0, 0);
    SPX_TRY(device->backend->stream_create(device, STREAM_LANE, &lane->stream));

    const int error = pthread_create(&lane->thread, NULL, serve, lane);
    lane->has_thread = error == 0;
    return error ? spx_fail(SPX_ERR_NO_MEMORY, "cannot start a thread: %s", strerror(error)) : SPX_OK;
}

void lane_stop(struct lane *lane)
{
    if (lane->has_thread) {
        lane_grant(lane, NULL);
        pthread_join(lane->thread, NULL);
    }
    if (lane->stream)
        lane->device->backend->stream_destroy(lane->stream);
}

void lane_grant(struct lane *lane, struct job *job)
{
    lane->job = job;
    sem_post(&lane->granted);
}

struct job *lane_collect(struct lane *lane)
{
    struct job *job = lane->job;

    if (!job || !__atomic_load_n(&lane->is_done, __ATOMIC_ACQUIRE))
        return NULL;
    lane->job = NULL;
    __atomic_store_n(&lane->is_done, false, __ATOMIC_RELAXED);
    return job;
}
