/* Building the slices: measure each one, scan the sizes, and fill in. A warp takes a slice. */
#include "kernels/cuda/spmv_slices.cuh"

#include "kernels/cuda/scatter.cuh"

extern "C" {
#include "kernels/primitives.h"
}

namespace
{

constexpr int THREADS = 256;
constexpr int64_t CHIP_THREADS = 1 << 18; /* fixed, since the layout decides the bits of a result */
constexpr int NEAR_SPAN = 1 << 16;
constexpr int MOST_STEPS = 127; /* which LaneCounts holds */

constexpr int64_t LEAST_WOVEN_ENTRIES = 200000, WOVEN_READS = 6; /* of each element of x */

/* What a slice takes of each array. They are scanned as one, slice within part. */
enum Part {
    VALUES,
    INDICES,
    BLOCK_TILES,
    SMALL_TILES,
    SMALL_TILE_ENTRIES,
    SPLIT_ROWS,
    DIAGONAL_SLICES,
    REORDERED_SLICES, /* which do not add each row's entries one after another */
    VARIED_SLICES,    /* see is_varied */
    PARTS
};

struct Limits {
    int least_steps, most_steps; /* a row of fewer stays in its slice, and one of more leaves it */
    int small_tile_entries, block_tile_entries;
};

struct Planner {
    const int64_t *offsets;
    const int32_t *columns;
    SliceLayout layout;
    Limits limits;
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
    return warp_running_total(x) - x;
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

    if (!__any_sync(ALL_LANES, steps > planner.limits.least_steps))
        return false;

    const int median = __shfl_sync(ALL_LANES, steps, lane_at_quarter(steps, true, 2));
    return steps >
           min(max(planner.limits.least_steps, 2 * min(median, MOST_STEPS)), planner.limits.most_steps);
}

/* Calls visit(step, diagonal) for each entry of the longest row. Gives their number, or 0 if some row has an
 * entry on none of them. */
template <class Visit>
__device__ int walk_diagonals(const Planner &planner, const Lane &lane, Visit visit)
{
    if (lane.lanes > 1 || __any_sync(ALL_LANES, lane.length > WARP))
        return 0;

    const int steps = -warp_min(-lane.length),
              longest = 31 - __clz(__ballot_sync(ALL_LANES, lane.length == steps));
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
    const int base = max(typical - NEAR_SPAN / 2, 0) / Slice::BASE_UNIT * Slice::BASE_UNIT;

    lane.find_near(planner.columns, base);
    if (warp_total<int>(lane.counts().near) < warp_total<int>(lane.counts().far))
        lane.near_begin = lane.near_end = 0;
    return base;
}

/* Whether the row has the columns of the one before it, and enough of the slice's rows do for sharing to pay.
 */
__device__ bool find_twins(const Planner &planner, const Lane &lane)
{
    const int64_t before = __shfl_up_sync(ALL_LANES, lane.begin, lane.lanes);
    bool is_twin = lane.length == __shfl_up_sync(ALL_LANES, lane.length, lane.lanes) && lane.length > 0 &&
                   lane_index() >= lane.lanes;

    for (int k = 0; is_twin && k < lane.length; k++)
        is_twin = planner.columns[lane.begin + k] == planner.columns[before + k];
    return __popc(__ballot_sync(ALL_LANES, is_twin)) >= WARP / 4 && is_twin;
}

/* Whether the ends of the rows alone lie on more diagonals than a stencil has. */
__device__ bool is_varied(const Planner &planner, const Lane &lane)
{
    const auto distinct = [](bool counts, int offset) {
        const unsigned same = __match_any_sync(ALL_LANES, counts ? offset : INT_MIN);

        return __popc(__ballot_sync(ALL_LANES, counts && same <= lanes_so_far()));
    };
    const auto offset = [&](int k) { return static_cast<int>(planner.columns[lane.begin + k] - lane.row); };
    const int first = lane.length > 0 ? offset(0) : 0, last = lane.length > 0 ? offset(lane.length - 1) : 0;

    return distinct(first < 0, first) + distinct(last > 0, last) > MOST_TERMS;
}

struct TileCounts {
    int for_blocks, small, split_rows;

