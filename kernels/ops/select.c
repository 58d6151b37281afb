/* select: out[i, j] = A[rows[i], cols[j]]. pick: out[i] = A[rows[i], cols[i]]. On a lane. */
#include "kernels/ops/check.h"
#include "kernels/ops/kernels.h"
#include "kernels/ops/marks.h"
#include "kernels/ops/ranges.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

enum { ROWS = 2, COLS };

static spx_status take_rows(struct context *context, const struct matrix *a, const struct operand *rows,
                            struct matrix **out)
{
    struct ranged_pattern ranged;

    SPX_TRY(ranged_pattern_create(context, meta_cols(rows->meta), a->pattern->cols, &ranged));
    SPX_TRY(RUN_STEP(context, chosen_ranges, ranged.pattern->rows, .out = ranged.ranges,
                     .offsets = a->pattern->offsets, .rows = operand_indices(rows)));
    return ranged_matrix(context, &ranged, a, out);
}

/* Rising columns keep each row in order, so this only drops entries. */
static spx_status keep_columns(struct context *context, const struct matrix *a, const struct operand *cols,
                               struct matrix **out)
{
    struct marked_source source = marked_source_of(a);
    struct marks marks;
    int32_t *table;

    source.cols = meta_cols(cols->meta);
    SPX_TRY(SCRATCH(context, table, a->pattern->cols));
    SPX_TRY(context_zero(context, table, (size_t)a->pattern->cols * sizeof *table));
    SPX_TRY(RUN_STEP(context, number_columns, source.cols, .table = table, .chosen = operand_indices(cols)));
    SPX_TRY(marks_create(context, a->pattern->nnz, &marks));
    SPX_TRY(RUN_STEP(context, mark_numbered, team_items(context, marks.words), .marks = marks,
                     .columns = a->pattern->columns, .table = table));
    SPX_TRY(marks_rank(context, &marks));
    SPX_TRY(marked_matrix(context, &marks, source, out));
    return RUN_STEP(context, renumber_columns, marks.marked, .columns = (*out)->pattern->columns,
                    .table = table);
}

/* Columns in any other order are rows of the transpose, and give CSC with no sort of their own. */
static spx_status run_select(struct context *context, struct task *task)
{
    const struct operand *rows = &task->operands[ROWS], *cols = &task->operands[COLS];
    struct matrix *matrix = task->operands[1].matrix;
    bool rows_rise, cols_rise = true;

    if (rows->meta)
        SPX_TRY(check_indices(context, task, ROWS, matrix->pattern->rows, "rows", &rows_rise));
    if (cols->meta)
        SPX_TRY(check_indices(context, task, COLS, matrix->pattern->cols, "columns", &cols_rise));
    if (rows->meta)
        SPX_TRY(take_rows(context, matrix, rows, &matrix));
    if (!cols_rise) {
        SPX_TRY(matrix_oriented(context, matrix, true, false, &matrix));
        SPX_TRY(take_rows(context, matrix, cols, &matrix));
    } else if (cols->meta) {
        SPX_TRY(keep_columns(context, matrix, cols, &matrix));
    }
    task_set_matrix(task, 0, matrix);
    task->results[0].transposed = !cols_rise;
    return SPX_OK;
}

/* Searches the matrix as it is stored, so no transpose is made. */
static spx_status run_pick(struct context *context, struct task *task)
{
    const struct operand *out = &task->operands[0], *a = &task->operands[1];
    const bool transposed = a->contents->transposed;
    struct matrix *matrix;
    bool is_rising;

    SPX_TRY(check_indices(context, task, ROWS, meta_rows(a->meta), "rows", &is_rising));
    SPX_TRY(check_indices(context, task, COLS, meta_cols(a->meta), "columns", &is_rising));
    SPX_TRY(operand_matrix(context, a, transposed, false, &matrix));
    return RUN_STEP(context, pick_entries, meta_cols(out->meta), .out = out->data,
                    .in = pattern_csr(matrix->pattern),
                    .rows = operand_indices(&task->operands[transposed ? COLS : ROWS]),
                    .columns = operand_indices(&task->operands[transposed ? ROWS : COLS]),
                    .values = matrix->values, .size = spx_dtype_size(matrix->dtype));
}

const struct kernel select_kernel = {.run = run_select};
const struct kernel pick_kernel = {.run = run_pick};
