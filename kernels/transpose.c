/* Transposes and conjugates as plans. A pattern keeps its permutation, so new values cost one gather. */
#include "kernels/transpose.h"

#include "kernels/step.h"

/* A stable sort by column leaves each column's rows rising. The result's own array serves for the keys. */
static spx_status transpose_by_sorting(struct context *context, const struct pattern *pattern,
                                       struct pattern *out, struct indices order)
{
    int32_t *rows;

    SPX_TRY(sort_pairs(context, (struct sort){.count = pattern->nnz,
                                              .bits = bits_under(pattern->cols),
                                              .keys = indices_32(pattern->columns),
                                              .sorted_keys = indices_32(out->columns),
                                              .sorted_payloads = order}));
    SPX_TRY(offsets_of_keys(context, out->offsets, out->rows,
                            (struct sorted_keys){.keys = indices_32(out->columns), .count = out->nnz}));
    SPX_TRY(SCRATCH(context, rows, pattern->nnz));
    SPX_TRY(expand_offsets(context, rows, pattern->offsets, pattern->rows, pattern->nnz));
    return gather_elements(context, out->columns, rows, order, out->nnz, sizeof *rows);
}

spx_status transpose_pattern(struct context *context, const struct pattern *pattern, struct pattern *out,
                             struct indices order)
{
    const struct primitives *primitives = context->backend->primitives;

    return primitives->transpose && pattern->nnz > 0 ? primitives->transpose(context, pattern, out, order)
                                                     : transpose_by_sorting(context, pattern, out, order);
}

static spx_status build_transposition(struct context *context, struct plan *plan, void *owner, void *payload)
{
    const struct pattern *pattern = owner;
    struct transposition *out = payload;

    SPX_TRY(pattern_create(context, pattern->cols, pattern->rows, &out->pattern));
    SPX_TRY(pattern_allocate_columns(context, out->pattern, pattern->nnz));
    SPX_TRY(plan_keep_pattern(plan, out->pattern));
    SPX_TRY(plan_allocate_indices(context, plan, pattern->nnz, pattern->nnz, &out->order));
    return transpose_pattern(context, pattern, out->pattern, out->order);
}

spx_status pattern_transposition(struct context *context, struct pattern *pattern,
                                 const struct transposition **out)
{
    static const struct plan_type type = {sizeof(struct transposition), build_transposition};

    return pattern_plan(context, pattern, PATTERN_TRANSPOSE, &type, out);
}

static spx_status build_transpose(struct context *context, struct plan *plan, void *owner, void *payload)
{
    const struct matrix *matrix = owner;
    const struct transposition *transposition;
    struct matrix **out = payload;

    SPX_TRY(pattern_transposition(context, matrix->pattern, &transposition));
    SPX_TRY(matrix_create(context, transposition->pattern, matrix->dtype, NULL, out));
    SPX_TRY(plan_keep_matrix(plan, *out));
    return gather_elements(context, (*out)->values, matrix->values, transposition->order,
                           matrix->pattern->nnz, spx_dtype_size(matrix->dtype));
}

static spx_status build_conjugate(struct context *context, struct plan *plan, void *owner, void *payload)
{
    const struct matrix *matrix = owner;
    struct matrix **out = payload;

    SPX_TRY(matrix_create(context, matrix->pattern, matrix->dtype, NULL, out));
    SPX_TRY(plan_keep_matrix(plan, *out));
    return RUN_TYPED_STEP(context, conjugate_values, matrix->dtype, matrix->pattern->nnz,
                          .out = (*out)->values, .in = matrix->values);
}

spx_status matrix_oriented(struct context *context, struct matrix *matrix, bool transpose, bool conjugate,
                           struct matrix **out)
{
    static const struct plan_type transposed = {sizeof(struct matrix *), build_transpose},
                                  conjugated = {sizeof(struct matrix *), build_conjugate};
    struct matrix **kept = &matrix;

    if (transpose)
        SPX_TRY(matrix_plan(context, *kept, MATRIX_TRANSPOSE, &transposed, &kept));
    if (conjugate && dtype_is_complex(matrix->dtype))
        SPX_TRY(matrix_plan(context, *kept, MATRIX_CONJUGATE, &conjugated, &kept));
    *out = *kept;
    return SPX_OK;
}
