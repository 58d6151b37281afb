/* C = alpha A B, all sparse: what the backends' products share.
 * Each entry of C sums its products in the order of A's columns, whichever way its row is worked. */
#pragma once

#include "kernels/task.h"

enum { SPGEMM_STRUCTURE = 3 }; /* its slot */

struct spgemm {
    const struct matrix *a, *b;
    struct pattern *structure; /* of C, or NULL to work it out */
    struct scalar alpha;
};

struct spgemm spgemm_of_task(const struct task *task);

/* Whether the structure is an earlier product of the same two patterns. */
bool spgemm_repeats_structure(const struct spgemm *spgemm);

static inline bool is_short_of_memory(spx_status status)
{
    return status == SPX_ERR_QUOTA || status == SPX_ERR_NO_MEMORY;
}

static inline size_t spgemm_input_bytes(const struct spgemm *spgemm)
{
    return matrix_bytes(spgemm->a) + matrix_bytes(spgemm->b);
}

/* Refuses a result with at least so many entries if it could never fit, so that counting can stop early. */
spx_status spgemm_check_size(const struct context *context, const struct spgemm *spgemm, int64_t entries);

/* Makes C on `pattern`, first giving that room for its columns unless it is the structure. */
spx_status spgemm_create_result(struct context *context, const struct spgemm *spgemm, struct pattern *pattern,
                                int64_t entries, struct matrix **out);
