/* Arithmetic on arrays, element by element. */
#pragma once

#include "kernels/steps/indices.h"
#include "kernels/steps/pack.h"
#include "kernels/steps/scalar.h"
#include "protocol/request.h"

/* out = alpha */
struct fill_values_step {
    void *out;
    struct scalar alpha;
};

/* y = alpha x + beta y */
struct axpby_step {
    void *y;
    const void *x;
    struct scalar alpha, beta;
};

/* out = a op b */
struct broadcast_step {
    void *out;
    struct view a, b;
    enum op op;
};

/* out = alpha diag(rows) a diag(cols), where a factor's data may be NULL. A sparse matrix looks its factors
 * up by its entries' rows and columns. */
struct scale_values_step {
    void *out;
    const void *a;
    struct scalar alpha;
    struct view factors[2];
    const int32_t *indices[2];
};
