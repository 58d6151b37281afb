/* The primitives that are not CUB's. */
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/primitives.cuh"
#include "kernels/steps/team.h"

namespace
{

constexpr int THREADS = 256;
constexpr int TILE = 128;

__global__ void find_tile_rows(int32_t *tile_rows, const int64_t *offsets, int64_t rows, int64_t tiles)
{
    const int64_t tile = int64_t{blockIdx.x} * THREADS + threadIdx.x;

    if (tile <= tiles)
        tile_rows[tile] = static_cast<int32_t>(row_holding(offsets, 0, rows - 1, tile * TILE));
}

/* A warp a tile, searching only among that tile's rows. */
__global__ void find_entry_rows(int32_t *out, const int32_t *tile_rows, const int64_t *offsets, int64_t count)
{
    const int64_t tile = (int64_t{blockIdx.x} * THREADS + threadIdx.x) / WARP;
    const int64_t end = SPX_MIN_OF((tile + 1) * TILE, count);

    for (int64_t p = tile * TILE + threadIdx.x % WARP; p < end; p += WARP)
        out[p] = static_cast<int32_t>(row_holding(offsets, tile_rows[tile], tile_rows[tile + 1], p));
}

spx_status expand(context *context, int32_t *out, const int64_t *offsets, int64_t rows, int64_t count)
{
    const int64_t tiles = ceil_div(count, TILE);
    int32_t *tile_rows;

    SPX_TRY(SCRATCH(context, tile_rows, tiles + 1));
    SPX_TRY(launch<find_tile_rows>(context, {ceil_div(tiles + 1, THREADS), THREADS}, tile_rows, offsets, rows,
                                   tiles));
    return launch<find_entry_rows>(context, {ceil_div(tiles, THREADS / WARP), THREADS}, out, tile_rows,
                                   offsets, count);
}

} // namespace

const primitives cuda_primitives = {
    .team = TEAM,
    .scan = cuda_scan,
    .sort = cuda_sort,
    .expand = expand,
    .top_positions = cuda_top_positions,
    .most_ranked = 0,
    .transpose = nullptr,
    .scatter = nullptr,
    .merge = cuda_merge,
    .spgemm = cuda_spgemm,
};
