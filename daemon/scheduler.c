/* The scheduler. It never waits for company: jobs are grouped when they are found waiting together, which
 * under load they are, since a launch takes longer than a request. */
#include "daemon/scheduler.h"

#include <utlist.h>

enum {
    SHORT_BYTES = 24 << 20,         /* of memory traffic: a few launches' worth of time */
    SHORT_TRANSFER_BYTES = 1 << 19, /* the same over PCIe */
    GROUP_BYTES = 64 << 20,         /* bounds how long a short job waits for its group */
    MOST_FUSED = 16,
    STREAK_BATCHES = 8,
    MOST_LANE_WAITERS = 64, /* of one user, that a turn looks at */
    RECALLED_A_TURN = 8,
};
#define STREAK_GAP_NS (25 * NS_PER_US)
#define FAIR_LEAD_NS (2 * NS_PER_MS)

spx_status scheduler_init(struct scheduler *scheduler, struct device *device, bool may_poll)
{
    scheduler->device = device;
    for (int t = 0; t < TRACKS; t++)
        SPX_TRY(track_init(&scheduler->tracks[t], device,
                           t < SHORT_TRACKS    ? TRACK_SHORT
                           : t == SHORT_TRACKS ? TRACK_LONG
                                               : TRACK_TRANSFER));
    for (int l = 0; l < LANES; l++)
        SPX_TRY(lane_start(&scheduler->lanes[l], device, may_poll));
    return SPX_OK;
}

void scheduler_fini(struct scheduler *scheduler)
{
    for (int l = 0; l < LANES; l++)
        lane_stop(&scheduler->lanes[l]);
    for (int t = 0; t < TRACKS; t++)
        track_fini(&scheduler->tracks[t]);
}

void scheduler_enqueue(struct scheduler *scheduler, struct job *job)
{
    struct session *session = job->session;

    if (!session->queue.first)
        DL_APPEND(scheduler->waiting, session);
    job_list_append(&session->queue, job);
}

static struct job *dequeue(struct scheduler *scheduler, struct session *session)
{
    struct job *job = job_list_take(&session->queue);

    if (!session->queue.first)
        DL_DELETE(scheduler->waiting, session);
    return job;
}

/* The front end frees a session as soon as it sees its last job, a chore, so that waits until the scheduler
 * holds no pointer to it. */
static void finish(struct scheduler *scheduler, struct job *job)
{
    scheduler->is_lost |= job->status == SPX_ERR_DEVICE_LOST;
    job_retire(job);
    if (!job->session->is_housekeeping)
        (job->vtable->is_chore ? mailbox_send_at_flush : mailbox_send)(scheduler->finished, job);
}

static void charge(struct scheduler *scheduler, const struct job *job, int64_t time_ns)
{
    struct session *session = job->session;

    if (!job->vtable->is_chore)
        tally_add(&scheduler->tally.ops[job->request.op].device_ns, time_ns);
    share_charge(&session->tenant->share, time_ns);
    share_charge(&session->share, time_ns);
}

static void give_turn(struct scheduler *scheduler, struct session *session)
{
    share_take_turn(&session->tenant->share, &scheduler->front_ns);
    share_take_turn(&session->share, &session->tenant->front_ns);
}

static void count_job(struct scheduler *scheduler, const struct job *job, int64_t start_ns, int64_t end_ns)
{
    if (!job->vtable->is_chore)
        tally_job(&scheduler->tally.ops[job->request.op], start_ns - job->arrival_ns,
                  end_ns - job->arrival_ns);
}

/* Collecting *********************************************************************************************/

static void collect_batch(struct scheduler *scheduler, struct batch *batch, int64_t time_ns)
{
    for (struct job *job; (job = job_list_take(&batch->jobs));) {
        if (job->state == JOB_NEEDS_LAUNCH) {
            charge(scheduler, job, time_ns / (int64_t)batch->task_count);
            count_job(scheduler, job, batch->launch_ns, batch->track->last_retire_ns);
        }
        if (batch->status != SPX_OK)
            job_abort(job, spx_fail(batch->status, "%s", batch->message));
        if (job->session->batch == batch)
            job->session->batch = NULL;
        finish(scheduler, job);
    }
}

/* A job stays at the head of its queue while it is on a lane, since it may come back to be tried again, or
 * for another turn. */
