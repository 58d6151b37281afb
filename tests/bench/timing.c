/* Wall-clock timing of asynchronous calls. */
#include "tests/bench/timing.h"

#include "protocol/error.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#endif

enum { MAX_SINGLES = 51, BATCHES = 3 };

double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

double median_of(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

spx_status time_batch(const struct timed *timed, int calls, double *seconds)
{
    if (timed->renew)
        SPX_TRY(timed->renew(timed->context, calls));

    const double start = seconds_now();

    for (int i = 0; i < calls; i++)
        SPX_TRY(timed->submit(timed->context));
    SPX_TRY(timed->wait(timed->context));
    *seconds = (seconds_now() - start) / calls;
    return SPX_OK;
}

static spx_status time_singles(const struct timed *timed, double budget_s, double *seconds)
{
    const double start = seconds_now();
    double singles[MAX_SINGLES];
    int count = 0;

    do
        SPX_TRY(time_batch(timed, 1, &singles[count++]));
    while (count < MAX_SINGLES && seconds_now() - start < (count < BATCHES ? BATCHES : 0.25) * budget_s);
    *seconds = median_of(singles, count);
    return SPX_OK;
}

spx_status time_calls(const struct timed *timed, double budget_s, double hopeless_s, struct timing *out)
{
    double batches[BATCHES + 1];

#ifdef _OPENMP
    /* The threads that made the inputs would spin on every core for the first milliseconds. */
    omp_pause_resource_all(omp_pause_soft);
#endif
    SPX_TRY(time_singles(timed, budget_s, &out->latency_s));
    out->pipelined_s = out->latency_s;

    if (budget_s < 2 * out->latency_s || out->latency_s > hopeless_s)
        return SPX_OK;

    /* Each batch is sized by the one before, since a pipelined call is much quicker than a lone one. */
    for (int i = 0; i <= BATCHES; i++) {
        const double calls = fmax(budget_s / BATCHES / (i ? batches[i - 1] : 2 * out->latency_s), 2);

        SPX_TRY(time_batch(timed, (int)fmin(calls, timed->max_batch ? timed->max_batch : 1e6), &batches[i]));
    }
    out->pipelined_s = median_of(batches + 1, BATCHES);
    return SPX_OK;
}
