/* C = alpha A B + beta C, each element summed in the order of its row. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/products.h"

/* The columns whose sums stay in registers while a row of A goes by. */
enum { PANEL = 128 / sizeof(wide) };

/* One row of one product. */
struct row {
    const struct spmm *spmm;
    const int32_t *columns;
    const value *a, *b;
    value *c;
    int64_t length;
    wide alpha, beta;
};

/* Does columns j to j + n. It is inlined for each constant n. */
static inline void multiply_panel(const struct row *row, int64_t j, int n)
{
    const struct spmm *spmm = row->spmm;
    const value *b = row->b + j * spmm->b.col_stride;
    const int64_t b_stride = spmm->b.row_stride, c_stride = spmm->c.col_stride;
    value *c = row->c + j * c_stride;
    wide sums[PANEL];

    for (int k = 0; k < n; k++)
        sums[k] = 0;
    for (int64_t p = 0; p < row->length; p++) {
        const wide a = conjugate_if(spmm->conjugates_left, widen(row->a[p]));
        const value *x = b + row->columns[p] * b_stride;

#pragma omp simd
        for (int k = 0; k < n; k++)
            sums[k] = multiply_add(a, widen(x[k]), sums[k]);
    }
    for (int k = 0; k < n; k++)
        c[k * c_stride] =
            blend(row->alpha, conjugate_if(spmm->conjugates_sum, sums[k]), row->beta, &c[k * c_stride]);
}

static inline int64_t multiply_panels(const struct row *row, int64_t j, int n)
{
    for (; n <= PANEL && row->spmm->width - j >= n; j += n)
        multiply_panel(row, j, n);
    return j;
}

static inline void multiply_row(const struct row *row)
{
    int64_t j = 0;

    if (row->spmm->b.col_stride == 1) {
        j = multiply_panels(row, j, PANEL);
        j = multiply_panels(row, j, 8);
        j = multiply_panels(row, j, 4);
        j = multiply_panels(row, j, 3);
        j = multiply_panels(row, j, 2);
    }
    multiply_panels(row, j, 1);
}

VECTORISED static void multiply_rows(const struct product *product, int64_t batch, int64_t first, int64_t end)
{
    const struct spmm spmm = product->spmm;
    const int64_t *offsets = product->pattern->offsets;
    struct row row = {&spmm, .b = (const value *)spmm.b.data + batch * spmm.b.batch_stride,
                      .alpha = scalar_value(spmm.alpha), .beta = scalar_value(spmm.beta)};

    for (int64_t i = first; i < end; i++) {
        row.columns = product->pattern->columns + offsets[i];
        row.a = (const value *)spmm.values + batch * spmm.values_stride + offsets[i];
        row.c = (value *)spmm.c.data + batch * spmm.c.batch_stride + i * spmm.c.row_stride;
        row.length = offsets[i + 1] - offsets[i];
        if (spmm.width == 1)
            multiply_panel(&row, 0, 1);
        else
            multiply_row(&row);
    }
}

void TYPED(cpu_spmm)(const struct task *task)
{
    const struct product *product = task->plan;
    const struct pattern *pattern = product->pattern;
    const int64_t width = product->spmm.width, batch = product->spmm.batch;
    const int64_t chunks = wide_chunk_count(pattern, width);

    if (width == 0 || pattern->rows == 0)
        return;
#pragma omp parallel for collapse(2) schedule(dynamic) if (wide_chunk_count(pattern, width * batch) > 1)
    for (int64_t b = 0; b < batch; b++)
        for (int64_t chunk = 0; chunk < chunks; chunk++)
            multiply_rows(product, b, row_chunk_start(pattern, chunk, chunks),
                          row_chunk_start(pattern, chunk + 1, chunks));
}
