/* The CPU backend's primitives. */
#pragma once

#include "kernels/cpu/parallel.h"
#include "kernels/primitives.h"

#ifdef _OPENMP
#include <omp.h>
#endif

/* Ranking a row's top k takes k squared comparisons, which beats sorting all rows only up to here. */
enum { MOST_RANKED = 64 };

extern const struct primitives cpu_primitives;

spx_status cpu_sort(struct context *context, const struct sort *sort);
spx_status cpu_top_positions(struct context *context, const struct top_positions *top);

/* A part for each thread, as long as each gets `least` items. */
static inline int64_t part_count(int64_t items, int64_t least)
{
#ifdef _OPENMP
    return SPX_MAX_OF(1, SPX_MIN_OF(items / least, omp_get_max_threads()));
#else
    (void)items, (void)least;
    return 1;
#endif
}

/* For a counting sort: turns parts x buckets counts into where each part's share of each bucket starts,
 * and gives buckets + 1 offsets. */
static inline void counts_to_cursors(int64_t *counts, int64_t parts, int64_t buckets, int64_t *offsets)
{
    int64_t total = 0;

    for (int64_t bucket = 0; bucket < buckets; bucket++) {
        offsets[bucket] = total;
        for (int64_t part = 0; part < parts; part++) {
            const int64_t count = counts[part * buckets + bucket];

            counts[part * buckets + bucket] = total;
            total += count;
        }
    }
    offsets[buckets] = total;
}
