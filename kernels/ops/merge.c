/* add, sub, mul and div of sparse matrices. Operands with one pattern make a short job, whose result shares
 * that pattern; others are merged on a lane. */
#include "kernels/ops/kernels.h"
#include "kernels/primitives.h"
#include "kernels/step.h"

static bool has_one_pattern(const struct task *task)
{
    return task->operands[1].matrix->pattern == task->operands[2].matrix->pattern;
}

static spx_status prepare(struct context *context, struct task *task)
{
    const struct matrix *a = task->operands[1].matrix, *b = task->operands[2].matrix;
    struct matrix *out;

    if (has_one_pattern(task)) {
        task->cost_bytes = 3 * (size_t)a->pattern->nnz * spx_dtype_size(task->dtype);
        return task_share_pattern(context, task, a->pattern);
    }
    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    SPX_TRY(context->backend->primitives->merge(context, task->request->op, a, b, &out));
    task_set_matrix(task, 0, out);
    return SPX_OK;
}

static spx_status launch(struct context *context, struct task *const *tasks, size_t count)
{
    struct merge_values_step steps[MAX_GROUP];
    int64_t items[MAX_GROUP];

    if (!has_one_pattern(tasks[0]))
        return SPX_OK; /* a merge, which is alone and done */
    for (size_t t = 0; t < count; t++) {
        const struct operand *in = tasks[t]->operands;

        steps[t] = (struct merge_values_step){in[0].data, in[1].matrix->values, in[2].matrix->values,
                                              tasks[t]->request->op};
        items[t] = in[1].matrix->pattern->nnz;
    }
    return context->backend->run_step(context, STEP_merge_values, tasks[0]->dtype, steps, items, count);
}

const struct kernel merge_kernel = {.prepare = prepare, .launch = launch};
