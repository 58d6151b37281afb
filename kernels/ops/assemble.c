/* assemble: a matrix from CSR, CSC or COO arrays, which are checked, and sorted and summed if need be.
 * CSC is taken as the CSR of the transpose. On a lane. */
#include "kernels/ops/assembly.h"
#include "kernels/ops/check.h"
#include "kernels/ops/kernels.h"
#include "kernels/ops/marks.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROW_INDEX = 1, COL_INDEX, VALUES };

/* Rows and columns are those of the matrix as it will be stored. */
struct upload {
    const struct task *task;
    bool has_offsets, transposed;
    int row_slot, column_slot;
    struct bounded rows; /* or the offsets */
    struct bounded columns;
    struct pattern *pattern;
};

static spx_status upload_init(struct context *context, const struct task *task, struct upload *out)
{
    const bool transposed = task->request->format == SPX_CSC, has_offsets = task->request->format != SPX_COO;
    const int64_t *shape = task->operands[0].meta->shape, rows = shape[transposed], cols = shape[!transposed];

    *out = (struct upload){.task = task,
                           .has_offsets = has_offsets,
                           .transposed = transposed,
                           .row_slot = transposed ? COL_INDEX : ROW_INDEX,
                           .column_slot = transposed ? ROW_INDEX : COL_INDEX};
    out->columns = task_bounded(task, out->column_slot, cols);
    out->rows = task_bounded(task, out->row_slot, has_offsets ? out->columns.count + 1 : rows);
    return pattern_create(context, rows, cols, &out->pattern);
}

static spx_status refuse_offset(struct context *context, const struct upload *upload, int64_t i)
{
    const struct bounded *offsets = &upload->rows;
    const char *name = request_slot_name(upload->task->request, upload->row_slot);
    int64_t offset, before;

    SPX_TRY(read_index(context, offsets->indices, i, &offset));
    SPX_TRY(read_index(context, offsets->indices, SPX_MAX_OF(i - 1, 0), &before));
    if (offset < before)
        return spx_fail(SPX_ERR_INDEX,
                        "%s[%" PRId64 "] is %" PRId64 " after %" PRId64 ", but offsets must not fall", name,
                        i, offset, before);
    return spx_fail(SPX_ERR_INDEX,
                    "%s[%" PRId64 "] is %" PRId64 ", but the offsets of %" PRId64
                    " entries must start at %" PRId64 " and end at %" PRId64,
                    name, i, offset, upload->columns.count, offsets->base,
                    offsets->base + upload->columns.count);
}

static spx_status refuse_findings(struct context *context, const struct upload *upload,
                                  const struct findings *found)
{
    if (upload->has_offsets && found->first_bad[0])
        return refuse_offset(context, upload, upload->rows.count + found->first_bad[0]);
    SPX_TRY(refuse_bad_index(context, upload->task, upload->row_slot, &upload->rows, "rows",
                             found->first_bad[0]));
    return refuse_bad_index(context, upload->task, upload->column_slot, &upload->columns,
                            upload->transposed ? "rows" : "columns", found->first_bad[1]);
}

/* Gives the pattern the uploaded columns if they have the right form, and else room to copy them to. */
static spx_status place_columns(struct context *context, const struct upload *upload, int32_t **copy)
{
    struct pattern *pattern = upload->pattern;

    if (upload->columns.indices.is_64 || upload->columns.base != 0) {
        SPX_TRY(pattern_allocate_columns(context, pattern, upload->columns.count));
        *copy = pattern->columns;
        return SPX_OK;
    }
    pattern->columns_buffer = buffer_ref(upload->task->operands[upload->column_slot].buffer);
    pattern->columns = pattern->columns_buffer->data;
    pattern->nnz = upload->columns.count;
    return SPX_OK;
}

static spx_status check_csr(struct context *context, const struct upload *upload, int32_t *columns,
                            struct findings *findings)
{
    uint8_t *starts_row;

