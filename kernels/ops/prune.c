/* to_sparse and prune: what is NaN or over a threshold in magnitude. On a lane. */
#include "kernels/ops/kernels.h"
#include "kernels/ops/marks.h"
#include "kernels/step.h"

static spx_status mark_values(struct context *context, const struct task *task, const void *values,
                              int64_t count, struct marks *out)
{
    SPX_TRY(marks_create(context, count, out));
    SPX_TRY(RUN_TYPED_STEP(context, mark_large, task->dtype, team_items(context, out->words), .marks = *out,
                           .values = values, .threshold = task->request->threshold));
    return marks_rank(context, out);
}

static spx_status sift(struct context *context, const struct task *task, const struct sifting *dense,
                       struct matrix **out)
{
    const struct marked_source source = {.dtype = dense->dtype,
                                         .rows = dense->rows,
                                         .cols = dense->cols,
                                         .entries.values = (void *)dense->values};
    const int64_t count = dense->rows * dense->cols;
    struct marks marks;

    if (count > 0 && context->backend->primitives->sift)
        return context->backend->primitives->sift(context, dense, out);
    SPX_TRY(mark_values(context, task, dense->values, count, &marks));
    return marked_matrix(context, &marks, source, out);
}

/* A column-major array is read as it lies, and gives CSC. */
static spx_status run_to_sparse(struct context *context, struct task *task)
{
    const struct operand *a = &task->operands[1];
    const bool transposed = a->meta->order == SPX_COL_MAJOR;
    const struct sifting dense = {task->dtype, a->meta->shape[transposed], a->meta->shape[!transposed],
                                  a->data, task->request->threshold};
    struct matrix *out;

    SPX_TRY(sift(context, task, &dense, &out));
    task_set_matrix(task, 0, out);
    task->results[0].transposed = transposed;
    return SPX_OK;
}

static spx_status run_prune(struct context *context, struct task *task)
{
    struct matrix *matrix = task->operands[1].matrix;
    struct marks marks;

    SPX_TRY(mark_values(context, task, matrix->values, matrix->pattern->nnz, &marks));
    if (marks.marked < marks.count)
        SPX_TRY(marked_matrix(context, &marks, marked_source_of(matrix), &matrix));
    task_set_matrix(task, 0, matrix);
    return SPX_OK;
}

const struct kernel to_sparse_kernel = {.run = run_to_sparse};
const struct kernel prune_kernel = {.run = run_prune};