static void collect_lane(struct scheduler *scheduler, const struct lane *lane, struct job *job)
{
    struct session *session = job->session;

    session->is_on_lane = false;
    charge(scheduler, job, lane->time_ns);
    job->lane_ns += lane->time_ns;
    if (lane->must_retry) {
        job->state = JOB_PARKED;
    } else if (!job->task.resume) {
        count_job(scheduler, job, lane->end_ns - job->lane_ns, lane->end_ns);
        finish(scheduler, dequeue(scheduler, session));
    }
}

bool scheduler_collect(struct scheduler *scheduler, bool thorough)
{
    bool progress = false;
    struct batch *batch;
    struct job *job;
    int64_t time_ns;

    for (struct track *track = scheduler->tracks; track < scheduler->tracks + TRACKS; track++)
        for (; track_load(track) > 0 && (batch = track_retire(track, thorough, &time_ns)); progress = true)
            collect_batch(scheduler, batch, time_ns);
    for (struct lane *lane = scheduler->lanes; lane < scheduler->lanes + LANES; lane++)
        if (lane->job && (job = lane_collect(lane))) {
            collect_lane(scheduler, lane, job);
            progress = true;
        }
    return progress;
}

/* Starting ***********************************************************************************************/

static uint64_t plans_finished(const struct scheduler *scheduler)
{
    return __atomic_load_n(&scheduler->device->plans_finished, __ATOMIC_ACQUIRE);
}

static bool has_busy_lane(const struct scheduler *scheduler)
{
    for (int l = 0; l < LANES; l++)
        if (scheduler->lanes[l].job)
            return true;
    return false;
}

/* A builder that gives way announces nothing, and may be cancelled before it tries again. With every lane
 * idle, though, nobody is building what a parked job waits for. */
static bool may_unpark(const struct scheduler *scheduler, const struct job *job)
{
    return !has_busy_lane(scheduler) || job->plans_seen != plans_finished(scheduler);
}

/* Finds out what a job needs, or that it needs nothing more. */
static void examine(struct scheduler *scheduler, struct job *job)
{
    struct context context = {.backend = scheduler->device->backend, .device = scheduler->device};

    context.account = job->session->account;
    context.interrupt = &job->interrupt;
    if (job->state == JOB_PARKED && may_unpark(scheduler, job))
        job->state = JOB_NEW;

    const spx_status status = scheduler->is_lost      ? spx_fail(SPX_ERR_DEVICE_LOST, "the device is lost")
                              : job->state == JOB_NEW ? SPX_OK
                                                      : context_check(&context);
    if (status != SPX_OK && !job->vtable->is_chore) {
        job_abort(job, status);
        job->state = JOB_STARTED;
    } else if (job->state == JOB_NEW) {
        job->state = !job_try(job, &context) ? JOB_NEEDS_LANE
                     : job->status == SPX_OK && job->task.kernel && task_needs_launch(&job->task)
                         ? JOB_NEEDS_LAUNCH
                         : JOB_STARTED;
    }
}

/* Passes over the jobs that need nothing more. Gives the first that does, or NULL. */
static struct job *advance(struct scheduler *scheduler, struct session *session)
{
    struct job *job;

    while (!session->is_on_lane && (job = session->queue.first)) {
        examine(scheduler, job);
        if (job->state != JOB_STARTED)
            return job;
        dequeue(scheduler, session);
        if (session->batch)
            job_list_append(&session->batch->jobs, job);
        else
            finish(scheduler, job);
    }
    return NULL;
}

static enum track_kind kind_of(const struct task *task)
{
    if (task->kernel->is_transfer)
        return task->cost_bytes > SHORT_TRANSFER_BYTES ? TRACK_TRANSFER : TRACK_SHORT;
    return task->cost_bytes > SHORT_BYTES ? TRACK_LONG : TRACK_SHORT;
}

/* A session stays where it has work in flight, but a long job never holds up a track of short ones. */
static bool may_use(const struct session *session, const struct track *track)
{
    const enum track_kind kind = kind_of(&session->queue.first->task);

    if (!session->batch)
        return kind == track->kind;
    return session->batch->track == track && (kind == track->kind || kind == TRACK_SHORT);
}

static struct track *track_for(struct scheduler *scheduler, const struct session *session)
{
    struct track *best = NULL;

    for (struct track *track = scheduler->tracks; track < scheduler->tracks + TRACKS; track++)
        if (track_has_room(track) && (!best || track_load(track) < track_load(best)) &&
            may_use(session, track))
            best = track;
    return best;
}

