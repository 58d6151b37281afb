/* SpMV's usual layout. docs/kernels.md has the reasons.
 *
 * A warp takes a slice of consecutive rows, each spread over `lanes` lanes. At every step, the lanes that
 * still have an entry find theirs side by side, so loads coalesce and there is no padding. Rows much longer
 * than their neighbours are left out of the slices, and cut into tiles that are read from the CSR arrays. */
#pragma once

#include "kernels/cuda/spmv.cuh"

/* A slice's indices are 16-bit distances from a base for the near entries, which come first, and then columns
 * for the far ones. Or they are one Diagonal for each step, and then every lane has a place at every step. */
struct alignas(16) Slice {
    static constexpr int BASE_UNIT = 16;

    uint64_t first, second; /* bit fields would be taken apart byte by byte */

    __device__ static Slice of(uint64_t values_at, uint64_t diagonals, uint64_t indices_at, uint64_t base)
    {
        return {values_at | diagonals << 56, indices_at | base / BASE_UNIT << 37};
    }

    __device__ uint64_t values_at() const
    {
        return first << 8 >> 8;
    }

    /* 0 if it has near and far entries. */
    __device__ int diagonals() const
    {
        return static_cast<int>(first >> 56);
    }

    /* In pairs of words. */
    __device__ uint64_t indices_at() const
    {
        return second << 27 >> 27;
    }

    /* A multiple of BASE_UNIT. */
    __device__ int base() const
    {
        return static_cast<int>(second >> 37) * BASE_UNIT;
    }
};

struct alignas(8) Diagonal {
    int32_t offset; /* column - row */
    uint32_t lanes; /* those that have it */
};

/* How many entries of each sort a lane has. */
struct alignas(2) LaneCounts {
    static constexpr uint8_t IN_TILES = 255;

    uint8_t near;
    uint8_t far : 7;
    uint8_t is_twin : 1; /* its row has the columns of the one before, and stores no indices */
};

struct alignas(16) Tile {
    uint64_t begin : 43; /* in the CSR arrays */
    uint64_t piece : 21; /* its number among its row's */
    uint64_t row : 31;
    uint64_t last : 12;       /* its entries, less one */
    uint64_t last_piece : 21; /* 0 if the tile is the whole row */
};

struct SliceLayout {
    Slice *slices;
    LaneCounts *counts; /* 32 for each slice */
    uint2 *indices;
    Tile *tiles; /* those for a block, then the small ones */
    int64_t sliced_entries;
    int32_t rows, slice_count, block_tiles, small_tiles;
    uint8_t lanes_log2, tile_lanes_log2; /* for a row of a slice, and for a small tile */
    bool has_quads;
    bool has_pieces;
    bool suits_weaving;
    bool is_mostly_diagonal;      /* so `counts` is seldom needed */
    bool may_differ_from_stencil; /* some values might make it one, whose sums have another order */
};

spx_status slices_plan(context *context, pattern *a, const SliceLayout **out);
spx_status slices_pack(context *context, plan *plan, const pattern &a, SpmvPlan &out);
spx_status slices_prepare(context *context, task *task);
spx_status slices_launch(context *context, task **tasks, size_t count);
bool slices_suit_chain(const task *task);
spx_status slices_launch_chain(context *context, task *const *tasks, size_t count);

/* In a large matrix, a lane's near entries come four at a step while so many are left, so that one load gets
 * all their indices. Their values are in words of up to 16 bytes: every lane's first word, and so on. */
constexpr int QUAD = 4;

template <class Stored>
constexpr int QUAD_WORD_VALUES = std::min<int>(QUAD, 16 / sizeof(Stored));

/* Goes through a packed run, step by step. */
template <bool HAS_TWINS>
struct Cursor {
    struct Places {
        unsigned value, index;
    };

    unsigned owners = ALL_LANES;             /* the lanes that store indices */
    unsigned owners_before = lanes_before(); /* the one whose indices this lane reads */
    Places next{};

    __device__ Cursor(bool is_twin, int lanes_log2)
    {
        if constexpr (HAS_TWINS) {
            const unsigned same_place = __match_any_sync(ALL_LANES, lane_index() % (1U << lanes_log2));

            owners = __ballot_sync(ALL_LANES, !is_twin);
            owners_before = owners & ((1U << (31 - __clz(owners & same_place & lanes_so_far()))) - 1);
        }
    }

    /* For a step at which `lanes` have an entry. */
    __device__ Places claim(unsigned lanes)
    {
        const Places own = {next.value + __popc(lanes & lanes_before()),
                            next.index + __popc(lanes & owners_before)};

        next = {next.value + __popc(lanes), next.index + __popc(lanes & owners)};
        return {own.value, HAS_TWINS ? own.index : own.value};
    }

    /* Gives the length of the run, and starts another. */
    __device__ Places restart()
    {
        const Places length = {next.value, HAS_TWINS ? next.index : next.value};

        next = {};
        return length;
    }
};

/* Where the far columns start, in words, behind so many near ones. */
__device__ inline unsigned far_start(unsigned near_entries)
{
    return ceil_div(near_entries, 2U);
}
