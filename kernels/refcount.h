/* Reference counts that any thread may change. Builtins, since .cu files read these headers too. */
#pragma once

#include <stdbool.h>

typedef struct {
    int count;
} refcount;

static inline void refcount_up(refcount *refs)
{
    __atomic_fetch_add(&refs->count, 1, __ATOMIC_RELAXED);
}

/* For one who has found the object in a list that holds no reference. False if it is being destroyed. */
static inline bool refcount_try_up(refcount *refs)
{
    int seen = __atomic_load_n(&refs->count, __ATOMIC_RELAXED);

    while (seen > 0)
        if (__atomic_compare_exchange_n(&refs->count, &seen, seen + 1, true, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
    return false;
}

/* True for the last reference. */
static inline bool refcount_down(refcount *refs)
{
    return __atomic_sub_fetch(&refs->count, 1, __ATOMIC_ACQ_REL) == 0;
}

static inline bool refcount_is_sole(const refcount *refs)
{
    return __atomic_load_n(&refs->count, __ATOMIC_ACQUIRE) == 1;
}
