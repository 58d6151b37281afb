/* Transposes and conjugates as plans. A pattern keeps its permutation, so new values cost one gather. */
#include "kernels/transpose.h"

#include "kernels/step.h"

/* Moving values along with a pattern is faster than gathering them afterwards, but needs more memory at once.
 */
#define MOST_MOVED_ALONG (INT64_C(1) << 28)

spx_status transpose_entries(struct context *context, const struct transposing *job)
{
    SPX_TRY(context_check(context));
    if (job->in->nnz == 0)
        return context_zero(context, job->out->offsets, (size_t)(job->out->rows + 1) * sizeof(int64_t));
    return context->backend->primitives->transpose(context, job);
}

/* `owner` is a struct transposing, which this completes. */
static spx_status build_transposition(struct context *context, struct plan *plan, void *owner, void *payload)
{
    struct transposing *job = owner;
    const struct pattern *in = job->in;

    SPX_TRY(pattern_create(context, in->cols, in->rows, &job->out));
    SPX_TRY(pattern_allocate_columns(context, job->out, in->nnz));
    SPX_TRY(plan_keep_pattern(plan, job->out));
    SPX_TRY(plan_allocate_indices(context, plan, in->nnz, in->nnz, &job->order));
    *(struct transposition *)payload = (struct transposition){job->out, job->order};
    return transpose_entries(context, job);
}

/* Leaves `job` undone, and its `out` NULL, if the plan is there already. */
static spx_status find_transposition(struct context *context, struct pattern *pattern,
                                     struct transposing *job, const struct transposition **out)
{
    static const struct plan_type type = {sizeof(struct transposition), build_transposition};

    return plan_get(context, &pattern->plans[PATTERN_TRANSPOSE], &type, job, pattern->offsets_buffer->account,
                    out);
}

spx_status pattern_transposition(struct context *context, struct pattern *pattern,
                                 const struct transposition **out)
{
    return find_transposition(context, pattern, &(struct transposing){.in = pattern}, out);
}

static spx_status build_transpose(struct context *context, struct plan *plan, void *owner, void *payload)
{
    const struct matrix *matrix = owner;
    const int64_t nnz = matrix->pattern->nnz;
    const size_t size = spx_dtype_size(matrix->dtype);
    const struct transposition *transposition;
    struct matrix **out = payload;
    struct buffer *values;

    if (nnz > MOST_MOVED_ALONG)
        SPX_TRY(pattern_transposition(context, matrix->pattern, &transposition));
    SPX_TRY(context_buffer(context, (size_t)nnz * size, &values));

    struct transposing job = {matrix->pattern, .values = matrix->values, .moved = values->data, .size = size};
    SPX_TRY(find_transposition(context, matrix->pattern, &job, &transposition));
    SPX_TRY(matrix_create(context, transposition->pattern, matrix->dtype, values, out));
    SPX_TRY(plan_keep_matrix(plan, *out));
    return job.out ? SPX_OK
                   : gather_elements(context, job.moved, job.values, transposition->order, nnz, size);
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
