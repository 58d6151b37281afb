/* Kept transposes and conjugates, through which kernels see plain CSR. */
#pragma once

#include "kernels/matrix.h"

/* `matrix` itself, or a plan of it. */
spx_status matrix_oriented(struct context *context, struct matrix *matrix, bool transpose, bool conjugate,
                           struct matrix **out);