    __device__ TileCounts(const Limits &limits, const Lane &lane, bool is_in_tiles)
    {
        const int length = is_in_tiles && lane.place == 0 ? lane.length : 0;

        for_blocks = length > limits.small_tile_entries ? (length - 1) / limits.block_tile_entries + 1 : 0;
        small = length > 0 && for_blocks == 0;
        split_rows = for_blocks > 1;
    }
};

__global__ void __launch_bounds__(THREADS) measure_kernel(const Planner planner)
{
    Lane lane(planner);

    if (lane.slice >= planner.layout.slice_count)
        return;

    const bool is_in_tiles = belongs_in_tiles(planner, lane);
    const TileCounts tiles(planner.limits, lane, is_in_tiles);
    const int small_tile_entries = warp_total(tiles.small ? lane.length : 0);
    lane.length = is_in_tiles ? 0 : lane.length;

    const int entries = warp_total(lane.share_of(lane.length));
    const int found =
        __any_sync(ALL_LANES, is_in_tiles) ? 0 : walk_diagonals(planner, lane, [](int, Diagonal) {});
    const int diagonals = 4 * found * WARP <= 5 * entries ? found : 0;
    const int base = diagonals ? 0 : choose_base(planner, lane);
    const bool is_twin = !diagonals && find_twins(planner, lane);
    const LaneCounts counts = {lane.counts().near, lane.counts().far, is_twin};
    const int near = warp_total<int>(is_twin ? 0 : counts.near),
              far = warp_total<int>(is_twin ? 0 : counts.far);
    const int sizes[PARTS] = {
        diagonals ? diagonals * WARP : ceil_div(entries, QUAD) * QUAD,
        diagonals ? diagonals : ceil_div(static_cast<int>(far_start(near)) + far, 2),
        warp_total(tiles.for_blocks),
        warp_total(tiles.small),
        small_tile_entries,
        warp_total(tiles.split_rows),
        diagonals > 0,
        __any_sync(ALL_LANES, is_in_tiles || lane.lanes > 1 || (counts.near && counts.far)),
        !diagonals && is_varied(planner, lane)};

    planner.layout.counts[lane.slice * WARP + lane_index()] =
        is_in_tiles ? LaneCounts{LaneCounts::IN_TILES} : counts;
    if (lane_index() != 0)
        return;
    planner.layout.slices[lane.slice] = Slice::of(0, diagonals, 0, base);
#pragma unroll
    for (int part = 0; part < PARTS; part++)
        planner.size(part, lane.slice) = sizes[part];
}

__global__ void totals_kernel(const Planner planner, int64_t *totals)
{
    totals[threadIdx.x] = planner.start(static_cast<int>(threadIdx.x), planner.layout.slice_count);
}

/* Where an entry goes in its slice. */
struct Placing {
    int64_t entry; /* in the CSR arrays */
    unsigned value;
    unsigned index; /* in halves of words if it is near, else in words */
    bool is_near, stores_index;
};

/* Calls visit(placing) for each of the lane's entries, whose values are of the size of a Word. */
template <class Word, class Visit>
__device__ void walk_entries(const Planner &planner, Lane &lane, const Slice &slice, Visit visit)
{
    LaneCounts counts = planner.layout.counts[lane.slice * WARP + lane_index()];
    Cursor<true> cursor(counts.is_twin, planner.layout.lanes_log2);
    unsigned lanes;

    counts.near = counts.near == LaneCounts::IN_TILES ? 0 : counts.near;
    if (__any_sync(ALL_LANES, counts.near > 0))
        lane.find_near(planner.columns, slice.base());

    const int in_quads = planner.layout.has_quads ? counts.near / QUAD * QUAD : 0;
    for (int step = 0; (lanes = __ballot_sync(ALL_LANES, step < in_quads)); step += QUAD) {
        constexpr int EACH = QUAD_WORD_VALUES<Word>;
        const unsigned before = cursor.next.value;
        const auto places = cursor.claim(lanes);

        for (int k = 0; k < QUAD && step < in_quads; k++)
            visit(
                Placing{lane.near_entry(step + k),
                        before * QUAD + (k / EACH * __popc(lanes) + places.value - before) * EACH + k % EACH,
                        places.index * QUAD + k, true, !counts.is_twin});
    }
    cursor.next = {cursor.next.value * QUAD, cursor.next.index * QUAD};
    for (int step = in_quads; (lanes = __ballot_sync(ALL_LANES, step < counts.near)); step++)
        if (const auto places = cursor.claim(lanes); step < counts.near)
            visit(Placing{lane.near_entry(step), places.value, places.index, true, !counts.is_twin});
    cursor.next.index = far_start(cursor.next.index);
    for (int step = 0; (lanes = __ballot_sync(ALL_LANES, step < counts.far)); step++)
        if (const auto places = cursor.claim(lanes); step < counts.far)
            visit(Placing{lane.far_entry(step), places.value, places.index, false, !counts.is_twin});
}

__device__ void fill_tiles(const Planner &planner, const Lane &lane)
{
    const SliceLayout &layout = planner.layout;
    const bool is_in_tiles = layout.counts[lane.slice * WARP + lane_index()].near == LaneCounts::IN_TILES;
    const TileCounts own(planner.limits, lane, is_in_tiles);
    const int most = planner.limits.block_tile_entries;
    const auto tile = [&](uint64_t piece, uint64_t pieces) {
        const uint64_t skipped = piece * most;

        return Tile{lane.begin + skipped, piece, static_cast<uint64_t>(lane.row),
                    SPX_MIN_OF(lane.length - skipped, most) - 1, pieces - 1};
    };

    if (!__any_sync(ALL_LANES, is_in_tiles))
        return;

    const int64_t first = planner.start(BLOCK_TILES, lane.slice) + total_before(own.for_blocks);
    const int64_t small_tile = planner.start(SMALL_TILES, lane.slice) + total_before(own.small);

    for (int t = 0; t < own.for_blocks; t++)
        layout.tiles[first + t] = tile(t, own.for_blocks);
    if (own.small)
        layout.tiles[layout.block_tiles + small_tile] = tile(0, 1);
}

__global__ void __launch_bounds__(THREADS) fill_kernel(const Planner planner)
{
    Lane lane(planner);

    if (lane.slice >= planner.layout.slice_count)
        return;

    const Slice measured = planner.layout.slices[lane.slice];
    const Slice slice = Slice::of(planner.start(VALUES, lane.slice), measured.diagonals(),
                                  planner.start(INDICES, lane.slice), measured.base());
    uint2 *indices = planner.layout.indices + slice.indices_at();

    __syncwarp();
    if (lane_index() == 0)
        planner.layout.slices[lane.slice] = slice;
    if (slice.diagonals()) {
        walk_diagonals(planner, lane, [&](int step, Diagonal diagonal) {
            if (lane_index() == 0)
                reinterpret_cast<Diagonal *>(indices)[step] = diagonal;
        });
        return;
    }
    fill_tiles(planner, lane);
    walk_entries<Code>(planner, lane, slice, [&](const Placing &placing) {
        const int32_t column = planner.columns[placing.entry];

        if (placing.stores_index && placing.is_near)
            reinterpret_cast<uint16_t *>(indices)[placing.index] =
                static_cast<uint16_t>(column - slice.base());
        else if (placing.stores_index)
            reinterpret_cast<int32_t *>(indices)[placing.index] = column;
    });
}

/* A warp first copies up to `room` of its slice's values to shared memory, since its lanes would each read
 * another row. */
template <class Word>
__global__ void __launch_bounds__(THREADS)
    pack_kernel(const Planner planner, Word *packed, const Word *__restrict__ values, int room)
{
    Lane lane(planner);

    if (own_item() == 0)
        packed[planner.layout.sliced_entries] = Word{};
    if (lane.slice >= planner.layout.slice_count)
        return;

    const Slice slice = planner.layout.slices[lane.slice];
    const auto *diagonals = reinterpret_cast<const Diagonal *>(planner.layout.indices + slice.indices_at());
    const int64_t first = __shfl_sync(ALL_LANES, lane.begin, 0);
    const int count = min(warp_total(lane.place == 0 ? min(lane.length, room) : 0), room);
    Word *staged = shared_items<Word>() + warp_index() * room;
    const auto value_at = [&](int64_t p) { return p - first < count ? staged[p - first] : values[p]; };

#pragma unroll 8
    for (int p = lane_index(); p < count; p += WARP)
        staged[p] = values[first + p];
    __syncwarp();
    packed += slice.values_at();
    if (!slice.diagonals()) {
        int own = 0;

        walk_entries<Word>(planner, lane, slice, [&](const Placing &placing) {
            packed[placing.value] = value_at(placing.entry);
            own++;
        });
        /* Lanes that have no entry left read the padding. */
        if (const int end = warp_total(own); end + lane_index() < ceil_div(end, QUAD) * QUAD)
            packed[end + lane_index()] = Word{};
    }
    for (int step = 0; step < slice.diagonals(); step++)
        packed[step * WARP + lane_index()] =
            has_lane(diagonals[step].lanes) ? value_at(lane.begin++) : Word{};
}

/* Long rows get enough lanes to stay in slices. A small matrix is bound by latency and not by bytes, so it
 * gets as many as the chip has room for, down to a few entries each. */
int choose_lanes_log2(const pattern &pattern)
{
    const int64_t mean = pattern.nnz / pattern.rows;
    int log2 = 0;

    while (log2 < 5 && (mean >> log2 > MOST_STEPS / 2 ||
                        (mean >> log2 > 4 && pattern.rows << (log2 + 1) <= CHIP_THREADS)))
        log2++;
    return log2;
}

/* A matrix that the chip takes all at once needs as long as its longest piece of work. In a larger one,
 * a row must not keep a warp of short or empty ones waiting. */
Limits choose_limits(const pattern &pattern, int lanes_log2)
{
    const int64_t lanes = pattern.rows << lanes_log2;

    if (lanes > CHIP_THREADS)
        return {static_cast<int>(std::clamp<int64_t>(4 * pattern.nnz / lanes, 8, 32)), MOST_STEPS, 512, 4096};

    const int most = static_cast<int>(std::clamp<int64_t>(2 * pattern.nnz / lanes, 12, MOST_STEPS));
    return {most, most, 256, 2048};
}

/* In a large matrix, tiles that would leave most of a warp idle share one. */
int choose_tile_lanes_log2(const SliceLayout &layout, int64_t entries)
{
    const int64_t mean = entries / std::max(layout.small_tiles, 1);

    return layout.has_quads && mean <= QUAD * WARP / 2 ? 4 : 5;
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

spx_status build_slices(context *context, plan *plan, void *owner, void *payload)
{
    const auto &a = *static_cast<const pattern *>(owner);
    Planner planner{a.offsets, a.columns};
    SliceLayout &layout = planner.layout;
    int64_t totals[PARTS];

    if (a.rows == 0)
        return SPX_OK;
    layout.rows = static_cast<int32_t>(a.rows);
    layout.lanes_log2 = static_cast<uint8_t>(choose_lanes_log2(a));
    layout.slice_count = static_cast<int32_t>(ceil_div(a.rows << layout.lanes_log2, WARP));
    layout.has_quads = a.rows << layout.lanes_log2 > CHIP_THREADS;
    planner.limits = choose_limits(a, layout.lanes_log2);
    SPX_TRY(measure(context, plan, planner, totals));
    if (!layout.has_quads && a.nnz >= LEAST_WOVEN_ENTRIES && a.nnz >= WOVEN_READS * a.cols)
        SPX_TRY(find_scatter(context, a, &layout.suits_weaving));

    layout.sliced_entries = totals[VALUES];
    layout.has_pieces = totals[SPLIT_ROWS] > 0;
    layout.block_tiles = static_cast<int32_t>(totals[BLOCK_TILES]);
    layout.small_tiles = static_cast<int32_t>(totals[SMALL_TILES]);
    layout.tile_lanes_log2 = static_cast<uint8_t>(choose_tile_lanes_log2(layout, totals[SMALL_TILE_ENTRIES]));
    layout.may_differ_from_stencil =
        a.nnz <= a.rows * MOST_TERMS && totals[REORDERED_SLICES] > 0 && totals[VARIED_SLICES] == 0;
    layout.is_mostly_diagonal = 2 * totals[DIAGONAL_SLICES] > layout.slice_count;
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.indices, totals[INDICES] + 1));
    SPX_TRY(context_zero(context, layout.indices, (totals[INDICES] + 1) * sizeof *layout.indices));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.tiles, totals[BLOCK_TILES] + totals[SMALL_TILES]));
    *static_cast<SliceLayout *>(payload) = layout;
    return launch<fill_kernel>(context, grid_of(layout), planner);
}

