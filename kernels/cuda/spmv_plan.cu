/* Building SpMV's layout: measure each slice, scan the sizes, and fill in. A warp takes a slice. */
#include "kernels/cuda/spmv_layout.cuh"

extern "C" {
#include "kernels/primitives.h"
}

namespace
{

constexpr int THREADS = 256;
constexpr int64_t CHIP_THREADS = 1 << 18; /* fixed, since the layout decides the bits of a result */
constexpr int NEAR_SPAN = 1 << 16;
constexpr int MOST_STEPS = 128;

/* What a slice takes of each array. They are scanned as one, slice within part. */
enum Part { VALUES, INDICES, BLOCK_TILES, WARP_TILES, SPLIT_ROWS, DIAGONAL_SLICES, PARTS };

struct Planner {
    const int64_t *offsets;
    const int32_t *columns;
    SliceLayout layout;
    int least_step_limit;
    int64_t *sizes; /* PARTS x slices, and one more */

    __device__ int64_t &size(int part, int64_t slice) const
    {
        return sizes[part * int64_t{layout.slice_count} + slice];
    }

    __device__ int64_t start(int part, int64_t slice) const
    {
        return size(part, slice) - size(part, 0);
    }
};

/* One lane's part of its row. The near entries are a run, since columns are sorted. */
struct Lane {
    int64_t slice, row, begin;
    int place, lanes; /* among those of its row */
    int length = 0, near_begin = 0, near_end = 0;

    __device__ explicit Lane(const Planner &planner)
    {
        const int64_t thread = int64_t{blockIdx.x} * THREADS + threadIdx.x;

        slice = thread / WARP;
        row = thread >> planner.layout.lanes_log2;
        lanes = 1 << planner.layout.lanes_log2;
        place = static_cast<int>(thread) & (lanes - 1);
        begin = row < planner.layout.rows ? planner.offsets[row] : 0;
        if (row < planner.layout.rows)
            length = static_cast<int>(planner.offsets[row + 1] - begin);
    }

    __device__ int share_of(int entries) const
    {
        return static_cast<int>((int64_t{entries} + lanes - 1 - place) / lanes);
    }

    __device__ int count_below(const int32_t *columns, int64_t column) const
    {
        if (length == 0 || columns[begin] >= column || columns[begin + length - 1] < column)
            return length > 0 && columns[begin] < column ? length : 0;
        return ThreadSearch::first_true(0, length, [&](int k) { return columns[begin + k] >= column; });
    }

    __device__ void find_near(const int32_t *columns, int64_t base)
    {
        near_begin = count_below(columns, base);
        near_end = count_below(columns, base + NEAR_SPAN);
    }

    __device__ LaneCounts counts() const
    {
        return {static_cast<uint8_t>(share_of(near_end - near_begin)),
                static_cast<uint8_t>(share_of(length - (near_end - near_begin)))};
    }

    __device__ int64_t near_entry(int step) const
    {
        return begin + near_begin + place + step * lanes;
    }

