/* A connection and its user as an actor sees them, and whose turn it is. Only the actor touches these. */
#pragma once

#include "daemon/mailbox.h"
#include "daemon/tally.h"

/* The device time that someone has had. The least goes first. */
struct share {
    int64_t used_ns;
    uint64_t total_ns; /* for statistics, without the credit that was lost */
};

/* One user on one device. */
struct tenant {
    alignas(CACHE_LINE) struct account *account;
    struct share share;
    int64_t front_ns;                  /* of its sessions */
    uint64_t lane_waiters, counted_in; /* its sessions that wait for a lane, in this turn of the scheduler */
};

struct session {
    alignas(CACHE_LINE) struct tenant *tenant;
    struct account *account;
    bool fusion;
    bool is_housekeeping; /* the actor's own, whose jobs go to no front end */

    struct share share;
    struct job_list queue;
    /* It has work in one place at a time, so that streams never wait for each other. */
    struct batch *batch; /* the latest with a job of its own, until that retires */
    bool is_on_lane;
    struct session *prev, *next; /* among those with a queue */
};

/* Nobody lags the front by more, so an idle spell cannot be saved up and spent on starving others. */
#define MOST_CREDIT_NS (100 * NS_PER_MS)

/* The front is the most that anyone had used when given a turn. It does not move when a turn ends, or a long
 * turn would wipe out the credit of those who waited through it. */
static inline void share_take_turn(struct share *share, int64_t *front_ns)
{
    share->used_ns = SPX_MAX_OF(share->used_ns, *front_ns - MOST_CREDIT_NS);
    *front_ns = SPX_MAX_OF(*front_ns, share->used_ns);
}

static inline void share_charge(struct share *share, int64_t time_ns)
{
    share->used_ns += time_ns;
    tally_add(&share->total_ns, time_ns);
}

/* Users are served fairly first, and then each user's connections. */
static inline struct session *fairer_session(struct session *a, struct session *b)
{
    if (!a || a->tenant == b->tenant)
        return a && a->share.used_ns <= b->share.used_ns ? a : b;
    return a->tenant->share.used_ns <= b->tenant->share.used_ns ? a : b;
}
