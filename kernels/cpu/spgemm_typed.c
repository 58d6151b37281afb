/* One row of C = alpha A B: its values, and its columns unless they are given.
 * Compiled once for each value type. */
#include "kernels/cpu/spgemm.h"
#include "kernels/cpu/value.h"

/* Returns how many columns the row reaches. */
static int64_t accumulate(const struct worker *worker, int64_t row)
{
    const struct pattern a = *worker->spgemm->a->pattern, b = *worker->spgemm->b->pattern;
    const value *a_values = worker->spgemm->a->values, *b_values = worker->spgemm->b->values;
    const int32_t stamp = (int32_t)row + 1;
    int32_t *stamps = worker->stamps, *reached = worker->reached;
    wide *sums = worker->sums;
    int64_t count = 0;

    for (int64_t p = a.offsets[row]; p < a.offsets[row + 1]; p++) {
        const wide factor = widen_one(a_values[p]);

        for (int64_t q = b.offsets[a.columns[p]], end = b.offsets[a.columns[p] + 1]; q < end; q++) {
            const int32_t column = b.columns[q];

            sums[column] = multiply_add(factor, widen_one(b_values[q]), sums[column]);
            if (stamps[column] != stamp) {
                stamps[column] = stamp;
                reached[count++] = column;
            }
        }
    }
    return count;
}

static void fill_by_window(const struct worker *worker, int64_t row, wide alpha)
{
    const struct pattern *c = worker->c;
    const int64_t count = accumulate(worker, row);
    value *values = worker->c_values;
    wide *sums = worker->sums;

    if (!worker->spgemm->structure)
        sort_reached(worker, count, &c->columns[c->offsets[row]]);
    for (int64_t p = c->offsets[row]; p < c->offsets[row + 1]; p++)
        values[p] =
            narrow_one(worker->stamps[c->columns[p]] == row + 1 ? scaled(alpha, sums[c->columns[p]]) : 0);
    for (int64_t n = 0; n < count; n++)
        sums[worker->reached[n]] = 0;
}

/* alpha times the sum of the terms in a column, or 0 if it has none. Earlier terms are dropped. */
static wide pop_column(struct worker *worker, int32_t column, wide alpha)
{
    const value *a_values = worker->spgemm->a->values, *b_values = worker->spgemm->b->values;
    wide sum = 0;

    while (heap_column(worker) < column)
        heap_pop(worker);
    if (heap_column(worker) > column)
        return 0;
    while (heap_column(worker) == column) {
        const struct term term = heap_pop(worker);

        sum = multiply_add(widen_one(a_values[worker->row_start + term.a]), widen_one(b_values[term.b]), sum);
    }
    return scaled(alpha, sum);
}

static void fill_by_heap(struct worker *worker, int64_t row, wide alpha)
{
    const struct pattern *c = worker->c;
    value *values = worker->c_values;

    heap_open(worker, row);
    for (int64_t p = c->offsets[row]; p < c->offsets[row + 1]; p++) {
        if (!worker->spgemm->structure)
            c->columns[p] = heap_column(worker);
        values[p] = narrow_one(pop_column(worker, c->columns[p], alpha));
    }
}

void TYPED(cpu_spgemm_row)(struct worker *worker, int64_t row)
{
    const wide alpha = scalar_value(worker->spgemm->alpha);

    if (worker->c->offsets[row] == worker->c->offsets[row + 1])
        return;
    if (worker->heap)
        fill_by_heap(worker, row, alpha);
    else
        fill_by_window(worker, row, alpha);
}
