/* SpMV's layout for large matrices with scattered columns. docs/kernels.md has the reasons.
 *
 * A block keeps the sums of a band of rows in shared memory, and sweeps along x, so that neighbouring lanes
 * read neighbouring elements. Entries are sorted by band and then by column.
 *
 * The columns are cut into windows. Within one, a row's entries go to its slots, ROUNDS to each, and every
 * entry of a slot is added in a round of its own. So no two additions meet, and their order is fixed. */
#pragma once

#include "kernels/cuda/spmv.cuh"

constexpr int BAND_SLOTS = 20480;
constexpr size_t MOST_SUM_BYTES = 8;
constexpr int ROUNDS = 4;
constexpr int SLOT_BITS = 15, WINDOW_BITS = 15;
constexpr int CHUNK_ENTRIES = 4096;
constexpr int MOST_BLOCK_STRIDES = (1 << 18) / CHUNK_ENTRIES; /* short jobs wait for a block to end */

/* An entry's slot in its band, its round, and its column in its window. */
struct SweepKey {
    static constexpr int COLUMN_SHIFT = 32 - WINDOW_BITS;
    static_assert(ROUNDS << SLOT_BITS == 1 << COLUMN_SHIFT);

    uint32_t bits;

    __device__ static SweepKey of(unsigned slot, unsigned round, unsigned column)
    {
        return {column << COLUMN_SHIFT | round << SLOT_BITS | slot};
    }

    __device__ static SweepKey none()
    {
        return of(BAND_SLOTS, 0, 0);
    }

    __device__ unsigned column() const
    {
        return bits >> COLUMN_SHIFT;
    }

    /* BAND_SLOTS or more, if the entry is not for this round. */
    __device__ unsigned slot_in(unsigned round) const
    {
        return bits % (1 << COLUMN_SHIFT) - (round << SLOT_BITS);
    }
};

/* What a block loads at once: entries of one band and window, within one aligned chunk. */
struct alignas(8) Stride {
    uint32_t first;
    uint16_t band, window;
};

struct SweepLayout {
    SweepKey *keys;
    int32_t *order;        /* each entry's place in CSR */
    int32_t *row_slots;    /* rows + 1 offsets */
    Stride *strides;       /* stride_count + 1 */
    int32_t *band_strides; /* bands + 1 offsets */
    int32_t rows, bands, stride_count;
    int32_t block_strides; /* each block takes so many, whatever their bands */

    int64_t blocks() const
    {
        return ceil_div(stride_count, block_strides);
    }

    /* Where a block leaves its part of a band's sums. */
    __host__ __device__ static int64_t partials_at(int64_t block, int band)
    {
        return (block + band) * BAND_SLOTS;
    }
};

/* Gives NULL if the matrix is better off in slices. */
spx_status sweeps_plan(context *context, const matrix &a, const SweepLayout **out);
spx_status sweeps_pack(context *context, plan *plan, const pattern &a, SpmvPlan &out);
spx_status sweeps_prepare(context *context, task *task);
spx_status sweeps_launch(context *context, task **tasks, size_t count);
