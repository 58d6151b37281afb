/* Checks results against the host, row by row. A row is summed with a random weight for each column, so the
 * reference need only name the terms that make it up, in any order. A vector has one element in each row. */
#pragma once

#include "tests/bench/csr.h"
#include "tests/bench/values.h"

struct row_sum {
    double complex sum;
    double magnitude; /* of the terms, which bounds the rounding error */
};

/* Adds the terms of row `i` to `row`. Runs on several threads at once. */
typedef void expect_row(const void *context, int64_t i, struct row_sum *row);

static inline void row_add(struct row_sum *row, int64_t column, double complex term)
{
    row->sum += (1 + random_unit((uint64_t)column)) * term;
    row->magnitude += fabs(creal(term)) + fabs(cimag(term));
}

struct expectation {
    int64_t rows, cols; /* of the result */
    int64_t count;      /* of the rows that are checked */
    int32_t *picked;    /* which those are; NULL is all */
    struct row_sum *sums;
};

/* Takes all rows or, with `sample`, some hundreds: the first, the last, `notable` and random ones. */
void expectation_init(struct expectation *expected, int64_t rows, int64_t cols, bool sample, int64_t notable,
                      expect_row *expect, const void *context);
void expectation_fini(struct expectation *expected);

/* Both take just the checked rows. */
spx_status check_dense(const struct expectation *expected, spx_dtype dtype, spx_order order,
                       const void *values);
spx_status check_sparse(const struct expectation *expected, const struct csr *result, bool must_be_sorted);
