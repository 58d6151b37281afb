/* Choosing entries by value, by column or by a range in each row. */
#pragma once

#include "kernels/steps/marks.h"

/* Marks the values that are NaN or over the threshold in magnitude. */
struct mark_large_step {
    struct marks marks;
    const void *values;
    double threshold;
};

/* table[chosen[j]] = j + 1, in a table of zeros. */
struct number_columns_step {
    int32_t *table;
    struct indices chosen;
};

STEP void number_columns(const struct number_columns_step *s, int64_t j)
{
    s->table[index_at(s->chosen, j)] = (int32_t)(j + 1);
}

struct mark_numbered_step {
    struct marks marks;
    const int32_t *columns, *table;
};

STEP void mark_numbered(const struct mark_numbered_step *s, int64_t item)
{
    uint64_t bits = 0;

    for (int k = 0; k < WORD_BITS; k += TEAM)
        bits |= (uint64_t)(s->table[s->columns[position_to_mark(&s->marks, item, k)]] != 0) << k;
    set_marks(&s->marks, item, bits);
}

struct renumber_columns_step {
    int32_t *columns;
    const int32_t *table;
};

STEP void renumber_columns(const struct renumber_columns_step *s, int64_t p)
{
    s->columns[p] = s->table[s->columns[p]] - 1;
}
