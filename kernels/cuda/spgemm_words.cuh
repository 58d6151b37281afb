/* The pattern of A B is found as words of 32 columns: once to count each row, and once to write it.
 * These are the parts that light and heavy rows share. */
#pragma once

#include "kernels/cuda/spgemm.cuh"

namespace sparse_product
{

__device__ inline void add_entries(Tally *tally, int64_t entries)
{
    if (lane_index() == 0 && entries > 0)
        atomicAdd(&tally->entries, static_cast<Counter>(entries));
}

/* Calls mark(column) with a whole warp, for each batch of the groups from `first` in steps of `stride`, while
 * it returns true. Lanes without a product get NO_COLUMN. */
template <class Mark>
__device__ bool mark_columns(const Patterns &in, const Chunk &chunk, int first, int stride, Mark mark)
{
    for (int64_t base = first * BATCHES * WARP; base < chunk.products; base += stride * BATCHES * WARP) {
        int32_t columns[BATCHES];

#pragma unroll
        for (int k = 0; k < BATCHES; k++) {
            const Product product = chunk.batch_from(base + k * WARP);

            columns[k] = product.exists ? in.b.columns[product.position] : NO_COLUMN;
        }
#pragma unroll
        for (int k = 0; k < BATCHES; k++)
            if (base + k * WARP < chunk.products && !mark(columns[k]))
                return false;
    }
    return true;
}

/* Most products repeat a column, and reading is cheaper than lanes taking turns at one word. */
__device__ inline void set_bit(uint32_t &bits, int32_t column)
{
    const uint32_t bit = 1U << (column & 31);

    if (!(static_cast<volatile uint32_t &>(bits) & bit))
        atomicOr(&bits, bit);
}

__device__ inline int nth_bit(uint32_t bits, int n)
{
    int place = 0;

    for (int width = 16; width > 0; width /= 2)
        if (__popc(bits & ((1U << (place + width)) - 1)) <= n)
            place += width;
    return place;
}

/* Writes the columns of each lane's word in turn, a lane a column so that the stores are whole. */
__device__ inline int32_t *write_columns(Word word, int32_t *out)
{
    const int end = warp_running_total(__popc(word.bits)), total = __shfl_sync(ALL_LANES, end, WARP - 1);

    for (int base = 0; base < total; base += WARP) {
        const int n = base + lane_index();
        int owner = 0;

        for (int width = WARP / 2; width > 0; width /= 2)
            if (__shfl_sync(ALL_LANES, end, owner + width - 1) <= n)
                owner += width;

        const Word own = {__shfl_sync(ALL_LANES, word.index, owner),
                          __shfl_sync(ALL_LANES, word.bits, owner)};
        const int first = __shfl_sync(ALL_LANES, end, owner) - __popc(own.bits);
        if (n < total)
            out[n] = own.index * 32 + nth_bit(own.bits, n - first);
    }
    return out + total;
}

} // namespace sparse_product
