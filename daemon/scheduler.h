/* What runs when, and where, on one device. On the actor. */
#pragma once

#include "daemon/lane.h"
#include "daemon/track.h"

enum { SHORT_TRACKS = 4, TRACKS = SHORT_TRACKS + 3, LANES = 5 };

/* A run of batches that came close together, with like tasks that follow no others, on a device that had
 * nothing else to do. */
struct streak {
    struct task_sort sort;
    int batches;
    int64_t latest_ns;
};

struct scheduler {
    struct device *device;
    struct track tracks[TRACKS];
    struct lane lanes[LANES]; /* the last is kept for planning */
    struct session *waiting;  /* those with queued jobs */
    struct session *backlog;  /* and those of them that are set aside for now */
    struct mailbox *finished;
    int64_t front_ns; /* of the tenants */
    struct streak streak;
    uint64_t groups, turns;
    uint64_t jobs_launched, launches; /* atomic, for reports */
    bool is_lost;
    struct tally tally;
};

spx_status scheduler_init(struct scheduler *scheduler, struct device *device, bool may_poll);
void scheduler_fini(struct scheduler *scheduler);

void scheduler_enqueue(struct scheduler *scheduler, struct job *job);

/* Each sends the jobs that are over to `finished`, and tells whether anything happened. */
bool scheduler_collect(struct scheduler *scheduler, bool thorough);
bool scheduler_dispatch(struct scheduler *scheduler);

bool scheduler_has_launches(const struct scheduler *scheduler);
bool scheduler_is_idle(const struct scheduler *scheduler);
