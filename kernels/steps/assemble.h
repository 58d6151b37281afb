/* From a client's CSR or COO arrays to the canonical form. */
#pragma once

#include "kernels/steps/check.h"
#include "kernels/steps/marks.h"

/* Copies offsets while checking them, and flags the entries that start a row. */
struct check_offsets_step {
    struct bounded offsets; /* the limit is one more than the number of entries */
    int64_t *out;
    uint8_t *starts_row;
    struct findings *findings;
};

STEP void check_offsets(const struct check_offsets_step *s, int64_t i)
{
    const struct bounded *offsets = &s->offsets;
    const int64_t offset = checked_index(offsets, i, &s->findings->first_bad[0]), end = offsets->limit - 1;
    const bool is_last = i == offsets->count - 1;

    s->out[i] = offset;
    if ((i == 0 ? offset != 0 : index_at(offsets->indices, i) < index_at(offsets->indices, i - 1)) ||
        (is_last && offset != end))
        lower_to(&s->findings->first_bad[0], i - offsets->count);
    else if (!is_last && offset >= 0 && offset < end && rises_at(offsets->indices, i + 1))
        s->starts_row[offset] = 1;
}

/* These two check each entry, and that it comes after the one before. They copy its column to any `out`. */
struct check_csr_entries_step {
    struct bounded columns;
    const uint8_t *starts_row;
    int32_t *out;
    struct findings *findings;
};

STEP void check_csr_entries(const struct check_csr_entries_step *s, int64_t p)
{
    const int64_t column = checked_index(&s->columns, p, &s->findings->first_bad[1]);

    if (s->out)
        s->out[p] = (int32_t)column;
    if (p > 0 && !(rises_at(s->columns.indices, p) | s->starts_row[p]) && !is_raised(&s->findings->unsorted))
        raise_flag(&s->findings->unsorted);
}

struct check_coo_entries_step {
    struct bounded rows, columns;
    int32_t *out;
    struct findings *findings;
};

STEP void check_order(struct indices major, struct indices minor, int64_t p, int *unsorted)
{
    if (p == 0 || is_raised(unsorted))
        return;

    const int64_t before = index_at(major, p - 1), now = index_at(major, p);
    if ((before > now) | ((before == now) & !rises_at(minor, p)))
        raise_flag(unsorted);
}

STEP void check_coo_entries(const struct check_coo_entries_step *s, int64_t p)
{
    const int64_t column = checked_index(&s->columns, p, &s->findings->first_bad[1]);

    checked_index(&s->rows, p, &s->findings->first_bad[0]);
    if (s->out)
        s->out[p] = (int32_t)column;
    check_order(s->rows.indices, s->columns.indices, p, &s->findings->unsorted);
    check_order(s->columns.indices, s->rows.indices, p, &s->findings->unsorted_by_column);
}

/* keys = row << shift | column */
struct make_keys_step {
    struct indices keys;
    struct bounded rows, columns;
    int shift;
};

STEP void make_keys(const struct make_keys_step *s, int64_t p)
{
    set_index(s->keys, p,
              (index_at(s->rows.indices, p) - s->rows.base) << s->shift |
                  (index_at(s->columns.indices, p) - s->columns.base));
}

/* Marks the first of each run of equal keys. */
struct mark_distinct_step {
    struct marks marks;
    struct indices keys;
};

STEP void mark_distinct(const struct mark_distinct_step *s, int64_t item)
{
    uint64_t bits = 0;

    for (int k = 0; k < WORD_BITS; k += TEAM) {
        const int64_t p = position_to_mark(&s->marks, item, k);

        bits |= (uint64_t)(p == 0 || rises_at(s->keys, p)) << k;
    }
    set_marks(&s->marks, item, bits);
}

/* out[q] = the column in keys[starts[q]] */
struct key_columns_step {
    int32_t *out;
    struct indices keys, starts;
    int shift;
};

STEP void key_columns(const struct key_columns_step *s, int64_t q)
{
    s->out[q] = (int32_t)bits_below((uint64_t)index_at(s->keys, index_or_position(s->starts, q)), s->shift);
}

/* out[q] = the sum of in[order[p]], for p from starts[q] to starts[q + 1], in that order. The items are
 * `count` rounded up to whole teams. */
struct sum_runs_step {
    void *out;
    const void *in;
    struct indices order;
    const int64_t *starts;
    int64_t count;
};
