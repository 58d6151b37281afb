/* C = alpha op(A) op(B), all sparse. On a lane. */
#include "kernels/spgemm.h"

#include "kernels/ops/kernels.h"
#include "kernels/primitives.h"

#include <inttypes.h>

spx_status spgemm_check_size(const struct context *context, const struct spgemm *spgemm, int64_t entries)
{
    const size_t limit_bytes = context->device->allocator.policy.user_limit_bytes;
    const double needed_bytes = (double)entries * (sizeof(int32_t) + spx_dtype_size(spgemm->a->dtype));

    if (needed_bytes <= (double)limit_bytes)
        return SPX_OK;
    return spx_fail(
        SPX_ERR_QUOTA,
        "at least %.0f bytes of device memory are needed for %" PRId64
        " entries of C, and a user is allowed %zu; multiply fewer rows at a time, or give a structure",
        needed_bytes, entries, limit_bytes);
}

static spx_status run(struct context *context, struct task *task)
{
    const struct operand *in = task->operands;
    const struct spgemm spgemm = {in[1].matrix, in[2].matrix, in[3].matrix ? in[3].matrix->pattern : NULL,
                                  task_scalar(task, SLOT_ALPHA)};
    struct matrix *c;

    SPX_TRY(context->backend->primitives->spgemm(context, &spgemm, &c));
    task_set_matrix(task, 0, c);
    return SPX_OK;
}

const struct kernel spgemm_kernel = {.run = run};
