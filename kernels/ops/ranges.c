/* Laying out and copying ranges of entries. */
#include "kernels/ops/ranges.h"

#include "kernels/ops/marks.h"
#include "kernels/step.h"

/* On average: for a warp, and for a thread. */
enum { LONG_ROW = 24, LONG_ROW_ALONE = 4 };

spx_status ranged_pattern_create(struct context *context, int64_t rows, int64_t cols,
                                 struct ranged_pattern *out)
{
    SPX_TRY(pattern_create(context, rows, cols, &out->pattern));
    out->ranges.lengths = out->pattern->offsets;
    return SCRATCH(context, out->ranges.starts, rows);
}

spx_status ranged_pattern_finish(struct context *context, const struct ranged_pattern *ranged)
{
    int64_t nnz;

    SPX_TRY(counts_to_offsets(context, ranged->pattern->offsets, ranged->pattern->rows, &nnz));
    return pattern_allocate_columns(context, ranged->pattern, nnz);
}

spx_status ranged_matrix(struct context *context, const struct ranged_pattern *ranged,
                         const struct matrix *source, struct matrix **out)
{
    struct pattern *pattern = ranged->pattern;

    SPX_TRY(ranged_pattern_finish(context, ranged));
    SPX_TRY(matrix_create(context, pattern, source->dtype, NULL, out));

    const struct copy_ranges_step copy = {.out = matrix_entries(*out),
                                          .in = matrix_entries(source),
                                          .offsets = pattern->offsets,
                                          .starts = ranged->ranges.starts,
                                          .size = spx_dtype_size(source->dtype)};
    if (pattern->nnz >= (context->backend->primitives->team > 1 ? LONG_ROW : LONG_ROW_ALONE) * pattern->rows)
        return RUN_STEP(context, copy_long_ranges, team_items(context, pieces_of(pattern->nnz, SPAN)),
                        .copy = copy, .rows = pattern->rows, .nnz = pattern->nnz);
    SPX_TRY(expand_offsets(context, pattern->columns, pattern->offsets, pattern->rows, pattern->nnz));
    return run_step(context, STEP_copy_ranges, SPX_F64, &copy, pattern->nnz);
}
