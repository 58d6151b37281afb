/* Scanning, expanding offsets, transposing and scattering on the CPU. */
#include "kernels/cpu/primitives.h"
#include "kernels/cpu/spgemm.h"
#include "kernels/cpu/typed.h"
#include "kernels/steps/dense.h"

#include <string.h>

enum { MAX_SCAN_PARTS = 64 };
/* A transpose that outgrows the cache fetches the places that it will write, so many entries ahead. */
enum { CACHED_ENTRIES = 1 << 19, AHEAD = 16 };

static int64_t sum_range(const int64_t *items, int64_t first, int64_t end)
{
    int64_t sum = 0;

    for (int64_t i = first; i < end; i++)
        sum += items[i];
    return sum;
}

/* Gives the sum after the last. */
static int64_t scan_range(int64_t *items, int64_t first, int64_t end, int64_t sum)
{
    for (int64_t i = first; i < end; i++) {
        const int64_t item = items[i];

        items[i] = sum;
        sum += item;
    }
    return sum;
}

static spx_status scan(struct context *context, int64_t *items, int64_t count, int64_t *total)
{
    const int64_t parts = SPX_MIN_OF(part_count(count, 4 * (int64_t)PARALLEL_ITEMS), MAX_SCAN_PARTS);
    int64_t sums[MAX_SCAN_PARTS] = {0};

    (void)context;
#pragma omp parallel for schedule(dynamic) if (parts > 2)
    for (int64_t part = 0; part < parts - 1; part++)
        sums[part] = sum_range(items, count * part / parts, count * (part + 1) / parts);
    scan_range(sums, 0, parts, 0);
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        sums[part] = scan_range(items, count * part / parts, count * (part + 1) / parts, sums[part]);
    items[count] = sums[parts - 1];
    if (total)
        *total = items[count];
    return SPX_OK;
}

static spx_status expand(struct context *context, int32_t *out, const int64_t *offsets, int64_t rows,
                         int64_t count)
{
    const int64_t parts = part_count(count, PARALLEL_ITEMS);

    (void)context;
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++) {
        const int64_t end = count * (part + 1) / parts;

        for (int64_t p = count * part / parts, i = row_holding(offsets, 0, rows - 1, p); p < end; i++)
            for (const int64_t row_end = SPX_MIN_OF(offsets[i + 1], end); p < row_end; p++)
                out[p] = (int32_t)i;
    }
    return SPX_OK;
}

static void count_columns(const struct pattern *pattern, int64_t first, int64_t end, int64_t *counts)
{
    const int32_t *columns = pattern->columns;

    memset(counts, 0, (size_t)pattern->cols * sizeof *counts);
    for (int64_t p = first; p < end; p++)
        counts[columns[p]]++;
}

static void place_entries(const struct pattern *pattern, int64_t first, int64_t end, int64_t *cursors,
                          int32_t *rows, struct indices order)
{
    const int64_t *offsets = pattern->offsets;
    const int32_t *columns = pattern->columns;
    const int64_t fetches_end = pattern->nnz > CACHED_ENTRIES ? end - 2 * (int64_t)AHEAD : 0;

    for (int64_t p = first, i = row_holding(offsets, 0, pattern->rows - 1, p); p < end; i++)
        for (const int64_t row_end = SPX_MIN_OF(offsets[i + 1], end); p < row_end; p++) {
            const int64_t place = cursors[columns[p]]++;

            if (p < fetches_end) {
                const int64_t later = cursors[columns[p + AHEAD]];

                __builtin_prefetch(&cursors[columns[p + 2 * (int64_t)AHEAD]]);
                __builtin_prefetch(&rows[later], 1);
                __builtin_prefetch((char *)order.data + later * index_size(order), 1);
            }
            rows[place] = (int32_t)i;
            set_index(order, place, p);
        }
}

/* A counting sort. Each part counts every column, so there are no more parts than entries to a column. */
static spx_status transpose(struct context *context, const struct transposing *job)
{
    const struct pattern *pattern = job->in, *out = job->out;
    const int64_t nnz = pattern->nnz, cols = pattern->cols, parts = part_count(nnz, cols + PARALLEL_ITEMS);
    int64_t *cursors;

    SPX_TRY(SCRATCH(context, cursors, parts * cols));
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        count_columns(pattern, nnz * part / parts, nnz * (part + 1) / parts, &cursors[part * cols]);
    counts_to_cursors(cursors, parts, cols, out->offsets);
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        place_entries(pattern, nnz * part / parts, nnz * (part + 1) / parts, &cursors[part * cols],
                      out->columns, job->order);
    return job->size ? gather_elements(context, job->moved, job->values, job->order, nnz, job->size) : SPX_OK;
}

static void scatter_rows(struct move_rows_step move, const int64_t *rows, int64_t count)
{
    if (move.by_rows) {
        for (int64_t n = 0; n < count; n++)
            team_copy(0, move.whole, index_at(move.indices, rows[n]) * move.cols, move.part,
                      rows[n] * move.cols, move.cols, move.size);
        return;
    }
    for (int64_t j = 0; j < move.cols; j++)
        for (int64_t n = 0; n < count; n++)
            move_element(move.whole, j * move.whole_rows + index_at(move.indices, rows[n]), move.part,
                         j * move.part_rows + rows[n], move.size);
}

/* Writes only to rows `low` to `high`. Picking out their indices a span at a time needs no branch. */
static void scatter_within(struct move_rows_step move, int64_t low, int64_t high)
{
    for (int64_t first = 0; first < move.part_rows; first += SPAN) {
        int64_t own[SPAN], count = 0;

        for (int64_t i = first, end = SPX_MIN_OF(first + SPAN, move.part_rows); i < end; i++) {
            own[count] = i;
            count += (uint64_t)(index_at(move.indices, i) - low) < (uint64_t)(high - low);
        }
        scatter_rows(move, own, count);
    }
}

static void scatter(const struct move_rows_step *move)
{
    const int64_t parts = part_count(move->part_rows * move->cols, PARALLEL_ITEMS);

#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        scatter_within(*move, move->whole_rows * part / parts, move->whole_rows * (part + 1) / parts);
}

static spx_status merge(struct context *context, enum op op, const struct matrix *a, const struct matrix *b,
                        struct matrix **out)
{
    static merge_fn *const typed[] = TYPED_TABLE(cpu_merge);

    return typed[a->dtype](context, op, a, b, out);
}

const struct primitives cpu_primitives = {
    .team = TEAM,
    .offsets = scan,
    .sort = cpu_sort,
    .expand = expand,
    .top_positions = cpu_top_positions,
    .most_ranked = MOST_RANKED,
    .transpose = transpose,
    .scatter = scatter,
    .merge = merge,
    .spgemm = cpu_spgemm,
};
