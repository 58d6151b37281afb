/* Ranking and packing marked items. */
#include "kernels/ops/marks.h"

#include "kernels/step.h"

spx_status marks_create(struct context *context, int64_t count, struct marks *out)
{
    *out = (struct marks){.count = count, .words = pieces_of(count, WORD_BITS)};
    SPX_TRY(SCRATCH(context, out->bits, out->words));
    return SCRATCH(context, out->ranks, out->words + 1);
}

spx_status marks_rank(struct context *context, struct marks *marks)
{
    return counts_to_offsets(context, marks->ranks, marks->words, &marks->marked);
}

static spx_status pack(struct context *context, struct pack_marked_step step)
{
    step.in_teams = step.marks.marked > step.marks.count / 16;
    return run_step(context, STEP_pack_marked, SPX_F64, &step,
                    step.in_teams ? team_items(context, step.marks.words) : step.marks.words);
}

spx_status marked_positions(struct context *context, const struct marks *marks, int64_t *out)
{
    return pack(context, (struct pack_marked_step){.marks = *marks, .positions = out});
}

spx_status marked_matrix(struct context *context, const struct marks *marks, struct marked_source source,
                         struct matrix **out)
{
    struct pattern *pattern;

    SPX_TRY(pattern_create(context, source.rows, source.cols, &pattern));
    SPX_TRY(pattern_allocate_columns(context, pattern, marks->marked));
    SPX_TRY(matrix_create(context, pattern, source.dtype, NULL, out));
    SPX_TRY(RUN_STEP(context, rank_offsets, source.rows + 1, .marks = *marks, .out = pattern->offsets,
                     .offsets = source.offsets, .cols = source.cols));
    return pack(context, (struct pack_marked_step){.marks = *marks,
                                                   .out = {pattern->columns, (*out)->values},
                                                   .in = source.entries,
                                                   .cols = source.cols,
                                                   .size = spx_dtype_size(source.dtype)});
}
