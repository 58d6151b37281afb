/* The actor: the one thread that owns a device's streams and decides what runs on them. */
#pragma once

#include "daemon/scheduler.h"

struct actor {
    struct mailbox inbox, outbox; /* from the front end, and to it */
    struct doorbell doorbell;
    sem_t alarm;
    pthread_t thread;
    bool is_open, has_thread, may_poll;
    bool is_stopping; /* atomic */

    alignas(CACHE_LINE) struct device device;
    struct scheduler scheduler;
    uint64_t turns; /* atomic */

    /* Handing memory back may block, so it is a job for a lane, in a session of the actor's own. */
    struct tenant house;
    struct session housekeeping;
    struct job chore;
    bool chore_is_running, chore_empties_cache;
};

struct actor_settings {
    const struct backend *backend;
    int index, ordinal;
    struct memory_policy memory;
    int64_t patience_ns;
    bool may_poll;
    struct doorbell *front_end;
};

spx_status actor_create(const struct actor_settings *settings, struct actor **out);

/* Ends its threads, once it has no jobs. Its memory can still be dropped until it is destroyed. */
void actor_stop(struct actor *actor);
void actor_destroy(struct actor *actor);
