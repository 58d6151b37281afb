/* transpose and to_dense: the same elements, laid out another way. */
#include "kernels/ops/layout.h"

#include "kernels/ops/kernels.h"
#include "kernels/ops/ranges.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

static spx_status prepare_sparse_transpose(struct context *context, struct task *task)
{
    const struct contents *a = task->operands[1].contents;
    struct matrix *matrix;

    SPX_TRY(matrix_oriented(context, a->matrix, false, task->request->conjugate, &matrix));
    task_set_matrix(task, 0, matrix);
    task->results[0].transposed = !a->transposed;
    return SPX_OK;
}

/* A region is copied from where it lies, since its private copy may be made at the same time. */
static spx_status prepare_dense_transpose(struct context *context, struct task *task)
{
    const struct operand *a = &task->operands[1];
    struct buffer *conjugates;

    if (!task->request->conjugate || !dtype_is_complex(task->dtype))
        return task_share_buffer(context, task, 0, a->contents->buffer);
    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    SPX_TRY(context_buffer(context, meta_bytes(a->meta), &conjugates));
    SPX_TRY(RUN_TYPED_STEP(context, conjugate_values, task->dtype, meta_elements(a->meta),
                           .out = conjugates->data, .in = a->data));
    return task_share_buffer(context, task, 0, conjugates);
}

static spx_status spread(struct context *context, const struct operand *out, const struct contents *a)
{
    const struct pattern *pattern = a->matrix->pattern;
    const bool by_rows = (out->meta->order == SPX_COL_MAJOR) == a->transposed;

    if (by_rows && context->backend->primitives->spread)
        return context->backend->primitives->spread(context, a->matrix, out->data);
    if (!by_rows)
        SPX_TRY(context_zero(context, out->data, meta_bytes(out->meta)));
    return RUN_STEP(context, spread_rows, team_items(context, pattern->rows * pieces_of(pattern->cols, SPAN)),
                    .out = out->data, .in = pattern_csr(pattern), .values = a->matrix->values,
                    .rows = pattern->rows, .cols = pattern->cols, .by_rows = by_rows,
                    .size = spx_dtype_size(out->meta->dtype));
}

spx_status reorder_dense(struct context *context, const struct operand *out, const struct operand *a)
{
    const spx_meta *meta = out->meta;
    const bool by_rows = meta->order == SPX_ROW_MAJOR;
    const int64_t lines = by_rows ? meta_rows(meta) : meta_cols(meta),
                  length = by_rows ? meta_cols(meta) : meta_rows(meta);
    const int64_t down = pieces_of(lines, TILE_LINES), across = pieces_of(length, TILE_LENGTH);

    if (meta->order == a->meta->order || lines <= 1 || length <= 1)
        return context_copy(context, out->data, a->data, meta_bytes(meta));
    return RUN_STEP(context, swap_order, team_items(context, meta_batch(meta) * down * across),
                    .out = out->data, .in = a->data, .lines = lines, .length = length, .tiles_down = down,
                    .tiles_across = across, .size = spx_dtype_size(meta->dtype));
}

static spx_status launch_to_dense(struct context *context, struct task *const *tasks, size_t count)
{
    for (size_t t = 0; t < count; t++) {
        const struct operand *out = &tasks[t]->operands[0], *a = &tasks[t]->operands[1];

        SPX_TRY(a->meta->kind == SPX_SPARSE ? spread(context, out, a->contents)
                                            : reorder_dense(context, out, a));
    }
    return SPX_OK;
}

const struct kernel sparse_transpose_kernel = {.prepare = prepare_sparse_transpose};
const struct kernel dense_transpose_kernel = {.prepare = prepare_dense_transpose, .shares_output = true};
const struct kernel to_dense_kernel = {.launch = launch_to_dense};
