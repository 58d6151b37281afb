/* select: out[i, j] = A[rows[i], cols[j]]. pick: out[i] = A[rows[i], cols[i]].
 * slice: select, by ranges. On a lane. */
#include "kernels/ops/check.h"
#include "kernels/ops/kernels.h"
#include "kernels/ops/marks.h"
#include "kernels/ops/ranges.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

enum { ROWS = 2, COLS };

struct choice {
    struct indices indices;
    int64_t count;
};

static struct choice choice_in(const struct operand *operand)
{
    return (struct choice){operand_indices(operand), meta_cols(operand->meta)};
}

static spx_status take_rows(struct context *context, const struct matrix *a, struct choice rows,
                            struct matrix **out)
{
    struct ranged_pattern ranged;

    SPX_TRY(ranged_pattern_create(context, rows.count, a->pattern->cols, &ranged));
    SPX_TRY(RUN_STEP(context, chosen_ranges, ranged.pattern->rows, .out = ranged.ranges,
                     .offsets = a->pattern->offsets, .rows = rows.indices));
    return ranged_matrix(context, &ranged, a, out);
}

/* Rising columns keep each row in order, so this only drops entries. */
static spx_status keep_columns(struct context *context, const struct matrix *a, struct choice cols,
                               struct matrix **out)
{
    struct marked_source source = marked_source_of(a);
    struct marks marks;
    int32_t *table;

    source.cols = cols.count;
    SPX_TRY(SCRATCH(context, table, a->pattern->cols));
    SPX_TRY(context_zero(context, table, (size_t)a->pattern->cols * sizeof *table));
    SPX_TRY(RUN_STEP(context, number_columns, source.cols, .table = table, .chosen = cols.indices));
    SPX_TRY(marks_create(context, a->pattern->nnz, &marks));
    SPX_TRY(RUN_STEP(context, mark_numbered, team_items(context, marks.words), .marks = marks,
                     .columns = a->pattern->columns, .table = table));
    SPX_TRY(marks_rank(context, &marks));
    SPX_TRY(marked_matrix(context, &marks, source, out));
    return RUN_STEP(context, renumber_columns, marks.marked, .columns = (*out)->pattern->columns,
                    .table = table);
}

/* Columns in any other order are rows of the transpose, and give CSC with no sort of their own. */
static spx_status take_columns(struct context *context, struct matrix *a, struct choice cols, bool are_rising,
                               struct matrix **out)
{
    if (are_rising)
        return keep_columns(context, a, cols, out);
    SPX_TRY(matrix_oriented(context, a, true, false, &a));
    return take_rows(context, a, cols, out);
}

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
        SPX_TRY(take_rows(context, matrix, choice_in(rows), &matrix));
    if (cols->meta)
        SPX_TRY(take_columns(context, matrix, choice_in(cols), cols_rise, &matrix));
    task_set_matrix(task, 0, matrix);
    task->results[0].transposed = !cols_rise;
    return SPX_OK;
}

static spx_range range_of(const struct request *request, int axis)
{
    const int64_t count = request->meta.shape[axis];

    return (spx_range){count ? request->start[axis] : 0, count, count > 1 ? request->step[axis] : 1};
}

/* Whole rows that follow each other are one run of entries. */
static spx_status copy_band(struct context *context, const struct matrix *a, spx_range rows,
                            struct matrix **out)
{
    const struct indices offsets = indices_64(a->pattern->offsets + rows.start);
    const size_t size = spx_dtype_size(a->dtype);
    struct pattern *pattern;
    int64_t first = 0, end = a->pattern->nnz;

    if (rows.start > 0)
        SPX_TRY(read_index(context, offsets, 0, &first));
    if (rows.start + rows.count < a->pattern->rows)
        SPX_TRY(read_index(context, offsets, rows.count, &end));
    SPX_TRY(pattern_create(context, rows.count, a->pattern->cols, &pattern));
    SPX_TRY(pattern_allocate_columns(context, pattern, end - first));
    SPX_TRY(matrix_create(context, pattern, a->dtype, NULL, out));
    SPX_TRY(RUN_STEP(context, shift_indices, rows.count + 1, .out = indices_64(pattern->offsets),
                     .in = offsets, .shift = -first));
    if (first == end)
        return SPX_OK;
    SPX_TRY(context_copy(context, pattern->columns, a->pattern->columns + first,
                         (size_t)pattern->nnz * sizeof *pattern->columns));
    return context_copy(context, (*out)->values, (const char *)a->values + (size_t)first * size,
                        (size_t)pattern->nnz * size);
}

/* For columns that follow each other. */
static spx_status take_block(struct context *context, const struct matrix *a, spx_range rows, spx_range cols,
                             struct matrix **out)
{
    struct ranged_pattern ranged;

    if (rows.step == 1 && cols.count == a->pattern->cols)
        return copy_band(context, a, rows, out);
    SPX_TRY(ranged_pattern_create(context, rows.count, cols.count, &ranged));
    SPX_TRY(RUN_STEP(context, sliced_ranges, rows.count, ranged.ranges, pattern_csr(a->pattern), rows.start,
                     rows.step, cols.start, cols.start + cols.count));
    SPX_TRY(ranged_matrix(context, &ranged, a, out));

    const struct indices columns = indices_32(ranged.pattern->columns);
    return RUN_STEP(context, shift_indices, cols.start ? ranged.pattern->nnz : 0, columns, columns,
                    -cols.start);
}

/* Cuts the matrix as it is stored, so no transpose is made. */
static spx_status run_slice(struct context *context, struct task *task)
{
    const bool transposed = task->operands[1].contents->transposed;
    const spx_range rows = range_of(task->request, transposed), cols = range_of(task->request, !transposed);
    struct matrix *matrix;
    int32_t *chosen;

    SPX_TRY(operand_matrix(context, &task->operands[1], transposed, false, &matrix));
    SPX_TRY(take_block(context, matrix, rows,
                       cols.step == 1 ? cols : (spx_range){0, matrix->pattern->cols, 1}, &matrix));
    if (cols.step != 1) {
        SPX_TRY(SCRATCH(context, chosen, cols.count));
        SPX_TRY(RUN_STEP(context, space_indices, cols.count, indices_32(chosen), cols.start, cols.step));
        SPX_TRY(take_columns(context, matrix, (struct choice){indices_32(chosen), cols.count}, cols.step > 0,
                             &matrix));
    }
    task_set_matrix(task, 0, matrix);
    task->results[0].transposed = transposed != (cols.step < 0);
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
const struct kernel sparse_slice_kernel = {.run = run_slice};
const struct kernel pick_kernel = {.run = run_pick};
