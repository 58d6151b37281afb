/* Matrices whose rows are ranges of other matrices' rows. See ops/ranges.h. */
#pragma once

#include "kernels/steps/marks.h"

/* A pattern's arrays. */
struct csr {
    const int64_t *offsets;
    const int32_t *columns;
};

struct ranges {
    int64_t *starts, *lengths;
};

/* The entries of each row with column - row < k, or with `upper` the others. */
struct triangle_ranges_step {
    struct ranges out;
    struct csr in;
    int64_t k;
    bool upper;
    int extra; /* room to leave at the end of each row */
};

STEP void triangle_ranges(const struct triangle_ranges_step *s, int64_t i)
{
    const int64_t first = s->in.offsets[i], end = s->in.offsets[i + 1];
    const int64_t split = column_lower_bound(s->in.columns, first, end, i + s->k);

    s->out.starts[i] = s->upper ? split : first;
    s->out.lengths[i] = (s->upper ? end - split : split - first) + s->extra;
}

struct chosen_ranges_step {
    struct ranges out;
    const int64_t *offsets;
    struct indices rows;
};

STEP void chosen_ranges(const struct chosen_ranges_step *s, int64_t i)
{
    const int64_t row = index_at(s->rows, i);

    s->out.starts[i] = s->offsets[row];
    s->out.lengths[i] = s->offsets[row + 1] - s->offsets[row];
}

/* Of the rows first_row + i * step, the entries with a column in [first_column, end_column). */
struct sliced_ranges_step {
    struct ranges out;
    struct csr in;
    int64_t first_row, step, first_column, end_column;
};

STEP void sliced_ranges(const struct sliced_ranges_step *s, int64_t i)
{
    const int64_t *offsets = s->in.offsets + s->first_row + i * s->step;
    const int64_t start = s->first_column
                              ? column_lower_bound(s->in.columns, offsets[0], offsets[1], s->first_column)
                              : offsets[0];
    const bool reaches_end = start == offsets[1] || s->in.columns[offsets[1] - 1] < s->end_column;

    s->out.starts[i] = start;
    s->out.lengths[i] =
        (reaches_end ? offsets[1] : column_lower_bound(s->in.columns, start, offsets[1], s->end_column)) -
        start;
}

/* The columns of `out` start as each entry's row. */
struct copy_ranges_step {
    struct entries out, in;
    const int64_t *offsets, *starts;
    size_t size;
};

STEP void copy_ranges(const struct copy_ranges_step *s, int64_t q)
{
    const int32_t i = s->out.columns[q];
    const int64_t p = s->starts[i] + q - s->offsets[i];

    s->out.columns[q] = s->in.columns[p];
    move_element(s->out.values, q, s->in.values, p, s->size);
}

/* The same for rows that can fill a team, which takes a span of `out` and walks its rows. */
struct copy_long_ranges_step {
    struct copy_ranges_step copy;
    int64_t rows, nnz;
};

STEP void copy_long_ranges(const struct copy_long_ranges_step *s, int64_t item)
{
    const struct copy_ranges_step *c = &s->copy;
    const int64_t first = team_of(item) * SPAN, end = first + SPAN < s->nnz ? first + SPAN : s->nnz;

    for (int64_t q = first, i = 0; q < end; i++) {
        if (c->offsets[i + 1] <= q)
            i = row_holding(c->offsets, i, s->rows - 1, q);

        const int64_t p = c->starts[i] + q - c->offsets[i],
                      count = (c->offsets[i + 1] < end ? c->offsets[i + 1] : end) - q;
        team_copy(item, c->out.columns, q, c->in.columns, p, count, sizeof *c->in.columns);
        team_copy(item, c->out.values, q, c->in.values, p, count, c->size);
        q += count;
    }
}

/* Like copy_ranges, giving a map in place of values. A diagonal entry, from nowhere, may end each row. */
struct map_ranges_step {
    int32_t *out_columns;
    struct indices map;
    const int32_t *in_columns;
    const int64_t *offsets, *starts;
    bool adds_diagonal;
};

STEP void map_ranges(const struct map_ranges_step *s, int64_t q)
{
    const int32_t i = s->out_columns[q];
    const bool is_added = s->adds_diagonal && q + 1 == s->offsets[i + 1];
    const int64_t p = is_added ? -1 : s->starts[i] + q - s->offsets[i];

    s->out_columns[q] = is_added ? i : s->in_columns[p];
    set_index(s->map, q, p);
}

/* The last value of each row = 1 */
struct set_last_to_one_step {
    void *values;
    const int64_t *offsets;
};

struct add_offsets_step {
    int64_t *out;
    const int64_t *left, *right;
};

STEP void add_offsets(const struct add_offsets_step *s, int64_t i)
{
    s->out[i] = s->left[i] + s->right[i];
}

/* Each row of `out` = that of `left`, then that of `right`. Its columns start as each entry's row. */
struct join_rows_step {
    struct entries out, left, right;
    const int64_t *left_offsets, *right_offsets;
    int32_t left_cols;
    size_t size;
};

STEP void join_rows(const struct join_rows_step *s, int64_t q)
{
    const int32_t i = s->out.columns[q];
    const int64_t in_left = q - s->right_offsets[i], in_right = q - s->left_offsets[i + 1];
    const bool is_left = in_left < s->left_offsets[i + 1];

    s->out.columns[q] = is_left ? s->left.columns[in_left] : s->right.columns[in_right] + s->left_cols;
    move_element(s->out.values, q, is_left ? s->left.values : s->right.values, is_left ? in_left : in_right,
                 s->size);
}

/* Where an entry lies, or -1. */
STEP int64_t entry_position(struct csr in, int64_t row, int64_t column)
{
    const int64_t end = in.offsets[row + 1], p = column_lower_bound(in.columns, in.offsets[row], end, column);

    return p < end && in.columns[p] == column ? p : -1;
}

/* Where A[first_row + i, first_column + i] lies, or -1; or, given values, the element itself. */
struct find_diagonal_step {
    void *out;
    struct csr in;
    int64_t first_row, first_column;
    const void *values;
    size_t size; /* 0 for positions */
};

STEP void find_diagonal(const struct find_diagonal_step *s, int64_t i)
{
    const int64_t found = entry_position(s->in, s->first_row + i, s->first_column + i);

    if (s->size)
        move_element(s->out, i, s->values, found, s->size);
    else
        ((int64_t *)s->out)[i] = found;
}

/* out[i] = A[rows[i], columns[i]] */
struct pick_entries_step {
    void *out;
    struct csr in;
    struct indices rows, columns;
    const void *values;
    size_t size;
};

STEP void pick_entries(const struct pick_entries_step *s, int64_t i)
{
    const int64_t p = entry_position(s->in, index_at(s->rows, i), index_at(s->columns, i));

    move_element(s->out, i, s->values, p, s->size);
}
