/* Sampling a pattern for locality. */
#include "kernels/cuda/scatter.cuh"

#include "kernels/cuda/warp.cuh"

namespace
{

constexpr int NEAR_COLUMNS = 2, SAMPLES = 1024;

/* Counts the sampled entries that have one nearly above them. */
__global__ void __launch_bounds__(SAMPLES)
    sample_nearness(const int64_t *offsets, const int32_t *columns, int64_t rows, int *out)
{
    const int64_t p = offsets[rows] * threadIdx.x / SAMPLES, column = columns[p];
    const int64_t row =
        ThreadSearch::first_true(int64_t{0}, rows, [&](int64_t i) { return offsets[i + 1] > p; });
    const int64_t end = offsets[row];
    const int64_t above = ThreadSearch::first_true(offsets[max(row - 1, int64_t{0})], end, [&](int64_t q) {
        return columns[q] >= column - NEAR_COLUMNS;
    });
    const int near = __syncthreads_count(above < end && columns[above] <= column + NEAR_COLUMNS);

    if (threadIdx.x == 0)
        *out = near;
}

} // namespace

spx_status find_scatter(context *context, const pattern &a, bool *is_scattered)
{
    int *counter, near;

    if (a.nnz == 0)
        return SPX_OK;
    SPX_TRY(SCRATCH(context, counter, 1));
    SPX_TRY(launch<sample_nearness>(context, {1, SAMPLES}, a.offsets, a.columns, a.rows, counter));
    SPX_TRY(context_copy_host(context, &near, counter, sizeof near));
    *is_scattered = near < SAMPLES / 4;
    return SPX_OK;
}
