/* C = A op B for two patterns: each row is merged once to count, and once to fill in.
 * Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/primitives.h"

#define SPECIALISED static inline __attribute__((always_inline))

struct merge {
    const struct matrix *a, *b;
    struct pattern *pattern;
    value *values; /* NULL while counting */
};

/* Takes the next entry of either row or both, without a branch that depends on the columns. */
SPECIALISED void merge_rows(const struct merge *merge, enum op op, bool fills, int64_t first, int64_t end)
{
    static const value zero;
    const struct pattern a = *merge->a->pattern, b = *merge->b->pattern, c = *merge->pattern;
    const value *a_values = merge->a->values, *b_values = merge->b->values;
    value *c_values = merge->values;

    for (int64_t i = first; i < end; i++) {
        const int64_t a_end = a.offsets[i + 1], b_end = b.offsets[i + 1];
        int64_t p = a.offsets[i], q = b.offsets[i], n = fills ? c.offsets[i] : 0;

        while (merge_is_union(op) ? p < a_end || q < b_end : p < a_end && q < b_end) {
            const int32_t a_column = p < a_end ? a.columns[p] : NO_COLUMN,
                          b_column = q < b_end ? b.columns[q] : NO_COLUMN;
            const bool takes_a = a_column <= b_column, takes_b = b_column <= a_column;
            const bool gives = merge_is_union(op) || a_column == b_column;

            if (fills && gives) {
                const value *x[] = {&zero, a_values + p}, *y[] = {&zero, b_values + q};

                c.columns[n] = SPX_MIN_OF(a_column, b_column);
                c_values[n] = narrow(apply_operator(op, widen(*x[takes_a]), widen(*y[takes_b])));
            }
            p += takes_a;
            q += takes_b;
            n += gives;
        }
        if (!fills)
            c.offsets[i] = n;
    }
}

/* The compiler makes a loop of its own for each case. */
static void merge_chunk(const struct merge *merge, enum op op, int64_t first, int64_t end)
{
    if (!merge->values && merge_is_union(op))
        merge_rows(merge, OP_ADD, false, first, end);
    else if (!merge->values)
        merge_rows(merge, OP_MUL, false, first, end);
    else if (op == OP_ADD)
        merge_rows(merge, OP_ADD, true, first, end);
    else if (op == OP_SUB)
        merge_rows(merge, OP_SUB, true, first, end);
    else if (op == OP_MUL)
        merge_rows(merge, OP_MUL, true, first, end);
    else
        merge_rows(merge, OP_DIV, true, first, end);
}

static spx_status merge_pass(struct context *context, const struct merge *merge, enum op op)
{
    const struct pattern *a = merge->a->pattern, *b = merge->b->pattern, *larger = a->nnz > b->nnz ? a : b;
    const int64_t chunks = row_chunk_count(larger);

#pragma omp parallel for schedule(dynamic) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        if (context_check(context) == SPX_OK)
            merge_chunk(merge, op, row_chunk_start(larger, chunk, chunks),
                        row_chunk_start(larger, chunk + 1, chunks));
    return context_check(context);
}

spx_status TYPED(cpu_merge)(struct context *context, enum op op, const struct matrix *a,
                            const struct matrix *b, struct matrix **out)
{
    struct merge merge = {a, b};
    int64_t nnz;

    SPX_TRY(pattern_create(context, a->pattern->rows, a->pattern->cols, &merge.pattern));
    SPX_TRY(merge_pass(context, &merge, op));
    SPX_TRY(counts_to_offsets(context, merge.pattern->offsets, merge.pattern->rows, &nnz));
    SPX_TRY(pattern_allocate_columns(context, merge.pattern, nnz));
    SPX_TRY(matrix_create(context, merge.pattern, a->dtype, NULL, out));
    merge.values = (*out)->values;
    return merge_pass(context, &merge, op);
}