    __device__ int64_t far_entry(int step) const
    {
        const int k = place + step * lanes;

        return begin + (k < near_begin ? k : k + near_end - near_begin);
    }
};

__device__ int total_before(int x)
{
    int total = 0;

    for (int lane = 0; lane < WARP; lane++) {
        const int other = __shfl_sync(ALL_LANES, x, lane);

        total += lane < lane_index() ? other : 0;
    }
    return total;
}

/* Among the lanes that `take_part`, the one with so many quarters of them below it, or -1. */
__device__ int lane_at_quarter(int x, bool takes_part, int quarters)
{
    const unsigned members = __ballot_sync(ALL_LANES, takes_part);
    const int me = lane_index();
    int below = 0;

    for (int lane = 0; lane < WARP; lane++) {
        const int other = __shfl_sync(ALL_LANES, x, lane);

        below += (members >> lane & 1) && (other < x || (other == x && lane < me));
    }
    return __ffs(__ballot_sync(ALL_LANES, takes_part && below == (__popc(members) - 1) * quarters / 4)) - 1;
}

/* A row that would keep the others of its slice waiting. */
__device__ bool belongs_in_tiles(const Planner &planner, const Lane &lane)
{
    const int steps = static_cast<int>(ceil_div(int64_t{lane.length}, lane.lanes));

    if (!__any_sync(ALL_LANES, steps > planner.least_step_limit))
        return false;

    const int median = __shfl_sync(ALL_LANES, steps, lane_at_quarter(steps, true, 2));
    return steps > min(max(planner.least_step_limit, 2 * min(median, MOST_STEPS)), MOST_STEPS);
}

/* Calls visit(step, diagonal) for each entry of the longest row. Gives their number, or 0 if some row has an
 * entry on none of them. */
template <class Visit>
__device__ int walk_diagonals(const Planner &planner, const Lane &lane, Visit visit)
{
    if (lane.lanes > 1 || __any_sync(ALL_LANES, lane.length > WARP))
        return 0;

    const int longest = lane_at_quarter(lane.length, true, 4),
              steps = __shfl_sync(ALL_LANES, lane.length, longest);
    int taken = 0;

    for (int step = 0; step < steps; step++) {
        const int own =
            taken < lane.length ? static_cast<int>(planner.columns[lane.begin + taken] - lane.row) : INT_MAX;
        const int offset = __shfl_sync(ALL_LANES, own, longest);

        if (__any_sync(ALL_LANES, own < offset))
            return 0;
        visit(step, Diagonal{offset, __ballot_sync(ALL_LANES, own == offset)});
        taken += own == offset;
    }
    return __all_sync(ALL_LANES, taken == lane.length) ? steps : 0;
}

/* Centres the near span on the slice's typical column. Few near entries are not worth a loop of their own. */
__device__ int choose_base(const Planner &planner, Lane &lane)
{
    const int middle = lane.length ? planner.columns[lane.begin + lane.length / 2] : 0;
    const int typical = __shfl_sync(ALL_LANES, middle, max(lane_at_quarter(middle, lane.length > 0, 2), 0));
    const int base = max(typical - NEAR_SPAN / 2, 0) / Slice::BASE_UNIT;

    lane.find_near(planner.columns, int64_t{base} * Slice::BASE_UNIT);
    if (warp_total<int>(lane.counts().near) < warp_total<int>(lane.counts().far))
        lane.near_begin = lane.near_end = 0;
    return base;
}

struct TileCounts {
    int for_blocks, for_warps, split_rows;

