/* Asking for memory ahead of its use. */
#pragma once

#include <cstdint>

/* Starts bringing the whole 16-byte words between two addresses into L2, on chips that take it as one order.
 */
__device__ inline void prefetch(const void *from, const void *to)
{
#if __CUDA_ARCH__ >= 900
    const uintptr_t first = reinterpret_cast<uintptr_t>(from) & ~uintptr_t{15},
                    end = reinterpret_cast<uintptr_t>(to) & ~uintptr_t{15};

    if (first < end)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first),
                     "r"(static_cast<unsigned>(end - first)));
#endif
}
