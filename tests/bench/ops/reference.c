/* What each case must give, one row at a time. */
#include "tests/bench/ops/reference.h"

#include "tests/bench/ops/trial.h"

#include <stdlib.h>

#define FOR_ROW(k, a, i) for (int64_t k = (a)->offsets[i]; (k) < (a)->offsets[(i) + 1]; (k)++)

static const struct csr *sparse(const struct trial *trial, int slot)
{
    return slot == 0 ? &trial->a->host : &trial->in[slot].matrix->host;
}

static double complex entry(const struct csr *a, int64_t k)
{
    return value_at(a->values, a->dtype, k);
}

static double complex element(const struct trial *trial, int slot, int64_t at)
{
    return value_at(trial->in[slot].dense.data, trial->in[slot].dense.dtype, at);
}

static int64_t width(const struct trial *trial)
{
    return SPX_MAX_OF(trial->spec->width, 1);
}

/* Of a vector, a matrix, or a row-major batch whose rows are numbered through. */
static double complex cell(const struct trial *trial, int slot, int64_t i, int64_t j)
{
    const spx_dense *dense = &trial->in[slot].dense;

    return element(trial, slot,
                   dense->order == SPX_ROW_MAJOR ? i * width(trial) + j : j * dense->shape[0] + i);
}

/* The index that goes to place `i`, or comes from it. */
static int64_t permuted(const struct trial *trial, int64_t i, bool inverse)
{
    const spx_dense *indices = &trial->in[1].dense;

    return ((const int32_t *)indices->data)[i + (inverse ? indices->shape[0] : 0)];
}

static void add_scaled(struct row_sum *row, double complex factor, const struct csr *a, int64_t i)
{
    FOR_ROW (k, a, i)
        row_add(row, a->columns[k], factor * entry(a, k));
}

/* Products *********************************************************************************************/

/* Also SpMV and batches. A third operand holds the values to use. */
void expect_spmm(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0);
    const int64_t member = i / a->rows;

    FOR_ROW (k, a, i % a->rows) {
        const double complex value =
            trial->in[2].object ? element(trial, 2, member * a->nnz + k) : entry(a, k);

        for (int64_t j = 0; j < width(trial); j++)
            row_add(row, j, value * cell(trial, 1, member * a->cols + a->columns[k], j));
    }
}

void expect_sddmm(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *s = sparse(context, 0);

    FOR_ROW (k, s, i)
        for (int64_t j = 0; j < width(context); j++)
            row_add(row, s->columns[k], cell(context, 1, i, j) * cell(context, 2, s->columns[k], j));
}

/* Of two factors or three. */
void expect_spgemm(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0), *b = sparse(trial, 1);

    FOR_ROW (k, a, i) {
        if (!trial->in[2].matrix) {
            add_scaled(row, entry(a, k), b, a->columns[k]);
            continue;
        }
        FOR_ROW (l, b, a->columns[k])
            add_scaled(row, entry(a, k) * entry(b, l), sparse(trial, 2), b->columns[l]);
    }
}

void expect_masked(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *a = sparse(context, 0);

    FOR_ROW (k, a, i)
        FOR_ROW (l, a, a->columns[k])
            if (csr_find(a, i, a->columns[l]) >= 0)
                row_add(row, a->columns[l], entry(a, k) * entry(a, l));
}

/* Fills `places` with those of the largest values in [first, end), largest first, and counts them. */
static int find_largest(const void *values, spx_dtype dtype, int64_t first, int64_t end,
                        int64_t places[TOP_K + 1])
{
    int count = 0;

    for (int64_t k = first; k < end; k++) {
        int rank = count;

        for (;
             rank > 0 && creal(value_at(values, dtype, k)) > creal(value_at(values, dtype, places[rank - 1]));
             rank--)
            places[rank] = places[rank - 1];
        places[rank] = k;
        count += count < TOP_K;
    }
    return count;
}

/* The scores have either sign, so the largest are all stored entries. */
void expect_query(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *query = sparse(context, 0), *index = sparse(context, 1);
    double *scores =
        memset(array_create(index->cols, sizeof *scores), 0, (size_t)index->cols * sizeof *scores);
    int64_t places[TOP_K + 1];

    FOR_ROW (k, query, i)
        FOR_ROW (l, index, query->columns[k])
            scores[index->columns[l]] += creal(entry(query, k) * entry(index, l));
    for (int rank = find_largest(scores, SPX_F64, 0, index->cols, places); rank-- > 0;)
        row_add(row, places[rank], scores[places[rank]]);
    free(scores);
}

