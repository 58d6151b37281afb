/* y = alpha A x + beta y, each row summed in order. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"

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

        for (int64_t i = row_chunk_start(pattern, chunk, chunks); i < end; i++) {
            wide sum = 0;

            for (int64_t p = offsets[i]; p < offsets[i + 1]; p++)
                sum = multiply_add(widen_one(a[p]), widen_one(x[columns[p]]), sum);
            y[i] = blend(alpha, sum, beta, &y[i]);
        }
    }
}