    __device__ TileCounts(const Lane &lane, bool is_in_tiles)
    {
        const int length = is_in_tiles && lane.place == 0 ? lane.length : 0;

        for_blocks = length > WARP_TILE_ENTRIES ? (length - 1) / BLOCK_TILE_ENTRIES + 1 : 0;
        for_warps = length > 0 && for_blocks == 0;
        split_rows = for_blocks > 1;
    }
};

__global__ void __launch_bounds__(THREADS) measure_kernel(const Planner planner)
{
    Lane lane(planner);

    if (lane.slice >= planner.layout.slice_count)
        return;

    const bool is_in_tiles = belongs_in_tiles(planner, lane);
    const TileCounts tiles(lane, is_in_tiles);
    lane.length = is_in_tiles ? 0 : lane.length;

    const int entries = warp_total(lane.share_of(lane.length));
    const int found =
        __any_sync(ALL_LANES, is_in_tiles) ? 0 : walk_diagonals(planner, lane, [](int, Diagonal) {});
    const int diagonals = 4 * found * WARP <= 5 * entries ? found : 0;
    const int base = diagonals ? 0 : choose_base(planner, lane);
    const int near = warp_total<int>(lane.counts().near);
    const int sizes[PARTS] = {diagonals ? diagonals * WARP : entries,
                              diagonals ? diagonals
                                        : ceil_div(static_cast<int>(far_start(near)) + entries - near, 2),
                              warp_total(tiles.for_blocks),
                              warp_total(tiles.for_warps),
                              warp_total(tiles.split_rows),
                              diagonals > 0};

    planner.layout.counts[lane.slice * WARP + lane_index()] =
        is_in_tiles ? LaneCounts{LaneCounts::IN_TILES, 0} : lane.counts();
    if (lane_index() != 0)
        return;
    planner.layout.slices[lane.slice] = {0, static_cast<uint64_t>(diagonals), 0, static_cast<uint64_t>(base)};
#pragma unroll
    for (int part = 0; part < PARTS; part++)
        planner.size(part, lane.slice) = sizes[part];
}

__global__ void totals_kernel(const Planner planner, int64_t *totals)
{
    totals[threadIdx.x] = planner.start(static_cast<int>(threadIdx.x), planner.layout.slice_count);
}

/* Calls visit(entry, place, near entries before the far ones, is_near) for each of the lane's entries. */
template <class Visit>
__device__ void walk_entries(const Planner &planner, Lane &lane, const Slice &slice, Visit visit)
{
    LaneCounts counts = planner.layout.counts[lane.slice * WARP + lane_index()];
    unsigned next = 0, lanes;

    counts.near = counts.near == LaneCounts::IN_TILES ? 0 : counts.near;
    if (__any_sync(ALL_LANES, counts.near > 0))
        lane.find_near(planner.columns, static_cast<int64_t>(slice.base) * Slice::BASE_UNIT);
    for (int step = 0; (lanes = __ballot_sync(ALL_LANES, step < counts.near)); step++)
        if (const unsigned place = claim_places(lanes, next); step < counts.near)
            visit(lane.near_entry(step), place, 0U, true);
    const unsigned near = next;
    for (int step = 0; (lanes = __ballot_sync(ALL_LANES, step < counts.far)); step++)
        if (const unsigned place = claim_places(lanes, next); step < counts.far)
            visit(lane.far_entry(step), place, near, false);
}

__device__ void fill_tiles(const Planner &planner, const Lane &lane, SplitRow *split_rows)
{
    const SliceLayout &layout = planner.layout;
    const bool is_in_tiles = layout.counts[lane.slice * WARP + lane_index()].near == LaneCounts::IN_TILES;
    const TileCounts own(lane, is_in_tiles);
    const auto row = static_cast<int32_t>(lane.row);

    if (!__any_sync(ALL_LANES, is_in_tiles))
        return;

    const int64_t first = planner.start(BLOCK_TILES, lane.slice) + total_before(own.for_blocks);
    const int64_t warp_tile = planner.start(WARP_TILES, lane.slice) + total_before(own.for_warps);
    const int64_t split_row = planner.start(SPLIT_ROWS, lane.slice) + total_before(own.split_rows);

    for (int t = 0; t < own.for_blocks; t++)
        layout.tiles[first + t] = {
            lane.begin + int64_t{t} * BLOCK_TILE_ENTRIES, row,
            static_cast<uint16_t>(min(lane.length - t * BLOCK_TILE_ENTRIES, BLOCK_TILE_ENTRIES)),
            own.split_rows > 0};
    if (own.for_warps)
        layout.tiles[layout.block_tiles + warp_tile] = {lane.begin, row, static_cast<uint16_t>(lane.length),
                                                        false};
    if (own.split_rows)
        split_rows[split_row] = {row, static_cast<int32_t>(first), own.for_blocks};
}

__global__ void __launch_bounds__(THREADS) fill_kernel(const Planner planner, SplitRow *split_rows)
{
    Lane lane(planner);

    if (lane.slice >= planner.layout.slice_count)
        return;

    Slice slice = planner.layout.slices[lane.slice];
    slice.values_at = planner.start(VALUES, lane.slice);
    slice.indices_at = planner.start(INDICES, lane.slice);
    uint2 *indices = planner.layout.indices + slice.indices_at;

    __syncwarp();
    if (lane_index() == 0)
        planner.layout.slices[lane.slice] = slice;
    if (slice.diagonals) {
        walk_diagonals(planner, lane, [&](int step, Diagonal diagonal) {
            if (lane_index() == 0)
                reinterpret_cast<Diagonal *>(indices)[step] = diagonal;
        });
        return;
    }
    fill_tiles(planner, lane, split_rows);
    walk_entries(planner, lane, slice, [&](int64_t entry, unsigned place, unsigned near, bool is_near) {
        const int32_t column = planner.columns[entry];

        if (is_near)
            reinterpret_cast<uint16_t *>(indices)[place] =
                static_cast<uint16_t>(column - slice.base * Slice::BASE_UNIT);
        else
            reinterpret_cast<int32_t *>(indices)[far_start(near) + place - near] = column;
    });
}

template <class Word>
__global__ void __launch_bounds__(THREADS)
    pack_kernel(const Planner planner, Word *packed, const Word *__restrict__ values)
{
    Lane lane(planner);

    if (lane.slice >= planner.layout.slice_count)
        return;

    const Slice slice = planner.layout.slices[lane.slice];
    const auto *diagonals = reinterpret_cast<const Diagonal *>(planner.layout.indices + slice.indices_at);

    packed += slice.values_at;
    if (!slice.diagonals)
        walk_entries(planner, lane, slice,
                     [&](int64_t entry, unsigned place, unsigned, bool) { packed[place] = values[entry]; });
    for (int step = 0; step < slice.diagonals; step++)
        packed[step * WARP + lane_index()] = has_lane(diagonals[step].lanes) ? values[lane.begin++] : Word{};
}

/* Long rows get enough lanes to stay in slices. A small matrix is bound by latency and not by bytes, so it
 * gets as many as the chip has room for, down to a few entries each. */
int choose_lanes_log2(const pattern &pattern)
{
    const int64_t mean = pattern.nnz / pattern.rows;
    int log2 = 0;

    while (log2 < 5 && (mean >> log2 >= MOST_STEPS / 2 ||
                        (mean >> log2 > 4 && pattern.rows << (log2 + 1) <= CHIP_THREADS)))
        log2++;
    return log2;
}

Grid grid_of(const SliceLayout &layout)
{
    return {ceil_div(int64_t{layout.slice_count} * WARP, THREADS), THREADS};
}

spx_status measure(context *context, plan *plan, Planner &planner, int64_t *totals)
{
    SliceLayout &layout = planner.layout;
    const int64_t count = int64_t{PARTS} * layout.slice_count;
    int64_t *totals_on_device;

    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.slices, layout.slice_count));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.counts, int64_t{layout.slice_count} * WARP));
    SPX_TRY(SCRATCH(context, planner.sizes, count + 1));
    SPX_TRY(SCRATCH(context, totals_on_device, PARTS));
    SPX_TRY(launch<measure_kernel>(context, grid_of(layout), planner));
    SPX_TRY(counts_to_offsets(context, planner.sizes, count, nullptr));
    SPX_TRY(launch<totals_kernel>(context, {1, PARTS}, planner, totals_on_device));
    return context_copy_host(context, totals, totals_on_device, PARTS * sizeof *totals);
}