/* Element by element ***********************************************************************************/

void expect_same(const void *context, int64_t i, struct row_sum *row)
{
    add_scaled(row, 1, sparse(context, 0), i);
}

/* Or the difference. */
void expect_sum(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;

    add_scaled(row, 1, sparse(trial, 0), i);
    add_scaled(row, trial->spec->arithmetic == spx_sub ? -1 : 1, sparse(trial, 1), i);
}

static double complex multiply_or_divide(const struct trial *trial, double complex a, double complex b)
{
    return trial->spec->arithmetic == spx_div ? a / b : a * b;
}

/* Or the product. */
void expect_quotient(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *a = sparse(context, 0), *b = sparse(context, 1);

    FOR_ROW (k, a, i) {
        const int64_t l = csr_find(b, i, a->columns[k]);

        if (l >= 0)
            row_add(row, a->columns[k], multiply_or_divide(context, entry(a, k), entry(b, l)));
    }
}

void expect_one_pattern(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0);

    if (trial->spec->arithmetic == spx_add) {
        expect_same(trial, i, row);
        expect_set_values(trial, i, row);
        return;
    }
    FOR_ROW (k, a, i)
        row_add(row, a->columns[k], multiply_or_divide(trial, entry(a, k), element(trial, 1, k)));
}

void expect_map(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0);

    FOR_ROW (k, a, i) {
        const double value = creal(entry(a, k));

        row_add(row, a->columns[k], trial->spec->function == SPX_ABS ? fabs(value) : value * value);
    }
}

void expect_scale(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0);

    FOR_ROW (k, a, i) {
        const double complex sides =
            trial->in[1].object ? element(trial, 1, i) * element(trial, 2, a->columns[k]) : 1;

        row_add(row, a->columns[k], SCALE_FACTOR * sides * entry(a, k));
    }
}

/* By column, the case has A transposed. */
void expect_reduce(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0);
    const int64_t end = trial->spec->axis == SPX_OVERALL ? a->nnz : a->offsets[i + 1];
    double sum = 0, magnitude = 0, largest = end - a->offsets[i] < a->cols ? 0 : -INFINITY;

    for (int64_t k = a->offsets[i]; k < end; k++) {
        const double value = creal(entry(a, k));

        sum += value;
        magnitude += fabs(value);
        largest = SPX_MAX_OF(largest, value);
    }
    row_add(row, 0, trial->spec->reduction == SPX_MAX ? largest : sum);
    row->magnitude = magnitude;
}

/* Structure ********************************************************************************************/

/* For CSC order, the case has A transposed. */
void expect_stored_values(const void *context, int64_t i, struct row_sum *row)
{
    row_add(row, 0, entry(sparse(context, 0), i));
}

void expect_set_values(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *a = sparse(context, 0);

    FOR_ROW (k, a, i)
        row_add(row, a->columns[k], element(context, 1, k));
}

void expect_prune(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *a = sparse(context, 0);

    FOR_ROW (k, a, i)
        if (fabs(creal(entry(a, k))) > PRUNE_THRESHOLD)
            row_add(row, a->columns[k], entry(a, k));
}

void expect_topk(const void *context, int64_t i, struct row_sum *row)
{
    const struct csr *a = sparse(context, 0);
    int64_t places[TOP_K + 1];

    for (int rank = find_largest(a->values, a->dtype, a->offsets[i], a->offsets[i + 1], places); rank-- > 0;)
        row_add(row, a->columns[places[rank]], entry(a, places[rank]));
}

static void add_columns(struct row_sum *row, const struct csr *a, int64_t i, int64_t first, int64_t end)
{
    FOR_ROW (k, a, i)
        if (a->columns[k] >= first && a->columns[k] < end)
            row_add(row, a->columns[k], entry(a, k));
}

void expect_tril(const void *context, int64_t i, struct row_sum *row)
{
    add_columns(row, sparse(context, 0), i, 0, i + 1);
}

