/* y = alpha A x + beta y, each row summed in order. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"

/* Widening f16 is slow one value at a time, so products are worked out ahead of their sums, in vectors. */
#ifdef TYPE_f16
enum { WORKS_AHEAD = true };
#else
enum { WORKS_AHEAD = false };
#endif
enum { TERMS_AHEAD = 512 };

VECTORISED static void multiply_ahead(wide *restrict terms, const value *a, const int32_t *columns,
                                      const value *x, int64_t count)
{
    value gathered[TERMS_AHEAD];

    for (int64_t k = 0; k < count; k++)
        gathered[k] = x[columns[k]];
    for (int64_t k = 0; k < count; k++)
        terms[k] = multiply(widen(a[k]), widen(gathered[k]));
}

void TYPED(cpu_spmv)(const struct task *task)
{
    const struct pattern *pattern = task->operands[1].matrix->pattern;
    const int64_t *offsets = pattern->offsets, chunks = row_chunk_count(pattern);
    const int32_t *columns = pattern->columns;
    const value *a = task->operands[1].matrix->values, *x = task->operands[2].data;
    const wide alpha = scalar_value(task_scalar(task, SLOT_ALPHA)),
               beta = scalar_value(task_scalar(task, SLOT_BETA));
    value *y = task->operands[0].data;

#pragma omp parallel for schedule(dynamic) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t end = row_chunk_start(pattern, chunk + 1, chunks);
        int64_t first = -TERMS_AHEAD; /* the position of terms[0] */
        wide terms[TERMS_AHEAD];

        for (int64_t i = row_chunk_start(pattern, chunk, chunks); i < end; i++) {
            wide sum = 0;

            for (int64_t p = offsets[i]; p < offsets[i + 1]; p++) {
                if (WORKS_AHEAD && p - first >= TERMS_AHEAD) {
                    first = p;
                    multiply_ahead(terms, a + p, columns + p, x, SPX_MIN_OF(offsets[end] - p, TERMS_AHEAD));
                }
                sum = WORKS_AHEAD ? terms[p - first] + sum
                                  : multiply_add(widen(a[p]), widen(x[columns[p]]), sum);
            }
            y[i] = blend(alpha, sum, beta, &y[i]);
        }
    }
}
