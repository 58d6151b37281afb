/* Wall-clock timing of asynchronous calls, the same for spx and for its peers. */
#pragma once

#include "protocol/spx_types.h"

struct timed {
    void *context;
    spx_status (*renew)(void *context, int calls); /* untimed, before each batch; may be NULL */
    spx_status (*submit)(void *context);
    spx_status (*wait)(void *context);
    int max_batch; /* 0 is no limit */
};

/* Medians, in seconds a call. */
struct timing {
    double latency_s, pipelined_s;
};

double seconds_now(void);

/* Sorts `values`. */
double median_of(double *values, int count);

/* Submits `calls` calls, waits once, and gives the mean. */
spx_status time_batch(const struct timed *timed, int calls, double *seconds);

/* Takes about `budget_s`, or one call if that is longer. A latency over `hopeless_s` stands for both. */
spx_status time_calls(const struct timed *timed, double budget_s, double hopeless_s, struct timing *out);
