/* Keeping some of many items, in order: a step marks them, a scan over words ranks them, and only the
 * marked ones are read again. On a lane. */
#pragma once

#include "kernels/primitives.h"
#include "kernels/steps/marks.h"

static inline struct entries matrix_entries(const struct matrix *matrix)
{
    return (struct entries){matrix->pattern->columns, matrix->values};
}

/* Scratch for a marking step to fill in. */
spx_status marks_create(struct context *context, int64_t count, struct marks *out);

/* After marking: waits, and sets `ranks` and `marked`. */
spx_status marks_rank(struct context *context, struct marks *marks);

/* out = where the marked items lie. */
spx_status marked_positions(struct context *context, const struct marks *marks, int64_t *out);

/* The marked entries of a rows x cols matrix, which is dense if it has no offsets. */
struct marked_source {
    spx_dtype dtype;
    int64_t rows, cols;
    const int64_t *offsets;
    struct entries entries;
};
spx_status marked_matrix(struct context *context, const struct marks *marks, struct marked_source source,
                         struct matrix **out);

static inline struct marked_source marked_source_of(const struct matrix *matrix)
{
    const struct pattern *pattern = matrix->pattern;

    return (struct marked_source){matrix->dtype, pattern->rows, pattern->cols, pattern->offsets,
                                  matrix_entries(matrix)};
}
