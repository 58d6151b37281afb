/* stack: A above B, or A beside B. On a lane. */
#include "kernels/ops/kernels.h"
#include "kernels/ops/marks.h"
#include "kernels/step.h"

static spx_status stack_above(struct context *context, struct matrix *out, const struct matrix *a,
                              const struct matrix *b)
{
    const struct pattern *top = a->pattern, *bottom = b->pattern, *both = out->pattern;
    const size_t size = spx_dtype_size(out->dtype), top_bytes = (size_t)top->nnz * size;
    const struct copy copies[] = {
        {both->offsets, top->offsets, (size_t)top->rows * sizeof *both->offsets},
        {both->columns, top->columns, (size_t)top->nnz * sizeof *both->columns},
        {&both->columns[top->nnz], bottom->columns, (size_t)bottom->nnz * sizeof *both->columns},
        {out->values, a->values, top_bytes},
        {(char *)out->values + top_bytes, b->values, (size_t)bottom->nnz * size},
    };

    SPX_TRY(context->backend->copy(context, copies, SPX_COUNT_OF(copies)));
    return RUN_STEP(context, shift_indices, bottom->rows + 1, .out = indices_64(&both->offsets[top->rows]),
                    .in = indices_64(bottom->offsets), .shift = top->nnz);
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
