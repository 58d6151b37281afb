/* The actor's thread: receive, collect, dispatch; poll while work flows, and sleep when it does not. */
#include "daemon/actor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define POLL_NS (200 * NS_PER_US)
#define POLL_DEVICE_NS (2 * NS_PER_MS)
#define KEEP_CACHE_NS (10 * NS_PER_S)

static const char *chore_name(const struct job *job)
{
    (void)job;
    return "collect";
}

static spx_status collect_memory(struct job *job, struct context *context)
{
    const struct actor *actor = job->payload;

    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    allocator_collect(&context->device->allocator, actor->chore_empties_cache);
    return SPX_OK;
}

static const struct job_vtable chore_job = {.op_name = chore_name,
                                            .dtype = job_dtype,
                                            .dispatch = collect_memory,
                                            .is_chore = true,
                                            .is_host_work = true};

static bool start_chore(struct actor *actor, bool empty_cache)
{
    if (actor->chore_is_running)
        return false;

    const struct allocator_usage usage = allocator_usage(&actor->device.allocator);
    if (!usage.has_dead && !(empty_cache && usage.cached_bytes > 0))
        return false;
    actor->chore_is_running = true;
    actor->chore_empties_cache = empty_cache;
    scheduler_enqueue(&actor->scheduler, &actor->chore);
    return true;
}

/* False if some are left for next time. */
static bool send_finished(struct actor *actor)
{
    if (actor->chore_is_running && !actor->housekeeping.queue.first) {
        actor->chore_is_running = false;
        start_chore(actor, false);
    }
    return mailbox_flush(&actor->outbox);
}

static bool receive_jobs(struct actor *actor)
{
    struct job *jobs[2 * MAX_GROUP];
    const size_t count = mailbox_receive(&actor->inbox, jobs, SPX_COUNT_OF(jobs));

    for (size_t j = 0; j < count; j++)
        job_prefetch(jobs[j]);

    const int64_t now_ns = count > 0 ? clock_ns() : 0;
    for (size_t j = 0; j < count; j++) {
        jobs[j]->arrival_ns = now_ns;
        jobs[j]->lane_ns = 0;
        scheduler_enqueue(&actor->scheduler, jobs[j]);
    }
    return count > 0;
}

static bool take_turn(struct actor *actor, bool thorough)
{
    bool progress = doorbell_take_news(&actor->doorbell) && start_chore(actor, false);

    progress |= scheduler_collect(&actor->scheduler, thorough);
    send_finished(actor);
    progress |= receive_jobs(actor);
    progress |= scheduler_dispatch(&actor->scheduler);
    progress |= actor->outbox.announced != actor->outbox.sent;
    return !send_finished(actor) || progress;
}

/* A negative time is for ever. */
static void sleep_for(struct actor *actor, int64_t time_ns)
{
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + time_ns) / NS_PER_S;
    until.tv_nsec = (until.tv_nsec + time_ns) % NS_PER_S;
    doorbell_set_asleep(&actor->doorbell, true);
    if (!mailbox_has_mail(&actor->inbox) && !__atomic_load_n(&actor->doorbell.has_news, __ATOMIC_SEQ_CST)) {
        if (time_ns < 0)
            sem_wait(&actor->alarm);
        else
            sem_timedwait(&actor->alarm, &until);
    }
    doorbell_set_asleep(&actor->doorbell, false);
}

/* Returns whether it slept. A GPU announces nothing, so it naps for a part of the time waited. */
static bool rest(struct actor *actor, int64_t quiet_ns)
{
    const bool is_gpu = !actor->device.backend->announces_fences;
    const bool must_look = is_gpu && scheduler_has_launches(&actor->scheduler);
    const int64_t poll_ns = is_gpu && !scheduler_is_idle(&actor->scheduler) ? POLL_DEVICE_NS : POLL_NS;

    if (actor->may_poll && quiet_ns < poll_ns && poll_pays()) {
        poll_pause(quiet_ns);
        return false;
    }
    if (must_look)
        sleep_for(actor, SPX_MIN_OF(5 * NS_PER_US + quiet_ns / 16, NS_PER_MS));
    else if (!scheduler_is_idle(&actor->scheduler))
        sleep_for(actor, 2 * NS_PER_MS); /* a waiting job's deadline may pass */
    else if (quiet_ns < KEEP_CACHE_NS)
        sleep_for(actor, KEEP_CACHE_NS - quiet_ns);
    else if (!start_chore(actor, true))
        sleep_for(actor, -1);
    return true;
}

static void *serve(void *argument)
{
    struct actor *actor = argument;
    int64_t progress_ns = clock_ns();
    bool slept = false;

    pthread_setname_np(pthread_self(), "spx-actor");
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    actor->device.backend->attach(&actor->device);
    while (!__atomic_load_n(&actor->is_stopping, __ATOMIC_ACQUIRE) || !scheduler_is_idle(&actor->scheduler)) {
        tally_add(&actor->turns, 1);
        if (take_turn(actor, slept)) {
            progress_ns = clock_ns();
            slept = false;
        } else {
            slept = rest(actor, clock_ns() - progress_ns);
        }
    }
    return NULL;
}

static void sound_alarm(void *argument)
{
    sem_post(argument);
}

static void bring_news(void *argument)
{
    doorbell_bring_news(argument);
}

static spx_status start(struct actor *actor, const struct actor_settings *settings)
{
    SPX_TRY(device_open(&actor->device, settings->memory));
    actor->is_open = true;
    SPX_TRY(scheduler_init(&actor->scheduler, &actor->device, settings->may_poll));

    const int error = pthread_create(&actor->thread, NULL, serve, actor);
    actor->has_thread = error == 0;
    return error ? spx_fail(SPX_ERR_NO_MEMORY, "cannot start a thread: %s", strerror(error)) : SPX_OK;
}

spx_status actor_create(const struct actor_settings *settings, struct actor **out)
{
    struct actor *actor = aligned_alloc(CACHE_LINE, sizeof *actor);

    if (!actor)
        return fail_host_memory();
    memset(actor, 0, sizeof *actor);
    sem_init(&actor->alarm, 0, 0);
    actor->doorbell = (struct doorbell){.wake = sound_alarm, .wake_argument = &actor->alarm};
    actor->inbox.reader = &actor->doorbell;
    actor->outbox.reader = settings->front_end;
    actor->scheduler.finished = &actor->outbox;
    actor->may_poll = settings->may_poll;
    actor->device = (struct device){.backend = settings->backend,
                                    .index = settings->index,
                                    .ordinal = settings->ordinal,
                                    .patience_ns = settings->patience_ns,
                                    .wake = bring_news,
                                    .wake_argument = &actor->doorbell};
    actor->housekeeping = (struct session){.tenant = &actor->house, .is_housekeeping = true};
    actor->chore = (struct job){.vtable = &chore_job, .session = &actor->housekeeping, .payload = actor};

    const spx_status status = start(actor, settings);
    if (status == SPX_OK)
        *out = actor;
    else
        actor_destroy(actor);
    return status;
}

void actor_stop(struct actor *actor)
{
    if (actor->has_thread) {
        __atomic_store_n(&actor->is_stopping, true, __ATOMIC_RELEASE);
        doorbell_bring_news(&actor->doorbell);
        pthread_join(actor->thread, NULL);
    }
    actor->has_thread = false;
}

void actor_destroy(struct actor *actor)
{
    if (!actor)
        return;
    actor_stop(actor);
    if (actor->is_open) {
        actor->device.backend->attach(&actor->device);
        scheduler_fini(&actor->scheduler);
        device_close(&actor->device);
    }
    free(actor);
}