spx_status build_pattern(context *context, plan *plan, void *owner, void *payload)
{
    const auto &a = *static_cast<const pattern *>(owner);
    auto &out = *static_cast<SpmvPattern *>(payload);
    Planner planner{a.offsets, a.columns};
    SliceLayout &layout = planner.layout;
    int64_t totals[PARTS];

    if (a.rows == 0)
        return SPX_OK;
    layout.rows = static_cast<int32_t>(a.rows);
    layout.lanes_log2 = static_cast<uint8_t>(choose_lanes_log2(a));
    layout.slice_count = static_cast<int32_t>(ceil_div(a.rows << layout.lanes_log2, WARP));
    planner.least_step_limit = a.rows << layout.lanes_log2 <= CHIP_THREADS ? 12 : 32;
    SPX_TRY(measure(context, plan, planner, totals));

    layout.block_tiles = static_cast<int32_t>(totals[BLOCK_TILES]);
    layout.warp_tiles = static_cast<int32_t>(totals[WARP_TILES]);
    layout.is_mostly_diagonal = 2 * totals[DIAGONAL_SLICES] > layout.slice_count;
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.indices, totals[INDICES] + 1));
    SPX_TRY(context_zero(context, layout.indices, (totals[INDICES] + 1) * sizeof *layout.indices));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.tiles, totals[BLOCK_TILES] + totals[WARP_TILES]));
    out = {layout, totals[VALUES], nullptr, static_cast<int32_t>(totals[SPLIT_ROWS])};
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.split_rows, out.split_row_count));
    return launch<fill_kernel>(context, grid_of(layout), planner, out.split_rows);
}

template <class Word>
spx_status pack(context *context, const matrix &a, const SpmvMatrix &out)
{
    const Planner planner{a.pattern->offsets, a.pattern->columns, out.pattern->layout};

    return launch<pack_kernel<Word>>(context, grid_of(planner.layout), planner,
                                     static_cast<Word *>(out.values), static_cast<const Word *>(a.values));
}

spx_status build_matrix(context *context, plan *plan, void *owner, void *payload)
{
    static const plan_type pattern_type = {sizeof(SpmvPattern), build_pattern};
    const auto &a = *static_cast<const matrix *>(owner);
    auto &out = *static_cast<SpmvMatrix *>(payload);
    const size_t size = spx_dtype_size(a.dtype);

    SPX_TRY(pattern_plan(context, a.pattern, PATTERN_SPMV, &pattern_type, &out.pattern));
    SPX_TRY(plan_depend(plan, out.pattern));
    SPX_TRY(plan_allocate(context, plan, out.pattern->sliced_entries + 1, size, &out.values));
    SPX_TRY(
        context_zero(context, static_cast<char *>(out.values) + out.pattern->sliced_entries * size, size));
    return (size == 2   ? pack<uint16_t>
            : size == 4 ? pack<uint32_t>
            : size == 8 ? pack<uint2>
                        : pack<uint4>)(context, a, out);
}

} // namespace

spx_status spmv_plan(context *context, matrix *matrix, const SpmvMatrix **out)
{
    static const plan_type type = {sizeof(SpmvMatrix), build_matrix};

    return matrix_plan(context, matrix, MATRIX_SPMV, &type, out);
}
