/* Laying out a product's operands as its kernels like them. */
#pragma once

#include "kernels/steps/team.h"

/* Repacked rows are padded with zeros to whole words. */
enum { WORD_BYTES = 16, STRIP_ROWS = 16 };

/* The neighbouring items that share the rows of a strip. */
#define STRIP_MEMBERS(team) ((team) > 1 ? STRIP_ROWS : 1)

/* A batch of dense matrices. The stride between them is 0 where one serves the whole batch. */
struct strided {
    void *data;
    int64_t row_stride, col_stride, batch_stride;
};

/* out = in, row-major. An item takes one word of its rows. */
struct repack_step {
    void *out;
    struct strided in;
    int64_t batch, rows, cols;
    int64_t strips, row_words;
};

/* For each set of `count` values: out[p] = in[order[p]], or out[order[p]] = in[p] if it `scatters`. */
struct permute_sets_step {
    void *out;
    const void *in;
    struct indices order;
    int64_t count;
    size_t element_size;
    bool scatters;
};

STEP void permute_sets(const struct permute_sets_step *s, int64_t i)
{
    const int64_t p = i % s->count, other = i - p + index_at(s->order, p);

    move_element(s->out, s->scatters ? other : i, s->in, s->scatters ? i : other, s->element_size);
}
