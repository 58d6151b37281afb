/* What lets one step body be both C and CUDA C++. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define STEP static __device__ __forceinline__
#else
#define STEP static inline
#endif

/* *target = min(*target, candidate), among all items at once. */
STEP void lower_to(int64_t *target, int64_t candidate)
{
#ifdef __CUDACC__
    atomicMin((long long *)target, (long long)candidate);
#else
    int64_t seen = __atomic_load_n(target, __ATOMIC_RELAXED);

    while (candidate < seen &&
           !__atomic_compare_exchange_n(target, &seen, candidate, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
#endif
}
