/* Cutting a pattern into tiles. A block takes a window of rows, and puts those with most segments first,
 * which aligns them all. */
#include "kernels/cuda/tiles.cuh"

#include "kernels/cuda/scatter.cuh"
#include "kernels/cuda/warp.cuh"

#include <cmath>

extern "C" {
#include "kernels/primitives.h"
}

namespace
{

constexpr int WINDOW_BITS = 9, WINDOW = 1 << WINDOW_BITS;

/* Fixed, since they decide the bits of a result. */
constexpr int CHIP_SEGMENTS = 16384, FINE_SEGMENTS = 40000, WAVE_SEGMENTS = 132 * 128;
constexpr int64_t MOST_FINE_ENTRIES = 1000000;

/* A row that fills a tile may have segments of twice as many, whose quads Cut::rank counts in a byte. */
constexpr int MOST_SEGMENT_ENTRIES = UINT8_MAX / 2 * QUAD;

/* One scan counts both: tiles in the low half, and parts in the high one. */
constexpr int64_t ONE_PART = int64_t{1} << 32;

/* How a thread's row, or bundle, is cut. */
struct Cut {
    int64_t begin = 0, length = 0;
    int way_bits = 0, segments = 0, parts = 0;
    int each = 0; /* entries */

    __device__ explicit Cut(const Cutting &cutting)
    {
        if (own_item() >= cutting.count)
            return;
        begin = cutting.offsets[own_item()];
        length = cutting.offsets[own_item() + 1] - begin;
        while (way_bits < TILE_BITS && cutting.segment_entries << way_bits < length)
            way_bits++;

        /* Joining parts costs more than somewhat longer segments. */
        const int64_t tiles =
            cutting.unit_rows > 1 ? 1 : ceil_div(length, 2 * cutting.segment_entries * TILE_SEGMENTS);
        parts = tiles > 1 ? static_cast<int>(tiles) : 0;
        segments = max(parts, 1) << way_bits;
        each = static_cast<int>(ceil_div(length, int64_t{segments} * QUAD)) * QUAD;
    }

