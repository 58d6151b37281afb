/* How SpMM and SDDMM cut a pattern. A segment is a short run of one row's entries, and a tile is 32 segments.
 * A row has a power of two of segments, aligned within a tile, or else it fills several tiles, its parts.
 *
 * Where neighbouring rows share many columns, a second plan merges every four into a bundle, and cuts those.
 */
#pragma once

#include "kernels/cuda/launch.cuh"

constexpr int TILE_BITS = 5, TILE_SEGMENTS = 1 << TILE_BITS;
constexpr int LEAST_SEGMENT_ENTRIES = 8;
constexpr int BUNDLE_ROWS = 4;
constexpr int QUAD = 4; /* segments start a multiple of this into their row */

/* All zeros where a tile has none. */
struct alignas(16) Segment {
    uint32_t begin_low;
    uint32_t fields;
    int32_t row;
    int32_t part; /* counted from 1; 0 if the whole row is in this tile */

    __device__ static Segment of(int64_t begin, unsigned length, unsigned place, unsigned way_bits,
                                 unsigned rows, int row, int part)
    {
        return {static_cast<uint32_t>(begin),
                static_cast<uint32_t>(begin >> 32) | length << 11 | place << 21 | way_bits << 26 | rows << 29,
                row, part};
    }

    /* Among the columns, or a bundle's keys. */
    __device__ int64_t begin() const
    {
        return int64_t{fields & 0x7ff} << 32 | begin_low;
    }

    __device__ int length() const
    {
        return fields >> 11 & 0x3ff;
    }

    /* Among its row's in this tile. */
    __device__ int place() const
    {
        return fields >> 21 & 0x1f;
    }

    /* The logarithm of their number. */
    __device__ int way_bits() const
    {
        return fields >> 26 & 7;
    }

    __device__ int rows() const
    {
        return fields >> 29;
    }
};

struct alignas(8) Part {
    int row_first_part, row_parts;
};

/* A bundle's column, and which of its rows have an entry there. All zeros pad a bundle to whole quads. */
struct BundleKey {
    static constexpr int COLUMN_BITS =
        31 - BUNDLE_ROWS; /* one instruction makes predicates of any bits but the lowest */

    uint32_t bits;

    __device__ static BundleKey of(unsigned column, unsigned rows)
    {
        return {(column << BUNDLE_ROWS | rows) << 1};
    }

    __device__ unsigned column() const
    {
        return bits >> (BUNDLE_ROWS + 1);
    }

    __device__ bool has(int row) const
    {
        return bits & 2U << row;
    }
};

/* A plan, which kernels take by value. */
struct Tiles {
    Segment *segments;
    Part *parts;
    const int32_t *columns; /* the pattern's */
    BundleKey *keys;        /* NULL unless it is of bundles */
    uint32_t *entries;      /* for each segment of a bundle, its rows' first places in the CSR arrays */
    unsigned count, part_count;
    int most_way_bits;
    int key_percent;   /* of the entries */
    bool is_scattered; /* neighbouring rows seldom have neighbouring columns */
};

struct RowTiles {
    Tiles usual;
    Tiles fine;     /* more segments, if the pattern is middling, for light work to fill the chip */
    Tiles waves[2]; /* for groups of 8 and 16 lanes to fill it just once; no tiles unless rows are even */
};

spx_status pattern_tiles(context *context, pattern *pattern, const RowTiles **out);

/* Gives no keys if bundles would not pay. */
spx_status pattern_bundles(context *context, pattern *pattern, Tiles *out);

/* For the builders of those two. `offsets` has `count` + 1 elements, and each stands for `unit_rows` rows. */
struct Cutting {
    const int64_t *offsets;
    int64_t count, rows;
    int unit_rows;
    int segment_entries;
    int sorted_bits; /* runs of so many rows, as a logarithm, are put in order of length */
};

spx_status cut_into_tiles(context *context, plan *plan, const Cutting &cutting, Tiles &out);
