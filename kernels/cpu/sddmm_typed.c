/* out[i, j] = alpha (row i of U) . (row j of V) + beta S[i, j]. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/products.h"

/* Contiguous rows are dealt out to this many sums, which make one vector register. */
enum { SUMS = 32 / sizeof(wide) };

static inline wide dot_in_lanes(const value *u, const value *v, int64_t length, bool conjugates)
{
    wide sums[SUMS] = {0}, sum = 0;

    for (int64_t first = 0; first < length; first += SUMS)
#pragma omp simd
        for (int k = 0; k < SUMS; k++)
            sums[k] =
                multiply_add(conjugate_if(conjugates, widen(u[first + k])), widen(v[first + k]), sums[k]);
    for (int k = 0; k < SUMS; k++)
        sum += sums[k];
    return sum;
}

static inline wide dot_rows(const struct sddmm *sddmm, int64_t i, int64_t j)
{
    const value *u = (const value *)sddmm->u.data + i * sddmm->u.row_stride;
    const value *v = (const value *)sddmm->v.data + j * sddmm->v.row_stride;
    const int64_t u_stride = sddmm->u.col_stride, v_stride = sddmm->v.col_stride;
    const int64_t in_lanes = u_stride == 1 && v_stride == 1 ? sddmm->inner / SUMS * SUMS : 0;
    wide sum = in_lanes ? dot_in_lanes(u, v, in_lanes, sddmm->conjugates_left) : 0;

    for (int64_t k = in_lanes; k < sddmm->inner; k++)
        sum = multiply_add(conjugate_if(sddmm->conjugates_left, widen_one(u[k * u_stride])),
                           widen_one(v[k * v_stride]), sum);
    return conjugate_if(sddmm->conjugates_sum, sum);
}

VECTORISED static void sample_rows(const struct product *product, int64_t first, int64_t end)
{
    const struct sddmm sddmm = product->sddmm;
    const int64_t *offsets = product->pattern->offsets;
    const int32_t *columns = product->pattern->columns;
    const wide alpha = scalar_value(sddmm.alpha), beta = scalar_value(sddmm.beta);

    for (int64_t i = first; i < end; i++)
        for (int64_t p = offsets[i]; p < offsets[i + 1]; p++)
            ((value *)sddmm.out)[p] =
                blend(alpha, dot_rows(&sddmm, i, columns[p]), beta, (const value *)sddmm.values + p);
}

void TYPED(cpu_sddmm)(const struct task *task)
{
    const struct product *product = task->plan;
    const struct pattern *pattern = product->pattern;
    const int64_t chunks = wide_chunk_count(pattern, product->sddmm.inner);

#pragma omp parallel for schedule(dynamic) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        sample_rows(product, row_chunk_start(pattern, chunk, chunks),
                    row_chunk_start(pattern, chunk + 1, chunks));
}
