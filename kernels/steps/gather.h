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

/* out[i] = in[i] + shift */
struct shift_indices_step {
    struct indices out, in;
    int64_t shift;
};

STEP void shift_indices(const struct shift_indices_step *s, int64_t i)
{
    set_index(s->out, i, index_or_position(s->in, i) + s->shift);
}

/* offsets[i] = how many of the sorted `rows` are under i */
struct find_offsets_step {
    int64_t *offsets;
    const int32_t *rows;
    int64_t count;
};

STEP void find_offsets(const struct find_offsets_step *s, int64_t i)
{
    s->offsets[i] = column_lower_bound(s->rows, 0, s->count, i);
}
