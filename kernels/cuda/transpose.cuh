/* What the two ways of transposing share. */
#pragma once

#include "kernels/cuda/entry_rows.cuh"
#include "kernels/cuda/primitives.cuh"

/* Values that move with their entries, as bits. There may be none. */
struct Cargo {
    const void *from;
    void *to;
    size_t size; /* up to 8 */

    __device__ uint64_t load(int64_t p) const
    {
        return size == 8   ? static_cast<const uint64_t *>(from)[p]
               : size == 4 ? static_cast<const uint32_t *>(from)[p]
                           : static_cast<const uint16_t *>(from)[p];
    }

    __device__ void store(int64_t q, uint64_t bits) const
    {
        if (size == 8)
            static_cast<uint64_t *>(to)[q] = bits;
        else if (size == 4)
            static_cast<uint32_t *>(to)[q] = static_cast<uint32_t>(bits);
        else
            static_cast<uint16_t *>(to)[q] = static_cast<uint16_t>(bits);
    }
};

struct Transposing {
    pattern in, out;
    indices order;
    Cargo cargo;
    EntryRows rows;
};

spx_status sort_by_column(context *context, const Transposing &job);
