/* The one sparse form: CSR, sorted, without duplicates. A matrix is a pattern and values, both immutable
 * once their job is done, and both counted, so that results share them and plans never go stale. */
#pragma once

#include "kernels/plan.h"

enum pattern_plan {
    PATTERN_TRANSPOSE,
    PATTERN_ROWS,
    PATTERN_SPLIT,
    PATTERN_SLICES,
    PATTERN_SWEEPS,
    PATTERN_NARROW_OFFSETS,
    PATTERN_STRETCHES,
    PATTERN_PRODUCT_MAP,
    PATTERN_TILES,
    PATTERN_BUNDLES,
    PATTERN_DIAGONAL,
    PATTERN_MIRROR,
    PATTERN_LOWER_LEVELS,
    PATTERN_UPPER_LEVELS,
    PATTERN_LOWER_SCHEDULE,
    PATTERN_UPPER_SCHEDULE,
    PATTERN_LOWER_ORDER,
    PATTERN_UPPER_ORDER,
    PATTERN_TAPE,
    PATTERN_ONE_PART,
    PATTERN_PARTS,

    PATTERN_PLANS
};

enum matrix_plan {
    MATRIX_TRANSPOSE,
    MATRIX_CONJUGATE,
    MATRIX_SPMV,
    MATRIX_PIVOTS,
    MATRIX_LOWER,
    MATRIX_UPPER,
    MATRIX_ILU0,
    MATRIX_IC0,

    MATRIX_PLANS
};

struct pattern {
    refcount refs;
    int64_t rows, cols, nnz;
    uint64_t serial;     /* no other pattern has it, ever */
    uint64_t factors[2]; /* the serials of those whose product it is, or else zeros */
    int64_t *offsets;    /* rows + 1, on the device */
    int32_t *columns;    /* nnz */
    struct buffer *offsets_buffer, *columns_buffer;
    struct plan *plans[PATTERN_PLANS];
};

struct matrix {
    refcount refs;
    spx_dtype dtype;
    struct pattern *pattern;
    void *values; /* nnz, on the device */
    struct buffer *values_buffer;
    struct plan *plans[MATRIX_PLANS];
    bool was_multiplied; /* by a vector; for the actor alone */
};

/* A pattern is made in two steps, since the offsets tell nnz. The caller fills in the arrays. */
spx_status pattern_create(struct context *context, int64_t rows, int64_t cols, struct pattern **out);
spx_status pattern_allocate_columns(struct context *context, struct pattern *pattern, int64_t nnz);

/* Shares `values`, or with NULL makes room for the caller to fill in. */
spx_status matrix_create(struct context *context, struct pattern *pattern, spx_dtype dtype,
                         struct buffer *values, struct matrix **out);

struct matrix *matrix_ref(struct matrix *matrix);
void matrix_unref(struct matrix *matrix);

size_t pattern_bytes(const struct pattern *pattern);
size_t matrix_bytes(const struct matrix *matrix); /* its pattern included */

/* plan_get, charged to whoever pays for the pattern or the values. The builder's `owner` is that one. */
spx_status pattern_plan(struct context *context, struct pattern *pattern, enum pattern_plan which,
                        const struct plan_type *type, void *out);
spx_status matrix_plan(struct context *context, struct matrix *matrix, enum matrix_plan which,
                       const struct plan_type *type, void *out);

/* For builders: the plan takes a reference. */
spx_status plan_keep_pattern(struct plan *plan, struct pattern *pattern);
spx_status plan_keep_matrix(struct plan *plan, struct matrix *matrix);
