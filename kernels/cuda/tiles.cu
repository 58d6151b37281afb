/* Cutting a pattern into tiles. Rows are compared with their neighbours and become segments. Then each run of
 * 256 segments is halved until its pieces suit a block. */
#include "kernels/cuda/tiles.cuh"

#include "kernels/cuda/warp.cuh"

extern "C" {
#include "kernels/primitives.h"
}

namespace
{

constexpr int THREADS = MOST_TILE_SEGMENTS;
constexpr int LEAST_TILE_ENTRIES = 384, MOST_TILE_ENTRIES = 2048, ENOUGH_TILES = 2048;
constexpr int64_t BUNDLED_FROM = 1 << 20; /* entries; a smaller pattern needs all its rows in parallel */
constexpr int BUNDLED_PERCENT = 45;       /* of the entries must repeat the row before, for bundles to pay */
constexpr int LEAST_LONG_ENTRIES = 16;
constexpr int BUNDLE_RESTART_ROWS = 96; /* bounds the search for a bundle's start; common blocks divide it */
constexpr int NEAR_COLUMNS = 2;

/* One scan counts both: segments in the low half, and parts in the high one. */
constexpr int64_t ONE_PART = int64_t{1} << 32;

/* Numbers of entries, by how their row compares with the one before. */
struct Likeness {
    unsigned long long repeating, near;
};

struct SegmentStart {
    int64_t entry;
    int row, parts_before;
};

struct Cutting {
    const int64_t *offsets;
    const int32_t *columns;
    int64_t rows, nnz;
    int tile_entries, segment_entries;
    bool *repeats; /* for each row; NULL if there are to be no bundles */
    SegmentStart *starts;
    int64_t segments;

    __device__ int64_t length(int64_t i) const
    {
        return offsets[i + 1] - offsets[i];
    }

    __device__ bool can_join_previous(int64_t i) const
    {
        const int32_t *own = columns + offsets[i];
        const int64_t count = length(i);

        if (i % BUNDLE_RESTART_ROWS == 0 || count != length(i - 1) || count > segment_entries ||
            count * BUNDLE_ROWS > tile_entries)
            return false;
        for (int k = 0; k < count; k++)
            if (own[k] != own[k - count])
                return false;
        return true;
    }

    /* Judged by one entry. */
    __device__ bool is_near_previous(int64_t i) const
    {
        if (i == 0 || length(i) == 0)
            return false;

        const int64_t end = offsets[i], column = columns[end + i % length(i)];
        const int64_t p = ThreadSearch::first_true(
            offsets[i - 1], end, [&](int64_t q) { return columns[q] >= column - NEAR_COLUMNS; });
        return p < end && columns[p] <= column + NEAR_COLUMNS;
    }

    /* What starts at row i. */
    __device__ int64_t count(int64_t i) const
    {
        const int64_t parts = ceil_div(length(i), segment_entries);
        int repeated = 0;

        while (repeats && repeats[i - repeated])
            repeated++;
        return parts > 1 ? parts + parts * ONE_PART : repeated % BUNDLE_ROWS == 0;
    }

    __device__ SegmentStart start(int64_t segment) const
    {
        return starts[SPX_MIN_OF(segment, segments)];
    }

