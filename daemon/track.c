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
    batch->task_count = batch->cost_bytes = 0;
    batch->status = SPX_OK;
    return batch;
}

/* Later jobs may already build on what the batch should have written, so no failure here is recoverable. */
static void note_failure(struct batch *batch, spx_status status)
{
    if (status == SPX_OK || batch->status != SPX_OK)
        return;
    batch->status = SPX_ERR_DEVICE_LOST;
    snprintf(batch->message, sizeof batch->message, "%s", spx_error_message());
}

static void queue_work(void *argument)
{
    struct batch *batch = argument;

    note_failure(batch, tasks_launch(&batch->track->context, batch->tasks, batch->task_count));
}

void track_launch(struct track *track)
{
    const struct backend *backend = track->context.backend;
    struct batch *batch = &track->batches[track->launched++ % MOST_BATCHES];

    batch->launch_ns = clock_ns();
    batch->fence = 0;
    backend->submit(track->context.stream, queue_work, batch);
    note_failure(batch, backend->fence(track->context.stream, &batch->fence));
}

struct batch *track_retire(struct track *track, bool thorough, int64_t *time_ns)
{
    struct batch *batch = &track->batches[track->retired % MOST_BATCHES];
    uint64_t reached = 0;

    if (track_load(track) == 0)
        return NULL;

    const spx_status status = track->context.backend->poll(track->context.stream, thorough, &reached);
    if (status == SPX_OK && reached < batch->fence)
        return NULL;
    note_failure(batch, status);

    const int64_t now_ns = clock_ns();
    *time_ns = now_ns - SPX_MAX_OF(batch->launch_ns, track->last_retire_ns);
    track->last_retire_ns = now_ns;
    track->retired++;
    return batch;
}
