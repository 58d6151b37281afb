/* stack: A above B, or A beside B. On a lane. */
#include "kernels/ops/kernels.h"
#include "kernels/ops/marks.h"
#include "kernels/step.h"

/* Puts `part` into `out`, from a row and a position on. */
static spx_status append_rows(struct context *context, struct matrix *out, int64_t row, int64_t position,
                              const struct matrix *part)
{
    const struct pattern *pattern = part->pattern;
    const size_t size = spx_dtype_size(out->dtype), nnz = (size_t)pattern->nnz;

    SPX_TRY(context_copy(context, &out->pattern->columns[position], pattern->columns,
                         nnz * sizeof *pattern->columns));
    SPX_TRY(context_copy(context, (char *)out->values + (size_t)position * size, part->values, nnz * size));
    return RUN_STEP(context, shift_indices, pattern->rows + 1, .out = indices_64(&out->pattern->offsets[row]),
                    .in = indices_64(pattern->offsets), .shift = position);
}

static spx_status stack_above(struct context *context, struct matrix *out, const struct matrix *a,
                              const struct matrix *b)
{
    SPX_TRY(append_rows(context, out, 0, 0, a));
    return append_rows(context, out, a->pattern->rows, a->pattern->nnz, b);
}

static spx_status stack_beside(struct context *context, struct matrix *out, const struct matrix *a,
                               const struct matrix *b)
{
    const struct pattern *pattern = out->pattern;

    SPX_TRY(RUN_STEP(context, add_offsets, pattern->rows + 1, .out = pattern->offsets,
                     .left = a->pattern->offsets, .right = b->pattern->offsets));
    SPX_TRY(expand_offsets(context, pattern->columns, pattern->offsets, pattern->rows, pattern->nnz));
    return RUN_STEP(context, join_rows, pattern->nnz, .out = matrix_entries(out), .left = matrix_entries(a),
                    .right = matrix_entries(b), .left_offsets = a->pattern->offsets,
                    .right_offsets = b->pattern->offsets, .left_cols = (int32_t)a->pattern->cols,
                    .size = spx_dtype_size(out->dtype));
}

static spx_status run_stack(struct context *context, struct task *task)
{
    const struct matrix *a = task->operands[1].matrix, *b = task->operands[2].matrix;
    const spx_meta *meta = task->operands[0].meta;
    struct pattern *pattern;
    struct matrix *out;

    SPX_TRY(pattern_create(context, meta_rows(meta), meta_cols(meta), &pattern));
    SPX_TRY(pattern_allocate_columns(context, pattern, a->pattern->nnz + b->pattern->nnz));
    SPX_TRY(matrix_create(context, pattern, task->dtype, NULL, &out));
    task_set_matrix(task, 0, out);
    return (task->request->axis == SPX_BY_ROW ? stack_above : stack_beside)(context, out, a, b);
}

const struct kernel stack_kernel = {.run = run_stack};
