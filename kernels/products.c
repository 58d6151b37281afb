/* Resolving a product's transposes, orders and batches into strides. */
#include "kernels/products.h"

#include "kernels/primitives.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

#include <inttypes.h>

/* How often a row must be read, on average, for a copy to pay: a strided row, and an unpadded one. */
enum { STRIDED_LEAST_READS = 1, UNPADDED_LEAST_READS = 8 };

enum { CACHE_SPEEDUP = 4 };

static struct strided strided_of(const struct operand *operand, bool transpose)
{
    const spx_meta *meta = operand->meta;
    const int64_t rows = meta_rows(meta), cols = meta_cols(meta);
    const bool by_columns = meta->ndim > 1 && meta->order == SPX_COL_MAJOR;
    const int64_t down = by_columns ? 1 : cols, across = by_columns ? rows : 1;

    return (struct strided){operand->data, transpose ? across : down, transpose ? down : across,
                            meta->ndim > 2 ? rows * cols : 0};
}

/* Each entry reads a dense row, mostly from a cache. That is the cost of a product whose operands are small.
 */
static size_t gathered_bytes(const struct task *task, const struct pattern *pattern, int64_t row_length)
{
    const double bytes = (double)pattern->nnz * (double)row_length * (double)spx_dtype_size(task->dtype);

    return (size_t)SPX_MIN_OF(bytes / CACHE_SPEEDUP, 0x1p50);
}

static bool repack_pays(const struct repack_step *step, size_t element_size, int64_t reads,
                        struct repack_policy policy)
{
    const bool is_strided = step->in.col_stride != 1;

    if (step->cols < 2 || step->batch == 0 || reads == 0 ||
        reads < policy.least_products / step->cols / step->batch)
        return false;
    if (is_strided)
        return reads >= STRIDED_LEAST_READS * step->rows;
    return policy.wants_whole_words && step->row_words > 1 && !strided_is_in_words(&step->in, element_size) &&
           reads >= UNPADDED_LEAST_READS * step->rows;
}

/* Takes a step whose shape is set. If a copy of x pays, completes the step and points x at the copy. */
static spx_status consider_repack(struct context *context, const struct task *task,
                                  const struct pattern *pattern, struct repack_policy policy,
                                  struct repack_step *step, struct strided *x)
{
    const size_t size = spx_dtype_size(task->dtype);
    const int64_t word_values = WORD_BYTES / (int64_t)size;

    step->in = *x;
    step->strips = (step->rows + STRIP_ROWS - 1) / STRIP_ROWS;
    step->row_words = (step->cols + word_values - 1) / word_values;
    if (!repack_pays(step, size, pattern->nnz, policy))
        return SPX_OK;
    SPX_TRY(context_scratch(context, step->batch * step->rows * step->row_words, WORD_BYTES, &step->out));

    const int64_t pitch = step->row_words * word_values;
    *x = (struct strided){step->out, pitch, 1, x->batch_stride ? step->rows * pitch : 0};
    return SPX_OK;
}

static spx_status use_own_values(struct context *context, const struct operand *a, bool transpose,
                                 struct product *product)
{
    struct matrix *matrix;

    SPX_TRY(operand_matrix(context, a, transpose, false, &matrix));
    product->pattern = matrix->pattern;
    product->spmm.values = matrix->values;
    return SPX_OK;
}

/* The sets come in the operand's CSR order. The kept transposition maps that to the other order, forwards or
 * backwards, depending on which of the two is stored. */
static spx_status use_value_sets(struct context *context, const struct operand *a, const struct operand *sets,
                                 bool transpose, struct product *product)
{
    struct pattern *stored = a->contents->matrix->pattern;
    const bool is_stored_transposed = a->contents->transposed;
    const struct transposition *other = NULL;
    struct permute_sets_step *step = &product->permutation;

    if (meta_cols(sets->meta) != stored->nnz)
        return spx_fail(SPX_ERR_SHAPE,
                        "each set of values has %" PRId64 " elements but the matrix has %" PRId64 " entries",
                        meta_cols(sets->meta), stored->nnz);
    if (transpose || is_stored_transposed)
        SPX_TRY(pattern_transposition(context, stored, &other));
    product->pattern = transpose != is_stored_transposed ? other->pattern : stored;
    product->spmm.values = sets->data;
    product->spmm.values_stride = stored->nnz;
    if (!transpose)
        return SPX_OK;
    *step = (struct permute_sets_step){
        NULL, sets->data, other->order, stored->nnz, spx_dtype_size(sets->meta->dtype), is_stored_transposed};
    SPX_TRY(context_scratch(context, meta_elements(sets->meta), step->element_size, &step->out));
    product->spmm.values = step->out;
    return SPX_OK;
}