    SPX_TRY(SCRATCH(context, starts_row, upload->columns.count));
    SPX_TRY(context_zero(context, starts_row, (size_t)upload->columns.count));
    SPX_TRY(RUN_STEP(context, check_offsets, upload->rows.count, .offsets = upload->rows,
                     .out = upload->pattern->offsets, .starts_row = starts_row, .findings = findings));
    return RUN_STEP(context, check_csr_entries, upload->columns.count, .columns = upload->columns,
                    .starts_row = starts_row, .out = columns, .findings = findings);
}

/* The same pass fills in the pattern as it will be if the entries are sorted, but for COO's offsets. */
static spx_status validate(struct context *context, const struct upload *upload, struct findings *found)
{
    struct findings *findings;
    int32_t *columns = NULL;

    SPX_TRY(findings_create(context, &findings));
    SPX_TRY(place_columns(context, upload, &columns));
    if (upload->has_offsets)
        SPX_TRY(check_csr(context, upload, columns, findings));
    else
        SPX_TRY(RUN_STEP(context, check_coo_entries, upload->columns.count, .rows = upload->rows,
                         .columns = upload->columns, .out = columns, .findings = findings));
    SPX_TRY(context_copy_host(context, found, findings, sizeof *found));
    return refuse_findings(context, upload, found);
}

/* Only once the device is done with the old ones. */
static spx_status replace_columns(struct context *context, struct pattern *pattern, int64_t nnz)
{
    buffer_unref(pattern->columns_buffer);
    pattern->columns_buffer = NULL;
    return pattern_allocate_columns(context, pattern, nnz);
}

static spx_status keep_order(struct context *context, struct assembly *assembly, struct indices *out)
{
    struct buffer *order;

    out->is_64 = needs_64_bits(assembly->count);
    SPX_TRY(context_buffer(context, (size_t)assembly->count * index_size(*out), &order));
    assembly->order = buffer_ref(order);
    out->data = order->data;
    return SPX_OK;
}

static spx_status offsets_of_indices(struct context *context, int64_t *offsets, const struct bounded *sorted)
{
    return offsets_of_keys(
        context, offsets, sorted->limit,
        (struct sorted_keys){.keys = sorted->indices, .count = sorted->count, .base = sorted->base});
}

/* COO in column order, as most files have it, needs only a transpose, whose keys are half as long. */
static spx_status transpose_upload(struct context *context, const struct upload *upload,
                                   struct assembly *assembly)
{
    struct pattern *pattern = upload->pattern, *by_column;
    struct indices order;

    SPX_TRY(replace_columns(context, pattern, assembly->count));
    SPX_TRY(keep_order(context, assembly, &order));
    SPX_TRY(pattern_create(context, pattern->cols, pattern->rows, &by_column));
    SPX_TRY(pattern_allocate_columns(context, by_column, pattern->nnz));
    SPX_TRY(offsets_of_indices(context, by_column->offsets, &upload->columns));
    SPX_TRY(RUN_STEP(context, shift_indices, pattern->nnz, .out = indices_32(by_column->columns),
                     .in = upload->rows.indices, .shift = -upload->rows.base));
    return transpose_entries(context, &(struct transposing){by_column, pattern, order});
}

static spx_status entry_rows(struct context *context, const struct upload *upload, struct bounded *out)
{
    int32_t *rows;

    *out = upload->rows;
    if (!upload->has_offsets)
        return SPX_OK;
    SPX_TRY(SCRATCH(context, rows, upload->columns.count));
    *out = (struct bounded){.indices = indices_32(rows)};
    return expand_offsets(context, rows, upload->pattern->offsets, upload->pattern->rows,
                          upload->columns.count);
}

/* Sorts by row and then column, in keys of just enough bits, and keeps the order. */
static spx_status sort_entries(struct context *context, const struct upload *upload,
                               struct assembly *assembly, struct sorted_keys *out)
{
    const int shift = bits_under(upload->pattern->cols);
    struct sort sort = {.count = assembly->count, .bits = bits_under(upload->pattern->rows) + shift};
    struct bounded rows;

