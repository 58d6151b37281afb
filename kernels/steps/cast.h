/* out = in, in another type. */
#pragma once

#include "kernels/steps/indices.h"
#include "kernels/steps/pack.h"
#include "protocol/spx_types.h"

struct cast_values_step {
    void *out;
    const void *in;
    spx_dtype from;
};

/* out[i] = in[i * stride], or `number` if there is no input. */
struct spread_indices_step {
    struct indices out, in;
    int64_t stride, number;
};

STEP void spread_indices(const struct spread_indices_step *s, int64_t i)
{
    set_index(s->out, i, s->in.data ? index_at(s->in, i * s->stride) : s->number);
}

/* Keeps what a double cannot hold in one sticky bit, so that rounding to fewer digits still sees it. */
STEP double sticky_double(int64_t x)
{
    const int64_t exact = INT64_C(1) << 53, low_bits = 0x7ff;

    return (double)((x > -exact && x < exact) || !(x & low_bits) ? x : (x & ~low_bits) | (low_bits + 1));
}