    /* The number of segments in the tile that holds this one, but for the pattern's end. */
    __device__ int run_around(int64_t segment) const
    {
        int run = THREADS;

        while (start((segment & -run) + run).entry - start(segment & -run).entry > tile_entries)
            run /= 2;
        return run;
    }
};

__global__ void __launch_bounds__(THREADS) compare_rows(Cutting cutting, Likeness *total)
{
    const int64_t i = own_item();
    Likeness own{};

    if (i < cutting.rows) {
        cutting.repeats[i] = cutting.can_join_previous(i);
        own.repeating = cutting.repeats[i] ? cutting.length(i) : 0;
        own.near = cutting.is_near_previous(i) ? cutting.length(i) : 0;
    }
    own = {warp_total(own.repeating), warp_total(own.near)};
    if (lane_index() == 0 && own.repeating + own.near > 0) {
        atomicAdd(&total->repeating, own.repeating);
        atomicAdd(&total->near, own.near);
    }
}

__global__ void __launch_bounds__(THREADS) count_segments(Cutting cutting, int64_t *counts)
{
    if (own_item() < cutting.rows)
        counts[own_item()] = cutting.count(own_item());
}

/* One more than there are, for the end. */
__global__ void __launch_bounds__(THREADS) place_segments(Cutting cutting, const int64_t *before, Part *parts)
{
    const int64_t i = own_item(), rows = cutting.rows;

    if (i > rows)
        return;

    const auto count = static_cast<int>(i < rows ? (before[i + 1] - before[i]) % ONE_PART : 1);
    const auto row = static_cast<int>(i), first_part = static_cast<int>(before[i] / ONE_PART);
    const int64_t first = cutting.offsets[i], length = i < rows ? cutting.length(i) : 0;
    SegmentStart *starts = cutting.starts + before[i] % ONE_PART;

    for (int k = 0; k < count; k++) {
        starts[k] = {first + k * (length / count) + SPX_MIN_OF(k, length % count), row, first_part + k};
        if (count > 1)
            parts[first_part + k] = {row, first_part, count};
    }
}

__global__ void __launch_bounds__(THREADS) count_tiles(Cutting cutting, int64_t *counts)
{
    const int64_t segment = own_item();
    const int count =
        __syncthreads_count(segment < cutting.segments && segment % cutting.run_around(segment) == 0);

    if (threadIdx.x == 0)
        counts[blockIdx.x] = count;
}

/* Which of a block's threads have some property. */
struct Votes {
    unsigned warps[THREADS / WARP];

    __device__ void cast(bool vote)
    {
        const unsigned votes = __ballot_sync(ALL_LANES, vote);

        if (lane_index() == 0)
            warps[warp_index()] = votes;
        __syncthreads();
    }

