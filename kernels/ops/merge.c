/* add, sub, mul and div of sparse matrices. Operands with one pattern, or a scalar divisor, make a short job,
 * whose result shares that pattern; others are merged on a lane. */
#include "kernels/ops/kernels.h"
#include "kernels/primitives.h"
#include "kernels/step.h"

static spx_status run_merge(struct context *context, struct task *task)
{
    struct matrix *out;

    SPX_TRY(context->backend->primitives->merge(context, task->request->op, task->operands[1].matrix,
                                                task->operands[2].matrix, &out));
    task_set_matrix(task, 0, out);
    return SPX_OK;
}

static spx_status prepare(struct context *context, struct task *task)
{
    static const struct kernel two_patterns = {.run = run_merge};
    struct pattern *pattern = task->operands[1].matrix->pattern;

    if (!task->operands[2].matrix) {
        task->kernel = &broadcast_kernel;
        return task_share_pattern(context, task, pattern);
    }
    if (pattern != task->operands[2].matrix->pattern) {
        task->kernel = &two_patterns;
        return context->may_wait ? SPX_OK : SPX_ERR_AGAIN;
    }
    task->cost_bytes = 3 * (size_t)pattern->nnz * spx_dtype_size(task->dtype);
    return task_share_pattern(context, task, pattern);
}

static spx_status launch(struct context *context, struct task *const *tasks, size_t count)
{
    struct merge_values_step steps[MAX_GROUP];
    int64_t items[MAX_GROUP];

    for (size_t t = 0; t < count; t++) {
        const struct operand *in = tasks[t]->operands;

        steps[t] = (struct merge_values_step){in[0].data, in[1].matrix->values, in[2].matrix->values,
                                              tasks[t]->request->op};
        items[t] = in[1].matrix->pattern->nnz;
    }
    return context->backend->run_step(context, STEP_merge_values, tasks[0]->dtype, steps, items, count);
}

const struct kernel merge_kernel = {.prepare = prepare, .launch = launch};
