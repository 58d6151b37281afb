/* topk: the backend finds where each row's k largest lie, and the rest is gathering. On a lane. */
#include "kernels/ops/check.h"
#include "kernels/ops/kernels.h"
#include "kernels/ops/layout.h"
#include "kernels/step.h"

static struct ranked ranked_values(const void *values, spx_dtype dtype)
{
    static const uint64_t infinities[SPX_VALUE_DTYPES] = {
        [SPX_F32] = 0x7f800000, [SPX_F64] = 0x7ff0000000000000, [SPX_F16] = 0x7c00, [SPX_BF16] = 0x7f80};

    return (struct ranked){values, spx_dtype_size(dtype), infinities[dtype]};
}

static spx_status find_top(struct context *context, struct top_positions *top, int64_t kept)
{
    SPX_TRY(SCRATCH(context, top->out, kept));
    SPX_TRY(context_check(context));
    return kept > 0 ? context->backend->primitives->top_positions(context, top) : SPX_OK;
}

static spx_status top_pattern(struct context *context, const struct pattern *in, struct top_positions *top,
                              struct pattern **out)
{
    int64_t kept;

    SPX_TRY(pattern_create(context, in->rows, in->cols, out));
    SPX_TRY(RUN_STEP(context, limit_lengths, in->rows, .out = (*out)->offsets, .offsets = in->offsets,
                     .k = top->k));
    SPX_TRY(counts_to_offsets(context, (*out)->offsets, in->rows, &kept));
    SPX_TRY(pattern_allocate_columns(context, *out, kept));
    top->out_offsets = (*out)->offsets;
    SPX_TRY(find_top(context, top, kept));
    return gather_elements(context, (*out)->columns, in->columns, indices_64(top->out), kept,
                           sizeof *in->columns);
}

static spx_status run_sparse_topk(struct context *context, struct task *task)
{
    const struct matrix *a = task->operands[2].matrix;
    struct top_positions top = {.ranked = ranked_values(a->values, a->dtype),
                                .rows = a->pattern->rows,
                                .count = a->pattern->nnz,
                                .k = SPX_MIN_OF(task->request->k, a->pattern->cols),
                                .offsets = a->pattern->offsets};
    struct pattern *pattern;
    struct matrix *out;

    SPX_TRY(top_pattern(context, a->pattern, &top, &pattern));
    SPX_TRY(matrix_create(context, pattern, a->dtype, NULL, &out));
    task_set_matrix(task, 0, out);
    return gather_elements(context, out->values, a->values, indices_64(top.out), pattern->nnz,
                           top.ranked.size);
}

/* Room to sort positions by keys of so many bits. */
static spx_status sort_init(struct context *context, const struct top_positions *top, int bits,
                            struct sort *out)
{
    *out = (struct sort){.count = top->rows * top->k, .bits = bits, .payloads = indices_64(top->out)};
    out->keys.is_64 = out->sorted_keys.is_64 = bits > 32;
    out->sorted_payloads.is_64 = true;
    SPX_TRY(context_scratch(context, out->count, index_size(out->keys), &out->keys.data));
    SPX_TRY(context_scratch(context, out->count, index_size(out->keys), &out->sorted_keys.data));
    return context_scratch(context, out->count, sizeof *top->out, &out->sorted_payloads.data);
}

/* Two stable sorts: by value, then by row. */
static spx_status put_largest_first(struct context *context, struct top_positions *top, int64_t cols)
{
    struct sort sort;

    SPX_TRY(sort_init(context, top, 8 * (int)top->ranked.size, &sort));
    SPX_TRY(RUN_STEP(context, falling_keys, sort.count, .keys = sort.keys, .ranked = top->ranked,
                     .positions = top->out));
    SPX_TRY(sort_pairs(context, sort));
    top->out = sort.sorted_payloads.data;
    if (top->rows == 1)
        return SPX_OK;
    SPX_TRY(sort_init(context, top, bits_under(top->rows), &sort));
    SPX_TRY(RUN_STEP(context, divide_positions, sort.count, .out = sort.keys, .positions = top->out,
                     .cols = cols, .gives_rows = true));
    top->out = sort.sorted_payloads.data;
    return sort_pairs(context, sort);
}

static spx_status row_major_values(struct context *context, const struct operand *a, const void **out)
{
    spx_meta meta = *a->meta;
    struct operand copy = {.meta = &meta};

    *out = a->data;
    if (meta.ndim == 1 || meta.order == SPX_ROW_MAJOR)
        return SPX_OK;
    meta.order = SPX_ROW_MAJOR;
    SPX_TRY(context_scratch(context, meta_elements(&meta), spx_dtype_size(meta.dtype), &copy.data));
    *out = copy.data;
    return reorder_dense(context, &copy, a);
}

static spx_status find_dense_top(struct context *context, const struct operand *a, struct top_positions *top)
{
    struct dense_offsets_step step = {.cols = meta_cols(a->meta), .k = top->k};

    SPX_TRY(row_major_values(context, a, &top->ranked.values));
    SPX_TRY(SCRATCH(context, step.offsets, top->rows + 1));
    SPX_TRY(SCRATCH(context, step.out_offsets, top->rows + 1));
    SPX_TRY(run_step(context, STEP_dense_offsets, SPX_F64, &step, top->rows + 1));
    top->offsets = step.offsets;
    top->out_offsets = step.out_offsets;
    top->largest_first = top->k <= context->backend->primitives->most_ranked;
    SPX_TRY(find_top(context, top, top->rows * top->k));
    return top->k > 1 && !top->largest_first ? put_largest_first(context, top, step.cols) : SPX_OK;
}

static spx_status run_dense_topk(struct context *context, struct task *task)
{
    const struct operand *out = &task->operands[0], *indices = &task->operands[1], *a = &task->operands[2];
    const int64_t kept = meta_elements(out->meta);
    struct top_positions top = {.ranked = ranked_values(a->data, task->dtype),
                                .rows = meta_rows(a->meta),
                                .count = meta_elements(a->meta),
                                .k = task->request->k};

    if (kept == 0)
        return SPX_OK;
    SPX_TRY(find_dense_top(context, a, &top));
    if (indices->meta)
        SPX_TRY(RUN_STEP(context, divide_positions, kept, .out = operand_indices(indices),
                         .positions = top.out, .cols = meta_cols(a->meta)));
    return gather_elements(context, out->data, top.ranked.values, indices_64(top.out), kept, top.ranked.size);
}

const struct kernel sparse_topk_kernel = {.run = run_sparse_topk};
const struct kernel dense_topk_kernel = {.run = run_dense_topk};
