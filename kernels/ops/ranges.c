/* Laying out and copying ranges of entries. */
#include "kernels/ops/ranges.h"

#include "kernels/ops/marks.h"
#include "kernels/step.h"

spx_status ranged_pattern_create(struct context *context, int64_t rows, int64_t cols,
                                 struct ranged_pattern *out)
{
    SPX_TRY(pattern_create(context, rows, cols, &out->pattern));
    out->ranges.lengths = out->pattern->offsets;
    return SCRATCH(context, out->ranges.starts, rows);
}

spx_status ranged_pattern_expand(struct context *context, const struct ranged_pattern *ranged)
{
    struct pattern *pattern = ranged->pattern;
    int64_t nnz;

    SPX_TRY(counts_to_offsets(context, pattern->offsets, pattern->rows, &nnz));
    SPX_TRY(pattern_allocate_columns(context, pattern, nnz));
    return expand_offsets(context, pattern->columns, pattern->offsets, pattern->rows, nnz);
}

spx_status ranged_matrix(struct context *context, const struct ranged_pattern *ranged,
                         const struct matrix *source, struct matrix **out)
{
    struct pattern *pattern = ranged->pattern;

    SPX_TRY(ranged_pattern_expand(context, ranged));
    SPX_TRY(matrix_create(context, pattern, source->dtype, NULL, out));
    return RUN_STEP(context, copy_ranges, pattern->nnz, .out = matrix_entries(*out),
                    .in = matrix_entries(source), .offsets = pattern->offsets,
                    .starts = ranged->ranges.starts, .size = spx_dtype_size(source->dtype));
}
