/* Finding the row of any entry by a short search. */
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/steps/indices.h"

struct EntryRows {
    static constexpr int GAP = 64;

    const int64_t *offsets;
    int32_t *samples; /* the row of every GAP-th entry, and then the last row */

    __device__ int32_t of(int64_t p) const
    {
        const int32_t *sample = &samples[static_cast<uint64_t>(p) / GAP];
        uint32_t low = __ldg(sample), high = __ldg(sample + 1);

        while (low < high) {
            const uint32_t middle = (low + high + 1) / 2;

            if (__ldg(&offsets[middle]) <= p)
                low = middle;
            else
                high = middle - 1;
        }
        return static_cast<int32_t>(low);
    }
};

/* For `count` entries, which is not zero. It lies in scratch. */
spx_status sample_entry_rows(context *context, const int64_t *offsets, int64_t rows, int64_t count,
                             EntryRows *out);