template <class Word>
spx_status pack(context *context, const pattern &a, const SpmvPlan &out)
{
    constexpr int WARPS = THREADS / WARP;
    const int64_t most = device_of(context).shared_memory_bytes / 2 / WARPS / sizeof(Word) - WARP;
    const auto room =
        static_cast<int>(std::min(a.nnz * 5 / 4 / SPX_MAX_OF(out.slices->slice_count, 1), most));
    Grid grid = grid_of(*out.slices);

    grid.shared_bytes = WARPS * room * sizeof(Word);
    return launch<pack_kernel<Word>>(context, grid, Planner{a.offsets, a.columns, *out.slices},
                                     static_cast<Word *>(out.packed),
                                     static_cast<const Word *>(out.values.data), room);
}

} // namespace

spx_status slices_plan(context *context, pattern *a, const SliceLayout **out)
{
    static const plan_type type = {sizeof(SliceLayout), build_slices};

    return pattern_plan(context, a, PATTERN_SLICES, &type, out);
}

/* Lanes that have no entry left read the one past the end. */
spx_status slices_pack(context *context, plan *plan, const pattern &a, SpmvPlan &out)
{
    constexpr decltype(&pack<Code>) by_size[] = {pack<Code>, pack<uint16_t>, pack<uint32_t>, pack<uint2>,
                                                 pack<uint4>};
    const int64_t count = out.slices->sliced_entries;
    const size_t size = out.values.size_bytes;

    SPX_TRY(plan_allocate(context, plan, count + 1, size, &out.packed));
    return by_size[__builtin_ctzll(size)](context, a, out);
}
