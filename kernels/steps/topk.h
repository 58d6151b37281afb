/* Ranking real values by their bits, so that one kernel serves every type. */
#pragma once

#include "kernels/steps/indices.h"

struct ranked {
    const void *values;
    size_t size;
    uint64_t infinity; /* its bits */
};

/* An unsigned number of the values' size that rises with them. NaN is above all, and -0 equals 0. */
STEP uint64_t rank_key(const struct ranked *ranked, int64_t p)
{
    const uint64_t bits = ranked->size == 8   ? ((const uint64_t *)ranked->values)[p]
                          : ranked->size == 4 ? ((const uint32_t *)ranked->values)[p]
                                              : ((const uint16_t *)ranked->values)[p];
    const uint64_t zero = UINT64_C(1) << (8 * ranked->size - 1), absolute = bits & (zero - 1);
    const uint64_t minus = bits & zero ? UINT64_MAX : 0;

    return absolute > ranked->infinity ? zero + ranked->infinity + 1 : zero + ((absolute ^ minus) - minus);
}

/* For each row, the positions of its k largest values, rising. Ties go to the lower position. */
struct top_positions {
    struct ranked ranked;
    int64_t rows, count, k; /* k is from 1 to the most that a row can hold */
    const int64_t *offsets, *out_offsets;
    int64_t *out;
    bool largest_first; /* instead of rising; only up to the backend's most_ranked */
};

enum { TOP_SHORT_ROW = 96 };

/* The same, giving the entries themselves in place of `out`. Those of a dense array, which has no offsets,
 * come largest first, and its rows hold at most TOP_SHORT_ROW. */
struct top_entries {
    struct top_positions top;
    const int32_t *columns; /* NULL if dense */
    void *out_values;
    struct indices out_columns; /* may be absent */
};

/* out[i] = how many of row i are kept */
struct limit_lengths_step {
    int64_t *out;
    const int64_t *offsets;
    int64_t k;
};

STEP void limit_lengths(const struct limit_lengths_step *s, int64_t i)
{
    const int64_t length = s->offsets[i + 1] - s->offsets[i];

    s->out[i] = length < s->k ? length : s->k;
}

/* The offsets of rows that are equally long. */
struct dense_offsets_step {
    int64_t *out;
    int64_t length, parts; /* of each row */
};

STEP void dense_offsets(const struct dense_offsets_step *s, int64_t i)
{
    s->out[i] = i * s->length / s->parts;
}

/* Keys that rise as the values fall. */
struct falling_keys_step {
    struct indices keys;
    struct ranked ranked;
    const int64_t *positions;
};

STEP void falling_keys(const struct falling_keys_step *s, int64_t q)
{
    const uint64_t greatest = UINT64_MAX >> (64 - 8 * s->ranked.size);

    set_index(s->keys, q, (int64_t)(greatest - rank_key(&s->ranked, s->positions[q])));
}

/* The rows or the columns of positions in a row-major array. */
struct divide_positions_step {
    struct indices out;
    const int64_t *positions;
    int64_t cols;
    bool gives_rows;
};

STEP void divide_positions(const struct divide_positions_step *s, int64_t q)
{
    set_index(s->out, q, s->gives_rows ? s->positions[q] / s->cols : s->positions[q] % s->cols);
}