    SPX_TRY(entry_rows(context, upload, &rows));
    SPX_TRY(scratch_indices(context, sort.count, INT64_C(1) << sort.bits, &sort.keys));
    SPX_TRY(scratch_indices(context, sort.count, INT64_C(1) << sort.bits, &sort.sorted_keys));
    SPX_TRY(keep_order(context, assembly, &sort.sorted_payloads));
    SPX_TRY(RUN_STEP(context, make_keys, sort.count, .keys = sort.keys, .rows = rows,
                     .columns = upload->columns, .shift = shift));
    *out = (struct sorted_keys){.keys = sort.sorted_keys, .count = sort.count, .shift = shift};
    return sort_pairs(context, sort);
}

/* Keeps where each run of duplicates starts, and makes `offsets` count runs. */
static spx_status keep_runs(struct context *context, const struct marks *distinct, struct pattern *pattern,
                            struct assembly *assembly)
{
    struct buffer *buffer;

    SPX_TRY(context_buffer(context, (size_t)(distinct->marked + 1) * sizeof(int64_t), &buffer));
    assembly->starts = buffer_ref(buffer);

    int64_t *starts = buffer->data;
    SPX_TRY(marked_positions(context, distinct, starts));
    SPX_TRY(RUN_STEP(context, shift_indices, 1, .out = indices_64(&starts[distinct->marked]),
                     .shift = distinct->count));
    return RUN_STEP(context, rank_offsets, pattern->rows + 1, .marks = *distinct, .out = pattern->offsets,
                    .offsets = pattern->offsets);
}

static spx_status sort_pattern(struct context *context, const struct upload *upload,
                               struct assembly *assembly)
{
    struct pattern *pattern = upload->pattern;
    struct sorted_keys sorted;
    struct marks distinct;

    SPX_TRY(sort_entries(context, upload, assembly, &sorted));
    if (!upload->has_offsets)
        SPX_TRY(offsets_of_keys(context, pattern->offsets, pattern->rows, sorted));
    SPX_TRY(marks_create(context, sorted.count, &distinct));
    SPX_TRY(RUN_STEP(context, mark_distinct, team_items(context, distinct.words), .marks = distinct,
                     .keys = sorted.keys));
    SPX_TRY(marks_rank(context, &distinct));
    if (distinct.marked < distinct.count)
        SPX_TRY(keep_runs(context, &distinct, pattern, assembly));
    SPX_TRY(replace_columns(context, pattern, distinct.marked));
    return RUN_STEP(context, key_columns, pattern->nnz, .out = pattern->columns, .keys = sorted.keys,
                    .starts = indices_64(assembly->starts ? assembly->starts->data : NULL),
                    .shift = sorted.shift);
}

static spx_status build_pattern(struct context *context, const struct upload *upload,
                                struct assembly *assembly)
{
    struct findings found;

    SPX_TRY(validate(context, upload, &found));
    if (!found.unsorted)
        return upload->has_offsets ? SPX_OK
                                   : offsets_of_indices(context, upload->pattern->offsets, &upload->rows);
    if (!upload->has_offsets && !found.unsorted_by_column && upload->pattern->cols <= assembly->count)
        return transpose_upload(context, upload, assembly);
    return sort_pattern(context, upload, assembly);
}

static spx_status run_assemble(struct context *context, struct task *task)
{
    struct assembly *assembly = malloc(sizeof *assembly);
    struct upload upload;
    struct matrix *matrix;

    if (!assembly)
        return fail_host_memory();
    *assembly = (struct assembly){.refs = {1}, .count = meta_cols(task->operands[VALUES].meta)};
    task->results[0].assembly = assembly;
    SPX_TRY(upload_init(context, task, &upload));
    SPX_TRY(build_pattern(context, &upload, assembly));
    SPX_TRY(assembled_matrix(context, upload.pattern, assembly, &task->operands[VALUES], &matrix));
    task_set_matrix(task, 0, matrix);
    task->results[0].transposed = upload.transposed;
    return SPX_OK;
}

const struct kernel assemble_kernel = {.run = run_assemble};
