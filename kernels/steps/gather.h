/* Moving elements and indices by maps. */
#pragma once

#include "kernels/steps/indices.h"

struct gather_by_map_step {
    void *out;
    const void *in;
    struct indices map;
    size_t size;
};

STEP void gather_by_map(const struct gather_by_map_step *s, int64_t i)
{
    move_element(s->out, i, s->in, index_at(s->map, i), s->size);
}

/* out[map[i]] = in[i], for a map without repeats; or zero, for any map, if `in` is NULL */
struct scatter_by_map_step {
    void *out;
    const void *in;
    struct indices map;
    size_t size;
};

STEP void scatter_by_map(const struct scatter_by_map_step *s, int64_t i)
{
    move_element(s->out, index_at(s->map, i), s->in, s->in ? i : -1, s->size);
}

/* out[i] = in[i] + shift */
struct shift_indices_step {
    struct indices out, in;
    int64_t shift;
};

STEP void shift_indices(const struct shift_indices_step *s, int64_t i)
{
    set_index(s->out, i, index_or_position(s->in, i) + s->shift);
}

/* out[i] = first + i * step */
struct space_indices_step {
    struct indices out;
    int64_t first, step;
};

STEP void space_indices(const struct space_indices_step *s, int64_t i)
{
    set_index(s->out, i, s->first + i * s->step);
}

/* Rising keys, each of which holds a row as (row + base) << shift, with anything in the bits below. */
struct sorted_keys {
    struct indices keys;
    int64_t count, base;
    int shift;
};

STEP int64_t key_row(const struct sorted_keys *sorted, int64_t p)
{
    return (index_at(sorted->keys, p) >> sorted->shift) - sorted->base;
}

/* Of offsets that start as zeros, sets those at which a row with entries ends. */
struct end_rows_step {
    int64_t *offsets;
    struct sorted_keys sorted;
};

STEP void end_rows(const struct end_rows_step *s, int64_t p)
{
    const int64_t row = key_row(&s->sorted, p);

    if (p + 1 == s->sorted.count || key_row(&s->sorted, p + 1) != row)
        s->offsets[row + 1] = p + 1;
}

/* Searches for the rest, since a run of empty rows can be too long for one item to fill. */
struct end_empty_rows_step {
    int64_t *offsets;
    struct sorted_keys sorted;
};

STEP void end_empty_rows(const struct end_empty_rows_step *s, int64_t i)
{
    int64_t low = 0, high = s->sorted.count;

    if (s->offsets[i + 1] != 0)
        return;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;

        if (key_row(&s->sorted, middle) <= i)
            low = middle + 1;
        else
            high = middle;
    }
    s->offsets[i + 1] = low;
}