void expect_triu(const void *context, int64_t i, struct row_sum *row)
{
    add_columns(row, sparse(context, 0), i, i, INT64_MAX);
}

void expect_unit_lower(const void *context, int64_t i, struct row_sum *row)
{
    add_columns(row, sparse(context, 0), i, 0, i);
    row_add(row, i, 1);
}

void expect_diagonal(const void *context, int64_t i, struct row_sum *row)
{
    const int64_t k = csr_find(sparse(context, 0), i, i);

    row_add(row, 0, k < 0 ? 0 : entry(sparse(context, 0), k));
}

void expect_diagonal_positions(const void *context, int64_t i, struct row_sum *row)
{
    row_add(row, 0, (double)csr_find(sparse(context, 0), i, i));
}

/* By row, or else rows and columns alike. */
void expect_select(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0);

    FOR_ROW (k, a, permuted(trial, i, false))
        row_add(row, trial->spec->axis == SPX_BY_ROW ? a->columns[k] : permuted(trial, a->columns[k], true),
                entry(a, k));
}

void expect_stack(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;
    const struct csr *a = sparse(trial, 0), *b = sparse(trial, 1);

    if (trial->spec->axis == SPX_BY_ROW) {
        add_scaled(row, 1, i < a->rows ? a : b, i % a->rows);
        return;
    }
    add_scaled(row, 1, a, i);
    FOR_ROW (k, b, i)
        row_add(row, a->cols + b->columns[k], entry(b, k));
}

/* Dense arrays *****************************************************************************************/

static void add_dense(struct row_sum *row, double factor, const struct trial *trial, int slot, int64_t i)
{
    for (int64_t j = 0; j < width(trial); j++)
        row_add(row, j, factor * cell(trial, slot, i, j));
}

void expect_dense_same(const void *context, int64_t i, struct row_sum *row)
{
    add_dense(row, 1, context, 0, i);
}

void expect_dense_sum(const void *context, int64_t i, struct row_sum *row)
{
    add_dense(row, 1, context, 0, i);
    add_dense(row, 1, context, 1, i);
}

static void add_largest(struct row_sum *row, const struct trial *trial, int64_t i, bool indices)
{
    const int64_t first = i * width(trial);
    int64_t places[TOP_K + 1];

    for (int rank = find_largest(trial->in[0].dense.data, trial->dtype, first, first + width(trial), places);
         rank-- > 0;)
        row_add(row, rank, indices ? (double)(places[rank] - first) : element(trial, 0, places[rank]));
}

void expect_dense_topk(const void *context, int64_t i, struct row_sum *row)
{
    add_largest(row, context, i, false);
}

void expect_dense_topk_indices(const void *context, int64_t i, struct row_sum *row)
{
    add_largest(row, context, i, true);
}

void expect_fill(const void *context, int64_t i, struct row_sum *row)
{
    (void)context;
    (void)i;
    row_add(row, 0, SCALE_FACTOR);
}

void expect_reshape(const void *context, int64_t i, struct row_sum *row)
{
    row_add(row, 0, element(context, 0, i));
}

void expect_axpby(const void *context, int64_t i, struct row_sum *row)
{
    const struct trial *trial = context;

    add_dense(row, SCALE_FACTOR * (double)trial->calls, trial, 0, i);
}

static double dot(const struct trial *trial, int other, double *magnitude)
{
    double sum = 0;

    for (int64_t at = 0; at < trial->in[0].dense.shape[0]; at++) {
        const double term = creal(element(trial, 0, at)) * creal(element(trial, other, at));

        sum += term;
        *magnitude += fabs(term);
    }
    return sum;
}

void expect_dot(const void *context, int64_t i, struct row_sum *row)
{
    (void)i;
    row_add(row, 0, dot(context, 1, &row->magnitude));
}

void expect_norm(const void *context, int64_t i, struct row_sum *row)
{
    double magnitude = 0;

    (void)i;
    row_add(row, 0, sqrt(dot(context, 0, &magnitude)));
}

void expect_gather(const void *context, int64_t i, struct row_sum *row)
{
    add_dense(row, 1, context, 0, permuted(context, i, false));
}

void expect_scatter(const void *context, int64_t i, struct row_sum *row)
{
    add_dense(row, 1, context, 0, permuted(context, i, true));
}
