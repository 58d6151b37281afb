/* Building a matrix whose rows are ranges of another's entries. The work is divided by entries, so that
 * long rows cost no more than short ones. On a lane. */
#pragma once

#include "kernels/primitives.h"
#include "kernels/steps/ranges.h"

static inline struct csr pattern_csr(const struct pattern *pattern)
{
    return (struct csr){pattern->offsets, pattern->columns};
}

/* A new pattern, with a start and a length for a step to fill in for each row. */
struct ranged_pattern {
    struct pattern *pattern;
    struct ranges ranges;
};
spx_status ranged_pattern_create(struct context *context, int64_t rows, int64_t cols,
                                 struct ranged_pattern *out);

/* After that step: waits, and makes the offsets, and room for the columns. */
spx_status ranged_pattern_finish(struct context *context, const struct ranged_pattern *ranged);

/* Or else: does that, and copies the entries of `source`. */
spx_status ranged_matrix(struct context *context, const struct ranged_pattern *ranged,
                         const struct matrix *source, struct matrix **out);
