/* The layout that SpMV runs on. docs/kernels.md has the reasons.
 *
 * A warp takes a slice of consecutive rows, each spread over `lanes` lanes. At every step, the lanes that
 * still have an entry find theirs side by side, so loads coalesce and there is no padding. Rows much longer
 * than their neighbours are left out of the slices, and cut into tiles that are read from the CSR arrays. */
#pragma once

#include "kernels/cuda/warp.cuh"

/* A slice's indices are 16-bit distances from a base for the near entries, which come first, and then columns
 * for the far ones. Or they are one Diagonal for each step, and then every lane has a place at every step. */
struct alignas(16) Slice {
    static constexpr int BASE_UNIT = 16;

    uint64_t values_at : 56;
    uint64_t diagonals : 8;   /* 0 if it has near and far entries */
    uint64_t indices_at : 37; /* in pairs of words */
    uint64_t base : 27;       /* in BASE_UNITs */
};

struct alignas(8) Diagonal {
    int32_t offset; /* column - row */
    uint32_t lanes; /* those that have it */
};

/* How many entries of each sort a lane has. */
struct alignas(2) LaneCounts {
    static constexpr uint8_t IN_TILES = 255;

    uint8_t near, far;
};

constexpr int WARP_TILE_ENTRIES = 512;
constexpr int BLOCK_TILE_ENTRIES = 4096;

struct alignas(16) Tile {
    int64_t begin; /* in the CSR arrays */
    int32_t row;
    uint16_t count;
    bool is_piece; /* of a row that has several, whose sums a second launch adds up */
};

struct SplitRow {
    int32_t row, first_tile, tiles;
};

struct SliceLayout {
    Slice *slices;
    LaneCounts *counts; /* 32 for each slice */
    uint2 *indices;
    Tile *tiles; /* those for a block, then those for a warp */
    int32_t rows, slice_count, block_tiles, warp_tiles;
    uint8_t lanes_log2;
    bool is_mostly_diagonal; /* so `counts` is seldom needed */
};

/* The plan of a pattern. */
struct SpmvPattern {
    SliceLayout layout;
    int64_t sliced_entries;
    SplitRow *split_rows;
    int32_t split_row_count;
};

/* The plan of a matrix. */
struct SpmvMatrix {
    const SpmvPattern *pattern;
    void *values; /* of the slices */
};

spx_status spmv_plan(context *context, matrix *matrix, const SpmvMatrix **out);

/* The next place in a packed run for each lane in `lanes`. */
__device__ inline unsigned claim_places(unsigned lanes, unsigned &next)
{
    const unsigned place = next + __popc(lanes & lanes_before());

    next += __popc(lanes);
    return place;
}

/* Where the far columns start, in words, behind so many near ones. */
__device__ inline unsigned far_start(unsigned near_entries)
{
    return ceil_div(near_entries, 2U);
}
