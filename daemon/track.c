/* Launching batches and polling their fences. On the actor. */
#include "daemon/track.h"

#include <stdio.h>

spx_status track_init(struct track *track, struct device *device, enum track_kind kind)
{
    track->kind = kind;
    track->context = (struct context){.backend = device->backend, .device = device};
    return device->backend->stream_create(device, kind == TRACK_SHORT ? STREAM_URGENT : STREAM_REGULAR,
                                          &track->context.stream);
}

void track_fini(struct track *track)
{
    if (track->context.stream)
        track->context.backend->stream_destroy(track->context.stream);
}

/* Two keep the device busy. Any more, and long jobs would be past fusing and reordering. */
bool track_has_room(const struct track *track)
{
    return track_load(track) < (track->kind == TRACK_LONG ? 2 : MOST_BATCHES);
}

struct batch *track_open_batch(struct track *track)
{
    struct batch *batch = &track->batches[track->launched % MOST_BATCHES];

    batch->track = track;
    batch->jobs.first = NULL;
    batch->task_count = batch->launch_count = batch->cost_bytes = 0;
    batch->has_chain = false;
    batch->status = SPX_OK;
    return batch;
}

/* Later jobs may already build on what the batch should have written, so no failure here is recoverable. */
static void note_failure(struct batch *batch, spx_status status)
{
    if (status == SPX_OK || batch->status != SPX_OK)
        return;
    __atomic_store_n(&batch->status, SPX_ERR_DEVICE_LOST, __ATOMIC_RELAXED);
    snprintf(batch->message, sizeof batch->message, "%s", spx_error_message());
}

static void queue_work(void *argument)
{
    struct batch *batch = argument;

    batch->track->context.is_in_streak = batch->is_in_streak;
    note_failure(batch,
                 tasks_launch(&batch->track->context, batch->tasks, batch->launch_ends, batch->launch_count));
}

/* Only for the last of a connection's jobs, since any other would cost cache misses and gain nothing. */
static void tell_fence(const struct batch *batch, const uint64_t *counter)
{
    for (struct job *job = batch->jobs.first; job; job = job->next)
        if (job->state == JOB_NEEDS_LAUNCH && !job->session->queue.first) {
            job->fence = batch->fence;
            __atomic_store_n(&job->fence_counter, counter, __ATOMIC_RELEASE);
        }
}

void track_launch(struct track *track)
{
    const struct backend *backend = track->context.backend;
    struct batch *batch = &track->batches[track->launched % MOST_BATCHES];

    tally_add(&track->launched, 1);
    batch->launch_ns = clock_ns();
    batch->fence = 0;
    backend->range_begin(op_table[batch->tasks[0]->request->op].name);
    backend->submit(track->context.stream, queue_work, batch, batch->cost_bytes);
    note_failure(batch, backend->fence(track->context.stream, &batch->fence));
    backend->range_end();
    if (__atomic_load_n(&batch->status, __ATOMIC_RELAXED) == SPX_OK)
        tell_fence(batch, backend->fence_counter(track->context.stream));
}

struct batch *track_retire(struct track *track, bool thorough, int64_t *time_ns)
{
    struct batch *batch = &track->batches[track->retired % MOST_BATCHES];
    const struct context *context = &track->context;

    if (track_load(track) == 0)
        return NULL;

    const bool is_done = context_has_reached(context, batch->fence);
    const spx_status status = thorough && !is_done ? context->backend->check(context->stream) : SPX_OK;
    if (status == SPX_OK && !is_done)
        return NULL;
    note_failure(batch, status);

    const int64_t now_ns = clock_ns();
    *time_ns = now_ns - SPX_MAX_OF(batch->launch_ns, track->last_retire_ns);
    track->last_retire_ns = now_ns;
    tally_add(&track->retired, 1);
    return batch;
}
