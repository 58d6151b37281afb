/* Checks results against the host, row by row. */
#include "tests/bench/check.h"

#include "protocol/error.h"
#include "protocol/meta.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SAMPLED_ROWS = 512, PARALLEL_ROWS = 256 };

/* Of a row's sum, relative to the magnitude of its terms. */
static const double tolerances[SPX_DTYPES] = {
    [SPX_F32] = 2e-5, [SPX_F64] = 1e-10, [SPX_C64] = 2e-5,  [SPX_C128] = 1e-10,
    [SPX_F16] = 3e-3, [SPX_BF16] = 8e-3, [SPX_I32] = 1e-14, [SPX_I64] = 1e-14};

static int64_t row_at(const struct expectation *expected, int64_t place)
{
    return expected->picked ? expected->picked[place] : place;
}

static void pick_rows(struct expectation *expected, int64_t notable)
{
    expected->count = SAMPLED_ROWS;
    expected->picked = array_create(SAMPLED_ROWS, sizeof *expected->picked);
    for (int place = 0; place < SAMPLED_ROWS; place++)
        expected->picked[place] = (int32_t)(random_bits((uint64_t)place) % (uint64_t)expected->rows);
    expected->picked[0] = 0;
    expected->picked[1] = (int32_t)(expected->rows - 1);
    expected->picked[2] = (int32_t)(notable % expected->rows);
}

void expectation_init(struct expectation *expected, int64_t rows, int64_t cols, bool sample, int64_t notable,
                      expect_row *expect, const void *context)
{
    *expected = (struct expectation){rows, cols, rows};
    if (sample && rows > SAMPLED_ROWS)
        pick_rows(expected, notable);
    expected->sums = array_create(expected->count, sizeof *expected->sums);
#pragma omp parallel for schedule(dynamic, expected->count / 1024 + 1) if (expected->count > PARALLEL_ROWS)
    for (int64_t place = 0; place < expected->count; place++) {
        struct row_sum row = {0};

        expect(context, row_at(expected, place), &row);
        expected->sums[place] = row;
    }
}

void expectation_fini(struct expectation *expected)
{
    free(expected->picked);
    free(expected->sums);
    *expected = (struct expectation){0};
}

/* A dense or a sparse result. */
struct result {
    spx_dtype dtype;
    const void *values;
    int64_t cols, row_stride, col_stride;
    const struct csr *sparse;
    bool must_be_sorted;
};

/* NaN for an unsorted row. */
static double complex result_row(const struct result *result, int64_t place)
{
    const struct csr *a = result->sparse;
    struct row_sum row = {0};

    if (!a) {
        for (int64_t j = 0; j < result->cols; j++)
            row_add(
                &row, j,
                value_at(result->values, result->dtype, place * result->row_stride + j * result->col_stride));
        return row.sum;
    }
    for (int64_t k = a->offsets[place]; k < a->offsets[place + 1]; k++) {
        if (result->must_be_sorted && k > a->offsets[place] && a->columns[k] <= a->columns[k - 1])
            return NAN;
        row_add(&row, a->columns[k], value_at(a->values, a->dtype, k));
    }
    return row.sum;
}

static spx_status check_result(const struct expectation *expected, const struct result *result)
{
    const double underflow = result->dtype == SPX_F16 ? 1e-6 : 0;
    int64_t wrong = expected->count;

#pragma omp parallel for reduction(min : wrong) if (expected->count > PARALLEL_ROWS)
    for (int64_t place = 0; place < expected->count; place++) {
        const double complex error = result_row(result, place) - expected->sums[place].sum;
        const double allowed = tolerances[result->dtype] * expected->sums[place].magnitude + underflow;

        if (!(fabs(creal(error)) <= allowed && fabs(cimag(error)) <= allowed))
            wrong = SPX_MIN_OF(wrong, place);
    }
    if (wrong == expected->count)
        return SPX_OK;
    return spx_fail(
        SPX_ERR_INTERNAL,
        "wrong result: row %" PRId64 " sums to %.12g and not %.12g (nan is unwritten or unsorted)",
        row_at(expected, wrong), creal(result_row(result, wrong)), creal(expected->sums[wrong].sum));
}

spx_status check_dense(const struct expectation *expected, spx_dtype dtype, spx_order order,
                       const void *values)
{
    const bool by_row = order == SPX_ROW_MAJOR;

    return check_result(expected, &(struct result){dtype, values, expected->cols, by_row ? expected->cols : 1,
                                                   by_row ? 1 : expected->count});
}

spx_status check_sparse(const struct expectation *expected, const struct csr *result, bool must_be_sorted)
{
    return check_result(expected, &(struct result){result->dtype, .sparse = result, must_be_sorted});
}
