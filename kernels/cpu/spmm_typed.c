/* C = alpha A B + beta C, each element summed in the order of its row. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/products.h"

/* C is made a tile at a time, so that it is written in whole cache lines in either order. A tile's row of
 * sums stays in registers while a row of A goes by. */
enum { TILE_ROWS = 32, TILE_COLS = 128 / sizeof(wide) };

/* Up to TILE_ROWS rows of one product. */
struct band {
    const struct spmm *spmm;
    const int64_t *offsets;
    const int32_t *columns;
    const value *a, *b;
    value *c;
    int64_t rows;
    wide alpha, beta;
};

static inline void sum_row(const struct band *band, int64_t i, const value *b, int n, wide *out)
{
    wide sums[TILE_COLS];

#pragma omp simd
    for (int k = 0; k < n; k++)
        sums[k] = 0;
    for (int64_t p = band->offsets[i]; p < band->offsets[i + 1]; p++) {
        const wide a = conjugate_if(band->spmm->conjugates_left, widen_one(band->a[p]));
        const value *x = b + band->columns[p] * band->spmm->b.row_stride;

#pragma omp simd
        for (int k = 0; k < n; k++)
            sums[k] = multiply_add(a, widen(x[k]), sums[k]);
    }
#pragma omp simd
    for (int k = 0; k < n; k++)
        out[k] = sums[k];
}

static inline void store_sum(const struct band *band, wide sum, value *c)
{
    *c = blend(band->alpha, conjugate_if(band->spmm->conjugates_sum, sum), band->beta, c);
}

/* The sums are lined up first, so that they can be rounded in vectors. */
static inline void store_column(const struct band *band, const wide *sums, value *c)
{
    wide column[TILE_ROWS];

    for (int64_t i = 0; i < band->rows; i++)
        column[i] = sums[i * TILE_COLS];
    for (int64_t i = 0; i < band->rows; i++)
        store_sum(band, column[i], &c[i]);
}

/* Does columns j to j + n. It is inlined for each constant n. */
static inline void multiply_tile(const struct band *band, int64_t j, int n)
{
    const int64_t down = band->spmm->c.row_stride, across = band->spmm->c.col_stride;
    value *c = band->c + j * across;
    wide sums[TILE_ROWS * TILE_COLS];

    for (int64_t i = 0; i < band->rows; i++) {
        sum_row(band, i, band->b + j * band->spmm->b.col_stride, n, &sums[i * TILE_COLS]);
        for (int k = 0; across == 1 && k < n; k++)
            store_sum(band, sums[i * TILE_COLS + k], &c[i * down + k]);
    }
    for (int k = 0; across != 1 && k < n; k++) /* then `down` is 1 */
        store_column(band, &sums[k], &c[k * across]);
}

static inline int64_t multiply_tiles(const struct band *band, int64_t j, int n)
{
    for (; n <= TILE_COLS && band->spmm->width - j >= n; j += n)
        multiply_tile(band, j, n);
    return j;
}

static inline void multiply_band(const struct band *band)
{
    int64_t j = 0;

    if (band->spmm->b.col_stride == 1) {
        j = multiply_tiles(band, j, TILE_COLS);
        j = multiply_tiles(band, j, 16);
        j = multiply_tiles(band, j, 8);
        j = multiply_tiles(band, j, 4);
        j = multiply_tiles(band, j, 3);
        j = multiply_tiles(band, j, 2);
    }
    multiply_tiles(band, j, 1);
}

VECTORISED static void multiply_rows(const struct product *product, int64_t batch, int64_t first, int64_t end)
{
    const struct spmm spmm = product->spmm;
    struct band band = {&spmm,
                        .columns = product->pattern->columns,
                        .a = (const value *)spmm.values + batch * spmm.values_stride,
                        .b = (const value *)spmm.b.data + batch * spmm.b.batch_stride,
                        .alpha = scalar_value(spmm.alpha),
                        .beta = scalar_value(spmm.beta)};

    for (int64_t i = first; i < end; i += TILE_ROWS) {
        band.offsets = &product->pattern->offsets[i];
        band.c = (value *)spmm.c.data + batch * spmm.c.batch_stride + i * spmm.c.row_stride;
        band.rows = SPX_MIN_OF(end - i, TILE_ROWS);
        multiply_band(&band);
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
