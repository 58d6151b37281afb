/* Tiles: a pattern cut into runs of neighbouring rows, one for each block of a product. A tile is made of
 * segments: a row, one part of a long row, or a bundle of rows that have the same columns. */
#pragma once

#include "kernels/cuda/launch.cuh"

constexpr int BUNDLE_ROWS = 3, MOST_TILE_SEGMENTS = 256;

struct Segment {
    uint32_t bits;

    __device__ static Segment of(unsigned begin, unsigned length, unsigned rows, unsigned place)
    {
        return {begin | length << 12 | rows << 20 | place << 22};
    }

    /* Among the tile's entries. */
    __device__ int begin() const
    {
        return bits & 0xfff;
    }

    /* Of each row. */
    __device__ int length() const
    {
        return bits >> 12 & 0xff;
    }

    /* 0 for a part. */
    __device__ int rows() const
    {
        return bits >> 20 & 3;
    }

    /* Its row, or its part, counted from the tile's first. */
    __device__ int place() const
    {
        return bits >> 22;
    }
};

struct alignas(16) Tile {
    int64_t first_entry;
    uint32_t first_segment;
    int entries;
    int first_row, first_part;
    int long_segments, short_segments; /* in this order; long ones have many times the tile's mean length */
};

struct alignas(16) Part {
    int row, row_first_part, row_parts;
};

/* A plan, which kernels take by value. */
struct Tiles {
    Tile *tiles;
    Segment *segments;
    Part *parts;
    const int32_t *columns; /* the pattern's */
    int count, part_count, most_entries;
    bool has_bundles;
    bool is_scattered; /* neighbouring rows seldom have neighbouring columns */
};

spx_status pattern_tiles(context *context, pattern *pattern, Tiles *out);
