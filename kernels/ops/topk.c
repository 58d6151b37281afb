/* topk: the backend gives each row's k largest, or where they lie, and then the rest is gathering. On a lane.
 */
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
    return context->backend->primitives->top_positions(context, top);
}

/* A single row, such as a query's scores, needs nothing read back. */
static spx_status top_pattern(struct context *context, const struct pattern *in, int64_t k,
                              struct pattern **out)
{
    int64_t kept = SPX_MIN_OF(in->nnz, k);

    SPX_TRY(pattern_create(context, in->rows, in->cols, out));
    if (in->rows == 1) {
        SPX_TRY(RUN_STEP(context, dense_offsets, 2, .out = (*out)->offsets, .length = kept, .parts = 1));
    } else {
        SPX_TRY(RUN_STEP(context, limit_lengths, in->rows, .out = (*out)->offsets, .offsets = in->offsets,
                         .k = k));
        SPX_TRY(counts_to_offsets(context, (*out)->offsets, in->rows, &kept));
    }
    return pattern_allocate_columns(context, *out, kept);
}

static spx_status pick_sparse(struct context *context, struct top_entries *entries, int64_t kept)
{
    struct top_positions *top = &entries->top;

    if (context->backend->primitives->top_entries)
        return context->backend->primitives->top_entries(context, entries);
    SPX_TRY(find_top(context, top, kept));
    SPX_TRY(gather_elements(context, entries->out_columns.data, entries->columns, indices_64(top->out), kept,
                            sizeof *entries->columns));
    return gather_elements(context, entries->out_values, top->ranked.values, indices_64(top->out), kept,
                           top->ranked.size);
}

static spx_status run_sparse_topk(struct context *context, struct task *task)
{
    const struct matrix *a = task->operands[2].matrix;
    const struct pattern *in = a->pattern;
    const int64_t k = SPX_MIN_OF(task->request->k, in->cols);
    struct pattern *pattern;
    struct matrix *out;

    SPX_TRY(top_pattern(context, in, k, &pattern));
    SPX_TRY(matrix_create(context, pattern, a->dtype, NULL, &out));
    task_set_matrix(task, 0, out);

    struct top_entries entries = {
        {ranked_values(a->values, a->dtype), in->rows, in->nnz, k, in->offsets, pattern->offsets},
        in->columns,
        out->values,
        indices_32(pattern->columns)};
    return pattern->nnz > 0 ? pick_sparse(context, &entries, pattern->nnz) : SPX_OK;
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

static spx_status even_offsets(struct context *context, int64_t rows, int64_t length, int64_t parts,
                               const int64_t **out)
{
    struct dense_offsets_step step = {.length = length, .parts = parts};

    SPX_TRY(SCRATCH(context, step.out, rows * parts + 1));
    *out = step.out;
    return run_step(context, STEP_dense_offsets, SPX_F64, &step, rows * parts + 1);
}

/* Gives the k largest of each of so many parts of every row. */
static spx_status find_in_parts(struct context *context, struct top_positions *top, int64_t parts)
{
    struct top_positions of_parts = *top;

    of_parts.rows *= parts;
    SPX_TRY(even_offsets(context, top->rows, top->count / top->rows, parts, &of_parts.offsets));
    SPX_TRY(even_offsets(context, of_parts.rows, top->k, 1, &of_parts.out_offsets));
    SPX_TRY(find_top(context, &of_parts, of_parts.rows * top->k));
    top->out = of_parts.out;
    return SPX_OK;
}

/* A few long rows would keep as few blocks or threads busy, so their parts hold heats first. */
static spx_status find_dense_top(struct context *context, struct top_positions *top)
{
    enum { FEW_ROWS = 64, PART_ELEMENTS = 4096, LEAST_PARTS = 16, ELEMENTS_A_WINNER = 16 };
    const int64_t parts = top->count / top->rows / SPX_MAX_OF(PART_ELEMENTS, ELEMENTS_A_WINNER * top->k);
    struct top_positions heats = *top, final = *top;
    void *winners;

    if (top->rows > FEW_ROWS || parts < LEAST_PARTS)
        return find_in_parts(context, top, 1);
    heats.largest_first = false;
    final.count = top->rows * parts * top->k;
    SPX_TRY(find_in_parts(context, &heats, parts));
    SPX_TRY(context_scratch(context, final.count, top->ranked.size, &winners));
    SPX_TRY(gather_elements(context, winners, top->ranked.values, indices_64(heats.out), final.count,
                            top->ranked.size));
    final.ranked.values = winners;
    SPX_TRY(find_in_parts(context, &final, 1));
    SPX_TRY(SCRATCH(context, top->out, top->rows * top->k));
    return gather_elements(context, top->out, heats.out, indices_64(final.out), top->rows * top->k,
                           sizeof *top->out);
}

static spx_status gather_dense(struct context *context, struct top_entries *entries, int64_t cols)
{
    struct top_positions *top = &entries->top;
    const int64_t kept = top->rows * top->k;

    top->largest_first = top->k <= context->backend->primitives->most_ranked;
    SPX_TRY(find_dense_top(context, top));
    if (top->k > 1 && !top->largest_first)
        SPX_TRY(put_largest_first(context, top, cols));
    if (entries->out_columns.data)
        SPX_TRY(RUN_STEP(context, divide_positions, kept, .out = entries->out_columns, .positions = top->out,
                         .cols = cols));
    return gather_elements(context, entries->out_values, top->ranked.values, indices_64(top->out), kept,
                           top->ranked.size);
}

static spx_status run_dense_topk(struct context *context, struct task *task)
{
    const struct operand *out = &task->operands[0], *indices = &task->operands[1], *a = &task->operands[2];
    struct top_entries entries = {
        {ranked_values(a->data, task->dtype), meta_rows(a->meta), meta_elements(a->meta), task->request->k},
        .out_values = out->data,
        .out_columns = indices->meta ? operand_indices(indices) : (struct indices){0}};

    if (meta_elements(out->meta) == 0)
        return SPX_OK;
    SPX_TRY(row_major_values(context, a, &entries.top.ranked.values));
    if (context->backend->primitives->top_entries && meta_cols(a->meta) <= TOP_SHORT_ROW)
        return context->backend->primitives->top_entries(context, &entries);
    return gather_dense(context, &entries, meta_cols(a->meta));
}

const struct kernel sparse_topk_kernel = {.run = run_sparse_topk};
const struct kernel dense_topk_kernel = {.run = run_dense_topk};