    __device__ int among(int first, int end) const
    {
        int count = 0;

        for (int t = first; t < end; t++)
            count += warps[t / WARP] >> t % WARP & 1;
        return count;
    }
};

__device__ Segment describe(SegmentStart own, SegmentStart next, SegmentStart tile)
{
    const bool is_part = next.parts_before > own.parts_before;
    const unsigned rows = is_part ? 0 : next.row - own.row;

    return Segment::of(own.entry - tile.entry, (next.entry - own.entry) / max(rows, 1U), rows,
                       is_part ? own.parts_before - tile.parts_before : own.row - tile.row);
}

__global__ void __launch_bounds__(THREADS) place_tiles(Cutting cutting, const int64_t *before, Tiles plan)
{
    __shared__ Votes leaders, long_ones;
    const int64_t index = own_item();
    const int run = cutting.run_around(index), place = threadIdx.x % run, leader = threadIdx.x - place;
    const SegmentStart first = cutting.start(index - place), own = cutting.start(index),
                       next = cutting.start(index + 1);
    const auto count = static_cast<int>(SPX_MIN_OF(run, cutting.segments - (index - place)));
    const auto entries = static_cast<int>(cutting.start(index - place + run).entry - first.entry);
    const Segment segment = describe(own, next, first);
    const bool is_long =
        place < count && (segment.rows() == 0 || (segment.length() > LEAST_LONG_ENTRIES &&
                                                  (next.entry - own.entry) * count > 2 * entries));

    leaders.cast(place == 0);
    long_ones.cast(is_long);
    if (place >= count)
        return;

    const int long_count = long_ones.among(leader, leader + count),
              long_before = long_ones.among(leader, threadIdx.x);
    plan.segments[index - place + (is_long ? long_before : long_count + place - long_before)] = segment;
    if (place == 0)
        plan.tiles[before[blockIdx.x] + leaders.among(0, leader)] = {
            first.entry,       static_cast<uint32_t>(index), entries,
            first.row,         first.parts_before,           long_count,
            count - long_count};
}

/* A small pattern gets small tiles, so that they fill the chip. */
void choose_sizes(Cutting &cutting)
{
    cutting.tile_entries = static_cast<int>(
        std::clamp<int64_t>(cutting.nnz / ENOUGH_TILES, LEAST_TILE_ENTRIES, MOST_TILE_ENTRIES));
    cutting.segment_entries = std::clamp(cutting.tile_entries / 8, 128, 255);
}

spx_status survey(context *context, Cutting &cutting, Tiles &out)
{
    const int64_t nnz = cutting.nnz;
    Likeness *totals, likeness;

    choose_sizes(cutting);
    SPX_TRY(SCRATCH(context, cutting.repeats, cutting.rows));
    SPX_TRY(SCRATCH(context, totals, 1));
    SPX_TRY(context_zero(context, totals, sizeof *totals));
    SPX_TRY(launch<compare_rows>(context, grid_over(cutting.rows, THREADS), cutting, totals));
    SPX_TRY(context_copy_host(context, &likeness, totals, sizeof likeness));
    out.has_bundles =
        nnz >= BUNDLED_FROM && static_cast<int64_t>(likeness.repeating) * 100 > nnz * BUNDLED_PERCENT;
    out.is_scattered = static_cast<int64_t>(likeness.near) < nnz / 4;
    if (!out.has_bundles)
        cutting.repeats = nullptr;
    return SPX_OK;
}

spx_status cut_rows(context *context, plan *plan, Cutting &cutting, Tiles &out)
{
    const int64_t rows = cutting.rows;
    int64_t *counts, total;

    SPX_TRY(SCRATCH(context, counts, rows + 1));
    SPX_TRY(launch<count_segments>(context, grid_over(rows, THREADS), cutting, counts));
    SPX_TRY(counts_to_offsets(context, counts, rows, &total));
    cutting.segments = total % ONE_PART;
    out.part_count = static_cast<int>(total / ONE_PART);
    SPX_TRY(SCRATCH(context, cutting.starts, cutting.segments + 1));
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.parts, out.part_count));
    return launch<place_segments>(context, grid_over(rows + 1, THREADS), cutting, counts, out.parts);
}

spx_status join_segments(context *context, plan *plan, const Cutting &cutting, Tiles &out)
{
    const Grid grid = grid_over(cutting.segments, THREADS);
    int64_t *counts, total;

    SPX_TRY(SCRATCH(context, counts, grid.blocks + 1));
    SPX_TRY(launch<count_tiles>(context, grid, cutting, counts));
    SPX_TRY(counts_to_offsets(context, counts, grid.blocks, &total));
    out.count = static_cast<int>(total);
    out.most_entries = cutting.tile_entries;
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.tiles, out.count));
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.segments, cutting.segments));
    return launch<place_tiles>(context, grid, cutting, counts, out);
}

spx_status build_tiles(context *context, plan *plan, void *owner, void *payload)
{
    const auto &source = *static_cast<const pattern *>(owner);
    Cutting cutting{source.offsets, source.columns, source.rows, source.nnz};
    auto &out = *static_cast<Tiles *>(payload);

    out.columns = cutting.columns;
    SPX_TRY(survey(context, cutting, out));
    SPX_TRY(cut_rows(context, plan, cutting, out));
    return join_segments(context, plan, cutting, out);
}

} // namespace

spx_status pattern_tiles(context *context, pattern *pattern, Tiles *out)
{
    static const plan_type type = {sizeof(Tiles), build_tiles};
    const Tiles *kept;

    SPX_TRY(pattern_plan(context, pattern, PATTERN_TILES, &type, &kept));
    *out = *kept;
    return SPX_OK;
}