/* Lanes and the long track run side by side, so taking turns is not enough: a user who is well ahead of
 * another with long work running gets no second place. */
static bool is_greedy(const struct scheduler *scheduler, const struct tenant *tenant)
{
    const struct track *track = &scheduler->tracks[SHORT_TRACKS];
    const struct tenant *running[LANES + MOST_BATCHES];
    bool is_running = false, is_ahead = false;
    size_t count = 0;

    for (int l = 0; l < LANES; l++)
        if (scheduler->lanes[l].job && !scheduler->lanes[l].job->vtable->is_chore)
            running[count++] = scheduler->lanes[l].job->session->tenant;
    for (uint64_t b = track->retired; b < track->launched; b++)
        running[count++] = track->batches[b % MOST_BATCHES].leader;
    for (size_t i = 0; i < count; i++) {
        is_running |= running[i] == tenant;
        is_ahead |= tenant->share.used_ns > running[i]->share.used_ns + FAIR_LEAD_NS;
    }
    return is_running && is_ahead;
}

static struct lane *lane_for(struct scheduler *scheduler, const struct job *job)
{
    const bool is_planning = job->task.kernel && !job->task.kernel->run;

    if (!is_planning && is_greedy(scheduler, job->session->tenant))
        return NULL;
    for (int l = 0; l < (is_planning ? LANES : LANES - 1); l++)
        if (!scheduler->lanes[l].job)
            return &scheduler->lanes[l];
    return NULL;
}

static bool fits(const struct batch *batch, const struct job *job)
{
    const struct task *task = &job->task, *first = batch->tasks[0];
    const size_t open = batch_open_launch(batch);

    if (batch->task_count == 0)
        return true;
    if (batch->task_count > open && !task_is_of(task, sort_of_task(batch->tasks[open])))
        return false;
    if (kind_of(first) == TRACK_SHORT)
        return kind_of(task) == TRACK_SHORT && batch->task_count < MAX_GROUP &&
               batch->cost_bytes + task->cost_bytes <= GROUP_BYTES;
    return task->fusion_key && task->fusion_key == first->fusion_key && batch->task_count < MOST_FUSED;
}

/* Moves a session's next job into the batch, if it belongs there. */
static bool join(struct scheduler *scheduler, struct batch *batch, struct session *session)
{
    struct job *job = advance(scheduler, session);

    if (!job || job->state != JOB_NEEDS_LAUNCH || !may_use(session, batch->track) || !fits(batch, job) ||
        !task_join_group(&job->task, scheduler->groups))
        return false;
    job_list_append(&batch->jobs, dequeue(scheduler, session));
    batch->tasks[batch->task_count++] = &job->task;
    batch->cost_bytes += job->task.cost_bytes;
    batch->has_chain |= session->batch || session->queue.first;
    session->batch = batch;
    return true;
}

/* The leader's job, then one from each session in turn, for as long as any fits. False if none does. */
static bool gather_launch(struct scheduler *scheduler, struct batch *batch, struct session *leader)
{
    struct session *session, *next;

    scheduler->groups++;
    if (!join(scheduler, batch, leader))
        return false;
    for (bool grew = true; grew;) {
        grew = false;
        DL_FOREACH_SAFE (scheduler->waiting, session, next)
            grew |= batch->task_count < MAX_GROUP && join(scheduler, batch, session);
    }
    batch->launch_ends[batch->launch_count++] = batch->task_count;
    return true;
}

/* A fence costs a third as much as a short launch, so a chain of them shares one if nobody else waits. */
static bool may_extend(const struct scheduler *scheduler, const struct batch *batch,
                       const struct session *leader)
{
    return scheduler->waiting == leader && !leader->next && batch->launch_count < MOST_LAUNCHES &&
           kind_of(batch->tasks[0]) == TRACK_SHORT;
}

static bool has_long_work(const struct scheduler *scheduler)
{
    for (int t = SHORT_TRACKS; t < TRACKS; t++)
        if (track_load(&scheduler->tracks[t]) > 0)
            return true;
    return has_busy_lane(scheduler);
}