    /* Lower ones come first. A warp takes as long as its longest segment, so like lengths go together. */
    __device__ unsigned rank(int sorted_bits) const
    {
        const unsigned run = threadIdx.x >> sorted_bits, shortness = UINT8_MAX - each / QUAD;

        return (((TILE_BITS - way_bits) << WINDOW_BITS | run) << 8 | shortness) << WINDOW_BITS | threadIdx.x;
    }
};

__global__ void __launch_bounds__(WINDOW) count_tiles(Cutting cutting, int64_t *counts, int *most_way_bits)
{
    __shared__ unsigned long long total;
    const Cut cut(cutting);
    const int64_t of_warp = warp_total(cut.segments + cut.parts * ONE_PART);
    const int way_bits = -warp_min(-cut.way_bits);

    if (threadIdx.x == 0)
        total = 0;
    __syncthreads();
    if (lane_index() == 0) {
        atomicAdd(&total, of_warp);
        if (way_bits > *most_way_bits)
            atomicMax(most_way_bits, way_bits);
    }
    __syncthreads();
    if (threadIdx.x == 0)
        counts[blockIdx.x] = total / ONE_PART * ONE_PART + ceil_div(total % ONE_PART, TILE_SEGMENTS);
}

/* The segments of the window that come before this thread's. */
__device__ unsigned segments_before(unsigned rank, unsigned segments)
{
    __shared__ uint2 all[WINDOW];
    unsigned before = 0;

    all[threadIdx.x] = {rank, segments};
    __syncthreads();
#pragma unroll 8
    for (const uint2 &other : all)
        before += other.x < rank ? other.y : 0;
    return before;
}

/* Parts are numbered as they come, which no result depends on. */
__global__ void __launch_bounds__(WINDOW) place_segments(Cutting cutting, const int64_t *before, Tiles plan)
{
    __shared__ int next_part;
    const Cut cut(cutting);
    const int64_t row = own_item() * cutting.unit_rows;

    if (threadIdx.x == 0)
        next_part = static_cast<int>(before[blockIdx.x] / ONE_PART);

    Segment *own = plan.segments + before[blockIdx.x] % ONE_PART * TILE_SEGMENTS +
                   segments_before(cut.rank(cutting.sorted_bits), cut.segments);
    const int first_part = cut.parts ? atomicAdd(&next_part, cut.parts) : 0;

    for (int k = 0; k < cut.parts; k++)
        plan.parts[first_part + k] = {first_part, cut.parts};
    for (int k = 0; k < cut.segments; k++) {
        const int64_t skipped = min(int64_t{k} * cut.each, cut.length);

        own[k] =
            Segment::of(cut.begin + skipped, min(cut.length - skipped, int64_t{cut.each}), k % TILE_SEGMENTS,
                        cut.way_bits, min(cutting.rows - row, int64_t{cutting.unit_rows}), row,
                        cut.parts ? first_part + k / TILE_SEGMENTS + 1 : 0);
    }
}

/* Rows that are cut alike pass along the dense operand together, and share its rows in L1. So this moves a
 * long segment's length until the mean row lies midway between two numbers of segments. */
int evened(int entries, double mean_row)
{
    const double halvings = std::log2(mean_row / entries);

    if (entries <= 4 * LEAST_SEGMENT_ENTRIES || halvings <= 0.5 || halvings >= TILE_BITS)
        return entries;
    return std::min(static_cast<int>(mean_row / std::exp2(std::round(halvings) - 0.5)), MOST_SEGMENT_ENTRIES);
}

/* A small pattern gets short segments, so that they fill the chip. A large one keeps its usual rows whole, so
 * that they pass along the dense operand together and find it in the caches. */
spx_status cut_rows(context *context, plan *plan, const pattern &a, int segments, Tiles &out)
{
    const int64_t most = std::clamp<int64_t>(2 * a.nnz / std::max<int64_t>(a.rows, 1), 64, 256);
    const auto usual = static_cast<int>(std::clamp<int64_t>(a.nnz / segments, LEAST_SEGMENT_ENTRIES, most));
    const int entries = evened(usual, static_cast<double>(a.nnz) / std::max<int64_t>(a.rows, 1));

    return cut_into_tiles(context, plan,
                          {a.offsets, a.rows, a.rows, 1, entries, out.is_scattered ? WINDOW_BITS : TILE_BITS},
                          out);
}

/* Gives every row the same number of long segments, if those nearly make up `segments`. */
spx_status cut_into_wave(context *context, plan *plan, const pattern &a, int segments, const Tiles &usual,
                         Tiles &out)
{
    constexpr int LEAST_ENTRIES = 48, MOST_ENTRIES = MOST_SEGMENT_ENTRIES * 5 / 6;
    const int way_bits = std::max(bits_under(segments / std::max<int64_t>(a.rows, 1) + 1) - 1, 0);
    const int64_t made = a.rows << way_bits, mean = a.nnz / std::max<int64_t>(made, 1);
    Tiles wave = usual;

    if (way_bits >= TILE_BITS || made > segments || made < segments * 9 / 10 || mean < LEAST_ENTRIES ||
        mean > MOST_ENTRIES)
        return SPX_OK;

    const int entries = std::min(static_cast<int>(mean * M_SQRT2), MOST_SEGMENT_ENTRIES);
    SPX_TRY(cut_into_tiles(context, plan, {a.offsets, a.rows, a.rows, 1, entries, TILE_BITS}, wave));
    if (wave.most_way_bits == way_bits)
        out = wave;
    return SPX_OK;
}

spx_status build_tiles(context *context, plan *plan, void *owner, void *payload)
{
    const auto &a = *static_cast<const pattern *>(owner);
    auto &[usual, fine, waves] = *static_cast<RowTiles *>(payload);

    usual.columns = a.columns;
    SPX_TRY(find_scatter(context, a, &usual.is_scattered));
    SPX_TRY(cut_rows(context, plan, a, CHIP_SEGMENTS, usual));
    for (int w = 0; w < 2; w++)
        SPX_TRY(cut_into_wave(context, plan, a, WAVE_SEGMENTS >> w, usual, waves[w]));
    fine = usual;
    if (a.nnz / CHIP_SEGMENTS <= LEAST_SEGMENT_ENTRIES || a.nnz > MOST_FINE_ENTRIES)
        return SPX_OK;
    return cut_rows(context, plan, a, FINE_SEGMENTS, fine);
}

} // namespace

spx_status cut_into_tiles(context *context, plan *plan, const Cutting &cutting, Tiles &out)
{
    const Grid grid = grid_over(cutting.count, WINDOW);
    int64_t *counts, total;
    int *most_way_bits;

    SPX_TRY(SCRATCH(context, counts, grid.blocks + 1));
    SPX_TRY(SCRATCH(context, most_way_bits, 1));
    SPX_TRY(context_zero(context, most_way_bits, sizeof *most_way_bits));
    SPX_TRY(launch<count_tiles>(context, grid, cutting, counts, most_way_bits));
    SPX_TRY(counts_to_offsets(context, counts, grid.blocks, &total));
    SPX_TRY(context_copy_host(context, &out.most_way_bits, most_way_bits, sizeof *most_way_bits));
    out.count = static_cast<int>(total % ONE_PART);
    out.part_count = static_cast<int>(total / ONE_PART);

    const int64_t segments = int64_t{out.count} * TILE_SEGMENTS;
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.parts, out.part_count));
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.segments, segments));
    SPX_TRY(context_zero(context, out.segments, segments * sizeof *out.segments));
    return launch<place_segments>(context, grid, cutting, counts, out);
}

spx_status pattern_tiles(context *context, pattern *pattern, const RowTiles **out)
{
    static const plan_type type = {sizeof(RowTiles), build_tiles};

    return pattern_plan(context, pattern, PATTERN_TILES, &type, out);
}
