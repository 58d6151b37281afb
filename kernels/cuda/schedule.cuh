/* The layout of a triangular solve. docs/kernels.md has the reasons.
 *
 * Consecutive turns form a chunk, which one block solves with its part of x in shared memory. Within a chunk
 * the rows go by level, and lie in that order in its slots. A row takes a power of two of lanes, or whole
 * warps of them, with LANE_ENTRIES entries each. A slice is what a warp does at once: up to 32 lanes of one
 * level, or all of a long row's.
 *
 * A spread layout is one chunk without slots, whose slices go to warps all over the chip. */
#pragma once

#include "kernels/cuda/levels.cuh"

constexpr int LANE_ENTRIES = 4;
constexpr int LONG_ROW = 512; /* for one thread, or for a warp that starts on it late */
constexpr int32_t NO_GATE = -1;

/* Where an entry's x is: in a slot, or else at the row ~place. Slot 0 holds a zero, for absent entries. */
struct alignas(16) Places {
    int32_t of[LANE_ENTRIES];
};

template <class T>
struct alignas(16) LaneValues {
    T of[LANE_ENTRIES];

    __device__ T subtract_from(T rest, const T (&x)[LANE_ENTRIES]) const
    {
        using V = Value<T>;

        return V::multiply_add(-of[1], x[1], V::multiply_add(-of[0], x[0], rest)) -
               V::multiply_add(of[3], x[3], V::multiply(of[2], x[2]));
    }
};

class LaneRow
{
    static constexpr int BITS = 14;

  public:
    static constexpr int MOST_SLOTS = 1 << BITS, MOST_SPREAD_ROWS = 1 << 2 * BITS;

    LaneRow() = default;

    __device__ LaneRow(unsigned turn, unsigned slot, unsigned lanes_log2)
        : bits_(turn | slot << BITS | lanes_log2 << 2 * BITS)
    {
    }

    /* Within the chunk. */
    __device__ unsigned turn() const
    {
        return bits_ % MOST_SLOTS;
    }

    /* It takes the slot's bits too. */
    __device__ unsigned spread_turn() const
    {
        return bits_ % MOST_SPREAD_ROWS;
    }

    __device__ unsigned slot() const
    {
        return (bits_ >> BITS) % MOST_SLOTS;
    }

    /* At most a warp's. */
    __device__ int lanes_log2() const
    {
        return bits_ >> 2 * BITS;
    }

  private:
    unsigned bits_;
};

struct Schedule {
    int32_t chunk_rows, chunks, depth, longest;
    bool is_spread;
    int64_t lanes, slices;
    int64_t *chunk_starts; /* in slices */
    int64_t *slice_starts; /* in lanes */
    LaneRow *rows;
    Places *places;
    int64_t *sources; /* the position of each lane's first entry */
    int32_t *gates;   /* if spread, by slice: a row that is solved a few levels before it */
};

/* A plan of the matrix. */
struct PackedTriangle {
    Schedule schedule;
    void *values; /* LaneValues */
};

spx_status matrix_packed_triangle(context *context, matrix *a, const triangle &part,
                                  const PackedTriangle **out);