/* Tells whether the streak, with this batch, is long enough to count on. */
static bool extend_streak(struct scheduler *scheduler, const struct batch *batch)
{
    struct streak *streak = &scheduler->streak;
    const int64_t now_ns = clock_ns();
    bool goes_on = batch->track->kind == TRACK_SHORT && !batch->has_chain && !has_long_work(scheduler) &&
                   (track_load(batch->track) > 0 || now_ns - streak->latest_ns < STREAK_GAP_NS);

    for (size_t t = 0; t < batch->task_count; t++)
        goes_on &= task_is_of(batch->tasks[t], streak->sort) && batch->tasks[t]->copy_count == 0;
    *streak = (struct streak){sort_of_task(batch->tasks[0]),
                              goes_on ? SPX_MIN_OF(streak->batches + 1, STREAK_BATCHES) : 0, now_ns};
    return streak->batches == STREAK_BATCHES;
}

static void launch_batch(struct scheduler *scheduler, struct session *leader)
{
    struct track *track = track_for(scheduler, leader);

    if (!track)
        return;

    struct batch *batch = track_open_batch(track);
    batch->leader = leader->tenant;
    while (gather_launch(scheduler, batch, leader) && may_extend(scheduler, batch, leader))
        continue;
    if (batch->task_count == 0)
        return;
    give_turn(scheduler, leader);
    batch->is_in_streak = extend_streak(scheduler, batch);
    track_launch(track);
    tally_add(&scheduler->jobs_launched, (int64_t)batch->task_count);
    tally_add(&scheduler->launches, (int64_t)batch->launch_count);
    for (size_t l = 0, first = 0; l < batch->launch_count; first = batch->launch_ends[l++])
        tally_bucket(scheduler->tally.groups, GROUP_BUCKETS, batch->launch_ends[l] - first);
}

static void grant_lane(struct scheduler *scheduler, struct session *session)
{
    struct job *job = session->queue.first;

    job->plans_seen = plans_finished(scheduler);
    session->is_on_lane = true;
    give_turn(scheduler, session);
    lane_grant(lane_for(scheduler, job), job);
}

/* A turn grants one lane, so looking at all who wait for one would take quadratic time. A user's surplus
 * takes turns in the backlog instead. */
static bool defer(struct scheduler *scheduler, struct session *session)
{
    struct tenant *tenant = session->tenant;

    tenant->lane_waiters = tenant->counted_in == scheduler->turns ? tenant->lane_waiters + 1 : 1;
    tenant->counted_in = scheduler->turns;
    if (tenant->lane_waiters <= MOST_LANE_WAITERS)
        return false;
    DL_DELETE(scheduler->waiting, session);
    DL_APPEND(scheduler->backlog, session);
    return true;
}

static void recall(struct scheduler *scheduler)
{
    struct session *session;

    for (int i = 0; i < RECALLED_A_TURN && (session = scheduler->backlog); i++) {
        DL_DELETE(scheduler->backlog, session);
        DL_PREPEND(scheduler->waiting, session);
    }
}

bool scheduler_dispatch(struct scheduler *scheduler)
{
    struct session *leaders[TRACK_KINDS] = {0}, *on_lane = NULL, *session, *next;
    bool progress = false;

    scheduler->turns++;
    recall(scheduler);
    DL_FOREACH_SAFE (scheduler->waiting, session, next) {
        const struct job *job = advance(scheduler, session);
        const struct track *track =
            job && job->state == JOB_NEEDS_LAUNCH ? track_for(scheduler, session) : NULL;

        if (track && (track->kind != TRACK_LONG || !is_greedy(scheduler, session->tenant)))
            leaders[track->kind] = fairer_session(leaders[track->kind], session);
        else if (job && job->state == JOB_NEEDS_LANE && !session->batch && !defer(scheduler, session) &&
                 lane_for(scheduler, job))
            on_lane = fairer_session(on_lane, session);
    }
    if (on_lane)
        grant_lane(scheduler, on_lane);
    for (int kind = 0; kind < TRACK_KINDS; kind++) {
        const struct job *job = leaders[kind] ? leaders[kind]->queue.first : NULL;

        if (job && job->state == JOB_NEEDS_LAUNCH)
            launch_batch(scheduler, leaders[kind]);
        progress |= job != NULL;
    }
    return progress || on_lane;
}

bool scheduler_has_launches(const struct scheduler *scheduler)
{
    for (int t = 0; t < TRACKS; t++)
        if (track_load(&scheduler->tracks[t]) > 0)
            return true;
    return false;
}

bool scheduler_is_idle(const struct scheduler *scheduler)
{
    return !scheduler->waiting && !scheduler->backlog && !scheduler_has_launches(scheduler);
}
