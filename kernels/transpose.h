/* Kept transposes and conjugates, through which kernels see plain CSR. */
#pragma once

#include "kernels/primitives.h"

struct transposition {
    struct pattern *pattern; /* transposed */
    struct indices order;    /* where each of its entries lies in the original */
};

/* Keeps nothing. */
spx_status transpose_entries(struct context *context, const struct transposing *job);

/* The same as a plan of `pattern`. */
spx_status pattern_transposition(struct context *context, struct pattern *pattern,
                                 const struct transposition **out);

/* `matrix` itself, or a plan of it. */
spx_status matrix_oriented(struct context *context, struct matrix *matrix, bool transpose, bool conjugate,
                           struct matrix **out);
