/* Turning a few thousand counts into offsets, in one block. */
#pragma once

#include "kernels/cuda/block.cuh"

constexpr int SCAN_THREADS = 1024;

/* Writes count + 1 offsets in place, and gives the last. */
__device__ inline int64_t scan_in_block(int64_t *counts, int count)
{
    constexpr int ITEMS = 4, ROUND = SCAN_THREADS * ITEMS;
    int64_t total = 0, next[ITEMS];
    const auto fetch = [&](int first) {
#pragma unroll
        for (int k = 0; k < ITEMS; k++)
            next[k] = first + k < count ? counts[first + k] : 0;
    };

    fetch(threadIdx.x * ITEMS);
    for (int first = threadIdx.x * ITEMS; first - threadIdx.x * ITEMS <= count; first += ROUND) {
        int64_t own[ITEMS], sum = 0;

#pragma unroll
        for (int k = 0; k < ITEMS; k++)
            sum += own[k] = next[k];
        fetch(first + ROUND);

        const Prefix<int64_t> prefix = team_prefix(sum, SCAN_THREADS);
        sum = total + prefix.before;
        total += prefix.total;
#pragma unroll
        for (int k = 0; k < ITEMS; sum += own[k++])
            if (first + k <= count)
                counts[first + k] = sum;
    }
    return total;
}
