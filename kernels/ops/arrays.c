/* indices, values and set_values: a matrix's arrays, taken out or replaced. */
#include "kernels/ops/assembly.h"
#include "kernels/ops/check.h"
#include "kernels/ops/kernels.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

#include <inttypes.h>

/* The matrix in `slot`, with its entries in the order of the request's format. */
static spx_status matrix_in_format(struct context *context, const struct task *task, int slot,
                                   struct matrix **out)
{
    const struct operand *a = &task->operands[slot];
    const int64_t nnz = a->contents->matrix->pattern->nnz;

    if (task->request->count != nnz)
        return spx_fail(SPX_ERR_SHAPE, "count is %" PRId64 " but A has %" PRId64 " entries",
                        task->request->count, nnz);
    return operand_matrix(context, a, task->request->format == SPX_CSC, false, out);
}

static spx_status write_indices(struct context *context, const struct task *task, int slot, struct indices in)
{
    const struct operand *out = &task->operands[slot];

    if (task->request->base == 0 && operand_indices(out).is_64 == in.is_64)
        return context_copy(context, out->data, in.data, meta_bytes(out->meta));
    return RUN_STEP(context, shift_indices, meta_cols(out->meta), .out = operand_indices(out), .in = in,
                    .shift = task->request->base);
}

/* A new array that would be a plain copy of the columns shares them instead. */
static spx_status write_columns(struct context *context, struct task *task, int slot,
                                const struct pattern *pattern)
{
    struct buffer **fresh = &task->results[slot].buffer;

    if (!*fresh || pattern->nnz == 0 || task->request->base != 0 ||
        operand_indices(&task->operands[slot]).is_64)
        return write_indices(context, task, slot, indices_32(pattern->columns));
    buffer_unref(*fresh);
    *fresh = buffer_ref(pattern->columns_buffer);
    return SPX_OK;
}

static spx_status run_indices(struct context *context, struct task *task)
{
    const int row_slot = task->request->format == SPX_CSC;
    struct matrix *matrix;
    int32_t *rows;

    SPX_TRY(matrix_in_format(context, task, 2, &matrix));

    const struct pattern *pattern = matrix->pattern;
    SPX_TRY(write_columns(context, task, !row_slot, pattern));
    if (task->request->format != SPX_COO)
        return write_indices(context, task, row_slot, indices_64(pattern->offsets));
    SPX_TRY(SCRATCH(context, rows, pattern->nnz));
    SPX_TRY(expand_offsets(context, rows, pattern->offsets, pattern->rows, pattern->nnz));
    return write_indices(context, task, row_slot, indices_32(rows));
}

static spx_status prepare_values(struct context *context, struct task *task)
{
    struct matrix *matrix;

    SPX_TRY(matrix_in_format(context, task, 1, &matrix));
    return task_share_buffer(context, task, 0, matrix->values_buffer);
}

spx_status assembled_matrix(struct context *context, struct pattern *pattern, const struct assembly *assembly,
                            const struct operand *values, struct matrix **out)
{
    const spx_dtype dtype = values->meta->dtype;

    if (!assembly || !assembly->order)
        return matrix_create(context, pattern, dtype, values->buffer, out);
    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    SPX_TRY(matrix_create(context, pattern, dtype, NULL, out));

    const struct indices order = {assembly->order->data, needs_64_bits(assembly->count)};
    if (!assembly->starts)
        return gather_elements(context, (*out)->values, values->data, order, pattern->nnz,
                               spx_dtype_size(dtype));

    const int64_t teams = pieces_of(pattern->nnz, context->backend->primitives->team);
    return RUN_TYPED_STEP(context, sum_runs, dtype, team_items(context, teams), .out = (*out)->values,
                          .in = values->data, .order = order, .starts = assembly->starts->data,
                          .count = pattern->nnz);
}

/* A matrix of `pattern` with values that come in the order of its transpose. */
static spx_status matrix_from_transposed(struct context *context, struct pattern *pattern,
                                         const struct operand *values, struct matrix **out)
{
    const struct transposition *transposition;

    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    SPX_TRY(pattern_transposition(context, pattern, &transposition));
    SPX_TRY(matrix_create(context, pattern, values->meta->dtype, NULL, out));
    return RUN_STEP(context, scatter_by_map, pattern->nnz, .out = (*out)->values, .in = values->data,
                    .map = transposition->order, .size = spx_dtype_size(values->meta->dtype));
}

static spx_status check_length(const struct contents *a, const struct assembly *assembly, int64_t length)
{
    const int64_t nnz = a->matrix->pattern->nnz;

    if (length == (assembly ? assembly->count : nnz))
        return SPX_OK;
    if (!assembly || assembly->count == nnz)
        return spx_fail(SPX_ERR_SHAPE, "values has %" PRId64 " elements but A has %" PRId64 " entries",
                        length, nnz);
    return spx_fail(SPX_ERR_SHAPE,
                    "values has %" PRId64 " elements but A was uploaded with %" PRId64
                    "; set csr_order to give its %" PRId64 " summed entries",
                    length, assembly->count, nnz);
}

static spx_status prepare_set_values(struct context *context, struct task *task)
{
    const struct contents *a = task->operands[1].contents;
    const struct operand *values = &task->operands[2];
    const struct assembly *assembly = task->request->csr_order ? NULL : a->assembly;
    struct contents result = *a;

    SPX_TRY(check_length(a, assembly, meta_cols(values->meta)));
    if (a->transposed && !assembly)
        SPX_TRY(matrix_from_transposed(context, a->matrix->pattern, values, &result.matrix));
    else
        SPX_TRY(assembled_matrix(context, a->matrix->pattern, assembly, values, &result.matrix));
    task->results[0] = contents_share(&result);
    return SPX_OK;
}

const struct kernel indices_kernel = {.run = run_indices};
const struct kernel values_kernel = {.prepare = prepare_values, .shares_output = true};
const struct kernel set_values_kernel = {.prepare = prepare_set_values};
