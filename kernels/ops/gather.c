/* gather and scatter: a vector's elements or a matrix's rows, by indices that are checked first. On a lane.
 */
#include "kernels/ops/check.h"
#include "kernels/ops/kernels.h"
#include "kernels/step.h"

enum { INDICES = 2 };
enum { FEW_ROWS = 2 }; /* whose columns are too short for a team each */

/* A vector is one column. */
static struct move_rows_step rows_to_move(const struct task *task, const struct operand *part,
                                          const struct operand *whole)
{
    const int64_t cols = whole->meta->ndim > 1 ? whole->meta->shape[1] : 1;
    const bool by_rows = cols > 1 && whole->meta->order == SPX_ROW_MAJOR;

    return (struct move_rows_step){.part = part->data,
                                   .whole = whole->data,
                                   .indices = operand_indices(&task->operands[INDICES]),
                                   .part_rows = part->meta->shape[0],
                                   .whole_rows = whole->meta->shape[0],
                                   .cols = cols,
                                   .by_rows = by_rows,
                                   .spans_rows = by_rows || part->meta->shape[0] <= FEW_ROWS,
                                   .size = spx_dtype_size(task->dtype)};
}

static spx_status check_rows(struct context *context, const struct task *task, const spx_meta *whole,
                             bool *is_rising)
{
    return check_indices(context, task, INDICES, whole->shape[0], whole->ndim > 1 ? "rows" : "elements",
                         is_rising);
}

static spx_status run_move(struct context *context, const struct move_rows_step *move)
{
    const int64_t teams = move->spans_rows ? move->part_rows * pieces_of(move->cols, SPAN)
                                           : move->cols * pieces_of(move->part_rows, SPAN);

    return run_step(context, STEP_move_rows, SPX_F64, move, team_items(context, teams));
}

static spx_status run_gather(struct context *context, struct task *task)
{
    const struct move_rows_step move = rows_to_move(task, &task->operands[0], &task->operands[1]);
    bool is_rising;

    SPX_TRY(check_rows(context, task, task->operands[1].meta, &is_rising));
    return move.cols == 1
               ? gather_elements(context, move.part, move.whole, move.indices, move.part_rows, move.size)
               : run_move(context, &move);
}

/* Only the winners' places are cleared, so a few indices into a long array cost little. */
static spx_status choose_winners(struct context *context, struct move_rows_step *move)
{
    int64_t *winners;

    SPX_TRY(SCRATCH(context, winners, move->whole_rows));
    SPX_TRY(RUN_STEP(context, scatter_by_map, move->part_rows, .out = winners, .map = move->indices,
                     .size = sizeof *winners));
    move->winners = winners;
    return RUN_STEP(context, find_winners, move->part_rows, .winners = winners, .indices = move->indices);
}

static spx_status run_scatter(struct context *context, struct task *task)
{
    const struct primitives *primitives = context->backend->primitives;
    struct move_rows_step move = rows_to_move(task, &task->operands[1], &task->operands[0]);
    bool is_rising;

    move.scatters = true;
    SPX_TRY(check_rows(context, task, task->operands[0].meta, &is_rising));
    if (primitives->scatter) {
        primitives->scatter(&move);
        return SPX_OK;
    }
    if (!is_rising)
        SPX_TRY(choose_winners(context, &move));
    return run_move(context, &move);
}

const struct kernel gather_kernel = {.run = run_gather};
const struct kernel scatter_kernel = {.run = run_scatter};
