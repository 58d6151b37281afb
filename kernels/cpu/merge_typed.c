/* C = A op B for two patterns. The first pass merges each row's columns and records its steps, a byte each.
 * The second only follows them, in one loop over many rows. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/primitives.h"

enum { TAKES_A = 1, TAKES_B = 2, TAKES_BOTH = TAKES_A | TAKES_B };

struct merge {
    enum op op;
    const struct matrix *a, *b;
    uint8_t *steps; /* those of a chunk of rows start at the sum of its two offsets */
    struct pattern *pattern;
    value *values;
};

/* Returns the end of the steps. */
static uint8_t *trace_row(const struct pattern *a, const struct pattern *b, int64_t row, uint8_t *step)
{
    const int32_t *x = &a->columns[a->offsets[row]], *x_end = &a->columns[a->offsets[row + 1]];
    const int32_t *y = &b->columns[b->offsets[row]], *y_end = &b->columns[b->offsets[row + 1]];

    while (x < x_end && y < y_end) {
        const int32_t a_column = *x, b_column = *y;

        x += a_column <= b_column;
        y += b_column <= a_column;
        *step++ = a_column == b_column ? TAKES_BOTH : a_column < b_column ? TAKES_A : TAKES_B;
    }
    for (; x < x_end; x++)
        *step++ = TAKES_A;
    for (; y < y_end; y++)
        *step++ = TAKES_B;
    return step;
}

static void trace_chunk(const struct merge *merge, int64_t first, int64_t end)
{
    const struct pattern a = *merge->a->pattern, b = *merge->b->pattern;
    const bool is_union = merge_is_union(merge->op);
    int64_t *counts = merge->pattern->offsets;
    uint8_t *step = &merge->steps[a.offsets[first] + b.offsets[first]];

    for (int64_t i = first; i < end; i++) {
        const int64_t entries = a.offsets[i + 1] - a.offsets[i] + b.offsets[i + 1] - b.offsets[i];
        const int64_t steps = trace_row(&a, &b, i, step) - step;

        counts[i] = is_union ? steps : entries - steps;
        step += steps;
    }
}

/* An operand's entries, at [1], beside one entry of zeros, at [0]. Choosing between them by a look-up keeps
 * the compiler from making a branch that nothing predicts. */
struct side {
    const int32_t *columns[2];
    const value *values[2];
};

static struct side side_of(const struct matrix *matrix)
{
    static const int32_t no_column;
    static const value zero;

    return (struct side){{&no_column, matrix->pattern->columns}, {&zero, matrix->values}};
}

/* In an intersection, what a step without a pair writes is overwritten by the next. */
static inline __attribute__((always_inline)) void follow_steps(const struct merge *merge, enum op op,
                                                               int64_t first, int64_t end)
{
    const struct side a = side_of(merge->a), b = side_of(merge->b);
    const struct pattern c = *merge->pattern;
    value *c_values = merge->values;
    int64_t p = merge->a->pattern->offsets[first], q = merge->b->pattern->offsets[first];
    const uint8_t *steps = &merge->steps[p + q];

    for (int64_t n = c.offsets[first], n_end = c.offsets[end]; n < n_end; steps++) {
        const int64_t step = *steps, reads = merge_is_union(op) ? step : TAKES_BOTH;
        const int64_t in_a = reads & TAKES_A, in_b = reads >> 1, x = p * in_a, y = q * in_b;

        c.columns[n] = a.columns[in_a][x] | b.columns[in_b][y];
        if (sizeof(value) > 2 || merge_is_union(op) ||
            step == TAKES_BOTH) /* converting costs more than a branch */
            c_values[n] =
                narrow_one(apply_operator(op, widen_one(a.values[in_a][x]), widen_one(b.values[in_b][y])));
        p += step & TAKES_A;
        q += step >> 1;
        n += merge_is_union(op) || step == TAKES_BOTH;
    }
}

/* The compiler makes a loop of its own for each operator. */
static void follow_chunk(const struct merge *merge, int64_t first, int64_t end)
{
    if (merge->op == OP_ADD)
        follow_steps(merge, OP_ADD, first, end);
    else if (merge->op == OP_SUB)
        follow_steps(merge, OP_SUB, first, end);
    else if (merge->op == OP_MUL)
        follow_steps(merge, OP_MUL, first, end);
    else
        follow_steps(merge, OP_DIV, first, end);
}

static spx_status each_chunk(struct context *context, const struct merge *merge,
                             void (*work)(const struct merge *, int64_t, int64_t))
{
    const struct pattern *a = merge->a->pattern, *b = merge->b->pattern, *larger = a->nnz > b->nnz ? a : b;
    const int64_t chunks = row_chunk_count(larger);

#pragma omp parallel for schedule(guided) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        if (context_check(context) == SPX_OK)
            work(merge, row_chunk_start(larger, chunk, chunks), row_chunk_start(larger, chunk + 1, chunks));
    return context_check(context);
}

spx_status TYPED(cpu_merge)(struct context *context, enum op op, const struct matrix *a,
                            const struct matrix *b, struct matrix **out)
{
    struct merge merge = {op, a, b};
    int64_t nnz;

    SPX_TRY(SCRATCH(context, merge.steps, a->pattern->nnz + b->pattern->nnz));
    SPX_TRY(pattern_create(context, a->pattern->rows, a->pattern->cols, &merge.pattern));
    SPX_TRY(each_chunk(context, &merge, trace_chunk));
    SPX_TRY(counts_to_offsets(context, merge.pattern->offsets, merge.pattern->rows, &nnz));
    SPX_TRY(pattern_allocate_columns(context, merge.pattern, nnz));
    SPX_TRY(matrix_create(context, merge.pattern, a->dtype, NULL, out));
    merge.values = (*out)->values;
    return each_chunk(context, &merge, follow_chunk);
}
