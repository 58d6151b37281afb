/* Checking what clients give as indices. See ops/check.h. */
#pragma once

#include "kernels/steps/indices.h"

/* Indices that must lie in [base, base + limit). */
struct bounded {
    struct indices indices;
    int64_t count, base, limit;
};

/* All zeros, until something is found. */
struct findings {
    int64_t first_bad[2]; /* for each of two arrays, as a negative distance from its end */
    int unsorted, unsorted_by_column;
};

/* The index less its base. A bad one is noted, and the number that it gives is of no use. */
STEP int64_t checked_index(const struct bounded *bounded, int64_t i, int64_t *first_bad)
{
    const uint64_t index = (uint64_t)index_at(bounded->indices, i) - (uint64_t)bounded->base;

    if (index >= (uint64_t)bounded->limit)
        lower_to(first_bad, i - bounded->count);
    return (int64_t)index;
}

/* Flags that any item may raise. Looking first spares the rest a contended write, and the test itself. */
STEP bool is_raised(const int *flag)
{
#ifdef __CUDACC__
    return *flag;
#else
    return __atomic_load_n(flag, __ATOMIC_RELAXED);
#endif
}

STEP void raise_flag(int *flag)
{
#ifdef __CUDACC__
    *flag = 1;
#else
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

STEP bool rises_at(struct indices indices, int64_t i)
{
    return index_at(indices, i - 1) < index_at(indices, i);
}

struct check_bounds_step {
    struct bounded bounded;
    struct findings *findings;
};

STEP void check_bounds(const struct check_bounds_step *s, int64_t i)
{
    checked_index(&s->bounded, i, &s->findings->first_bad[0]);
    if (i > 0 && !is_raised(&s->findings->unsorted) && !rises_at(s->bounded.indices, i))
        raise_flag(&s->findings->unsorted);
}
