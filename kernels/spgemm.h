/* C = alpha A B, all sparse: what the backends' products share.
 * Each entry of C sums its products in the order of A's columns, whichever way its row is worked. */
#pragma once

#include "kernels/matrix.h"
#include "kernels/steps/scalar.h"

struct spgemm {
    const struct matrix *a, *b;
    struct pattern *structure; /* of C, or NULL to work it out */
    struct scalar alpha;
};

static inline size_t spgemm_input_bytes(const struct spgemm *spgemm)
{
    return matrix_bytes(spgemm->a) + matrix_bytes(spgemm->b);
}

/* Refuses a result with at least so many entries if it could never fit, so that counting can stop early. */
spx_status spgemm_check_size(const struct context *context, const struct spgemm *spgemm, int64_t entries);
