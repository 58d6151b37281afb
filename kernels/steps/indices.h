/* Arrays of 32- or 64-bit integers, and elements of any type, for the steps that only move things. */
#pragma once

#include "kernels/steps/body.h"

#include <stddef.h>

/* Signed, on the device. */
struct indices {
    void *data;
    bool is_64;
};

STEP int64_t index_at(struct indices indices, int64_t i)
{
    return indices.is_64 ? ((const int64_t *)indices.data)[i] : ((const int32_t *)indices.data)[i];
}

/* Absent indices stand for 0, 1, 2 and so on. */
STEP int64_t index_or_position(struct indices indices, int64_t i)
{
    return indices.data ? index_at(indices, i) : i;
}

STEP void set_index(struct indices indices, int64_t i, int64_t index)
{
    if (indices.is_64)
        ((int64_t *)indices.data)[i] = index;
    else
        ((int32_t *)indices.data)[i] = (int32_t)index;
}

/* The last of rows `low` to `high` that starts at or before position p. */
STEP int64_t row_holding(const int64_t *offsets, int64_t low, int64_t high, int64_t p)
{
    while (low < high) {
        const int64_t middle = high - (high - low) / 2;

        if (offsets[middle] <= p)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* The first position in [low, high) whose column is at least `column`, or else `high`. */
STEP int64_t column_lower_bound(const int32_t *columns, int64_t low, int64_t high, int64_t column)
{
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;

        if (columns[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct __attribute__((aligned(16))) sixteen_bytes {
    uint64_t low, high;
};

/* to[i] = from[p], or zero where p is negative. */
STEP void move_element(void *to, int64_t i, const void *from, int64_t p, size_t size)
{
    const struct sixteen_bytes zero = {0, 0};

    if (size == 8)
        ((uint64_t *)to)[i] = p < 0 ? 0 : ((const uint64_t *)from)[p];
    else if (size == 4)
        ((uint32_t *)to)[i] = p < 0 ? 0 : ((const uint32_t *)from)[p];
    else if (size == 2)
        ((uint16_t *)to)[i] = p < 0 ? 0 : ((const uint16_t *)from)[p];
    else if (size == 1)
        ((uint8_t *)to)[i] = p < 0 ? 0 : ((const uint8_t *)from)[p];
    else if (p < 0)
        ((struct sixteen_bytes *)to)[i] = zero;
    else
        ((struct sixteen_bytes *)to)[i] = ((const struct sixteen_bytes *)from)[p];
}
