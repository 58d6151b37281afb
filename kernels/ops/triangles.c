/* tril, triu, split_lu, diagonal and diagonal_positions. Rows are sorted, so one search divides each. */
#include "kernels/ops/kernels.h"
#include "kernels/ops/ranges.h"
#include "kernels/step.h"

/* A plan: for L and then U, the pattern, and where each of its entries lies in the combined factor. */
struct split {
    struct factor_map {
        struct pattern *pattern;
        struct indices map;
    } factors[2];
};

static spx_status run_triangle(struct context *context, struct task *task)
{
    const struct matrix *a = task->operands[1].matrix;
    const struct pattern *pattern = a->pattern;
    const bool upper = task->request->op == OP_TRIU;
    const int64_t k = SPX_MAX_OF(-pattern->rows, SPX_MIN_OF(task->request->k, pattern->cols));
    struct ranged_pattern ranged;
    struct matrix *out;

    SPX_TRY(ranged_pattern_create(context, pattern->rows, pattern->cols, &ranged));
    SPX_TRY(RUN_STEP(context, triangle_ranges, pattern->rows, .out = ranged.ranges,
                     .in = pattern_csr(pattern), .k = upper ? k : k + 1, .upper = upper));
    SPX_TRY(ranged_matrix(context, &ranged, a, &out));
    task_set_matrix(task, 0, out);
    return SPX_OK;
}

static spx_status map_factor(struct context *context, struct plan *plan, const struct pattern *pattern,
                             bool upper, struct factor_map *out)
{
    struct ranged_pattern ranged;

    SPX_TRY(ranged_pattern_create(context, pattern->rows, pattern->cols, &ranged));
    SPX_TRY(RUN_STEP(context, triangle_ranges, pattern->rows, .out = ranged.ranges,
                     .in = pattern_csr(pattern), .upper = upper, .extra = !upper));
    SPX_TRY(ranged_pattern_finish(context, &ranged));
    out->pattern = ranged.pattern;
    SPX_TRY(plan_keep_pattern(plan, out->pattern));
    SPX_TRY(plan_allocate_indices(context, plan, out->pattern->nnz, pattern->nnz, &out->map));
    SPX_TRY(expand_offsets(context, out->pattern->columns, out->pattern->offsets, pattern->rows,
                           out->pattern->nnz));
    return RUN_STEP(context, map_ranges, out->pattern->nnz, .out_columns = out->pattern->columns,
                    .map = out->map, .in_columns = pattern->columns, .offsets = out->pattern->offsets,
                    .starts = ranged.ranges.starts, .adds_diagonal = !upper);
}

static spx_status build_split(struct context *context, struct plan *plan, void *owner, void *payload)
{
    struct split *split = payload;

    SPX_TRY(map_factor(context, plan, owner, false, &split->factors[0]));
    return map_factor(context, plan, owner, true, &split->factors[1]);
}

static spx_status run_split_lu(struct context *context, struct task *task)
{
    static const struct plan_type type = {sizeof(struct split), build_split};
    const struct matrix *a = task->operands[2].matrix;
    const struct split *split;
    struct matrix *out[2];

    SPX_TRY(pattern_plan(context, a->pattern, PATTERN_SPLIT, &type, &split));
    for (int slot = 0; slot < 2; slot++) {
        const struct factor_map *factor = &split->factors[slot];

        SPX_TRY(matrix_create(context, factor->pattern, a->dtype, NULL, &out[slot]));
        SPX_TRY(gather_elements(context, out[slot]->values, a->values, factor->map, factor->pattern->nnz,
                                spx_dtype_size(a->dtype)));
        task_set_matrix(task, slot, out[slot]);
    }
    return RUN_TYPED_STEP(context, set_last_to_one, a->dtype, a->pattern->rows, .values = out[0]->values,
                          .offsets = out[0]->pattern->offsets);
}

/* Diagonal k is the transpose's diagonal -k, so its values are read from whichever is stored. */
static spx_status prepare_diagonal(struct context *context, struct task *task)
{
    struct operand *a = &task->operands[1];
    const bool transpose =
        task->request->op == OP_DIAGONAL ? a->contents->transposed : task->request->format == SPX_CSC;

    task->variant = transpose;
    return operand_matrix(context, a, transpose, false, &a->matrix);
}

static spx_status launch_diagonal(struct context *context, struct task *const *tasks, size_t count)
{
    for (size_t t = 0; t < count; t++) {
        const struct operand *out = &tasks[t]->operands[0];
        const struct matrix *a = tasks[t]->operands[1].matrix;
        const int64_t length = meta_cols(out->meta), asked = length > 0 ? tasks[t]->request->k : 0;
        const int64_t k = tasks[t]->variant ? -asked : asked;

        SPX_TRY(RUN_STEP(context, find_diagonal, length, .out = out->data, .in = pattern_csr(a->pattern),
                         .first_row = SPX_MAX_OF(-k, 0), .first_column = SPX_MAX_OF(k, 0),
                         .values = a->values,
                         .size = tasks[t]->request->op == OP_DIAGONAL ? spx_dtype_size(a->dtype) : 0));
    }
    return SPX_OK;
}

const struct kernel triangle_kernel = {.run = run_triangle};
const struct kernel split_lu_kernel = {.run = run_split_lu};
const struct kernel diagonal_kernel = {.prepare = prepare_diagonal, .launch = launch_diagonal};
