/* Preconditioners as combined factors. On a lane. */
#pragma once

#include "kernels/solve/solving.h"

struct factoring {
    spx_precond kind;
    double shift;
    int64_t system_rows; /* for messages, where the matrix is a batch's systems along one diagonal */
    bool gives_root;     /* IC(0)'s L, in place of the combined factor */
};

spx_status factor_matrix(struct context *context, struct matrix *a, struct factoring how,
                         struct matrix **out);

/* ILU(0) or IC(0) without a shift, as a plan of the matrix. */
spx_status matrix_factor(struct context *context, struct matrix *a, spx_precond kind, struct matrix **out);