/* Many vectors on one matrix are the columns of B. With value sets, each is a product of its own. */
static void describe_vectors(const struct task *task, struct spmm *spmm)
{
    const struct operand *y = &task->operands[0], *x = &task->operands[2];

    if (!task->operands[3].meta) {
        spmm->b = strided_of(x, true);
        spmm->c = strided_of(y, true);
        spmm->width = meta_rows(y->meta);
        spmm->batch = 1;
        return;
    }
    spmm->b = (struct strided){x->data, 1, 1, x->meta->ndim > 1 ? meta_cols(x->meta) : 0};
    spmm->c = (struct strided){y->data, 1, 1, meta_cols(y->meta)};
    spmm->width = 1;
    spmm->batch = meta_rows(y->meta);
}

static void describe_matrices(const struct task *task, bool is_swapped, spx_trans dense_trans,
                              struct spmm *spmm)
{
    const struct operand *c = &task->operands[0];

    spmm->b = strided_of(&task->operands[is_swapped ? 1 : 2], (dense_trans != SPX_PLAIN) != is_swapped);
    spmm->c = strided_of(c, is_swapped);
    spmm->width = is_swapped ? meta_rows(c->meta) : meta_cols(c->meta);
    spmm->batch = meta_batch(c->meta);
}

/* Dense times sparse is the transposed problem, with the two swapped. */
spx_status product_describe_spmm(struct context *context, struct task *task, struct repack_policy policy,
                                 struct product *out)
{
    const struct request *request = task->request;
    const bool is_swapped = task->operands[1].meta->kind == SPX_DENSE;
    const struct operand *a = &task->operands[is_swapped ? 2 : 1], *sets = &task->operands[3];
    const spx_trans sparse_trans = is_swapped ? request->trans_b : request->trans_a;
    const spx_trans dense_trans = is_swapped ? request->trans_a : request->trans_b;
    const bool transpose = (sparse_trans != SPX_PLAIN) != is_swapped;
    struct spmm *spmm = &out->spmm;

    spmm->alpha = task_scalar(task, SLOT_ALPHA);
    spmm->beta = task_scalar(task, SLOT_BETA);
    spmm->conjugates_sum = dense_trans == SPX_CONJ_TRANSPOSE;
    spmm->conjugates_left = (sparse_trans == SPX_CONJ_TRANSPOSE) != spmm->conjugates_sum;
    SPX_TRY(sets->meta ? use_value_sets(context, a, sets, transpose, out)
                       : use_own_values(context, a, transpose, out));
    if (request->op == OP_SPMV)
        describe_vectors(task, spmm);
    else
        describe_matrices(task, is_swapped, dense_trans, spmm);
    task->cost_bytes += gathered_bytes(task, out->pattern, spmm->width * spmm->batch);
    out->repacks[0] = (struct repack_step){
        .batch = spmm->b.batch_stride ? spmm->batch : 1, .rows = out->pattern->cols, .cols = spmm->width};
    return consider_repack(context, task, out->pattern, policy, &out->repacks[0], &spmm->b);
}

spx_status product_describe_sddmm(struct context *context, struct task *task, struct repack_policy policy,
                                  struct product *out)
{
    const struct request *request = task->request;
    const struct operand *u = &task->operands[2], *v = &task->operands[3];
    const struct matrix *s = task->operands[1].matrix;
    const int64_t inner = request->trans_a == SPX_PLAIN ? meta_cols(u->meta) : meta_rows(u->meta);
    const bool conjugates_v = request->trans_b == SPX_CONJ_TRANSPOSE;

    SPX_TRY(task_share_pattern(context, task, s->pattern));
    out->pattern = s->pattern;
    out->sddmm = (struct sddmm){task->operands[0].data,
                                s->values,
                                strided_of(u, request->trans_a != SPX_PLAIN),
                                strided_of(v, request->trans_b == SPX_PLAIN),
                                inner,
                                task_scalar(task, SLOT_ALPHA),
                                task_scalar(task, SLOT_BETA),
                                (request->trans_a == SPX_CONJ_TRANSPOSE) != conjugates_v,
                                conjugates_v};
    task->cost_bytes += gathered_bytes(task, s->pattern, inner);
    out->repacks[0] = (struct repack_step){.batch = 1, .rows = s->pattern->rows, .cols = inner};
    out->repacks[1] = (struct repack_step){.batch = 1, .rows = s->pattern->cols, .cols = inner};
    SPX_TRY(consider_repack(context, task, s->pattern, policy, &out->repacks[0], &out->sddmm.u));
    return consider_repack(context, task, s->pattern, policy, &out->repacks[1], &out->sddmm.v);
}

spx_status product_stage(struct context *context, spx_dtype dtype, const struct product *product)
{
    for (size_t i = 0; i < SPX_COUNT_OF(product->repacks); i++) {
        const struct repack_step *step = &product->repacks[i];
        const int64_t items =
            step->batch * step->strips * step->row_words * STRIP_MEMBERS(context->backend->primitives->team);

        if (step->out)
            SPX_TRY(context->backend->run_step(context, STEP_repack, dtype, step, &items, 1));
    }
    if (!product->permutation.out)
        return SPX_OK;

    const int64_t values = product->spmm.batch * product->permutation.count;
    return context->backend->run_step(context, STEP_permute_sets, dtype, &product->permutation, &values, 1);
}
