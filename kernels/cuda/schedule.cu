/* Building schedule.cuh's layout. A position is a row's place in the order by chunk, level and width. */
#include "kernels/cuda/schedule.cuh"

#include "kernels/cuda/warp.cuh"

#include <cmath>

namespace
{

constexpr int THREADS = 256;
constexpr int WIDTH_BITS = 3, WARP_LOG2 = 5;
constexpr int GATE_LEVELS = 10;

struct Builder {
    triangle part;
    Schedule out;
    const int32_t *levels;
    int level_bits;
    indices keys, sorted_keys;
    int32_t *turns;                        /* by position */
    int32_t *slots;                        /* by turn */
    int64_t *lane_offsets, *slice_offsets; /* by position */
    int32_t *lane_positions;
};

__device__ int64_t lanes_for(int entries)
{
    const int64_t least = max(ceil_div(int64_t{entries}, LANE_ENTRIES), int64_t{1});

    return least >= WARP ? ceil_div(least, WARP) * WARP : 1 << (32 - __clz(static_cast<int>(least) - 1));
}

__device__ int width_log2(int64_t lanes)
{
    return lanes >= WARP ? WARP_LOG2 : __ffs(static_cast<int>(lanes)) - 1;
}

/* Wide rows come first, which aligns every row's lanes. */
__global__ void __launch_bounds__(THREADS) make_keys(const __grid_constant__ Builder b)
{
    const int64_t turn = own_item();

    if (turn < b.part.rows)
        set_index(b.keys, turn,
                  (turn / b.out.chunk_rows << b.level_bits | b.levels[turn]) << WIDTH_BITS |
                      (WARP_LOG2 - width_log2(lanes_for(Dependencies(b.part, turn).count))));
}

__global__ void __launch_bounds__(THREADS) count_lanes(const __grid_constant__ Builder b)
{
    const int64_t position = own_item();

    if (position >= b.part.rows)
        return;
    b.lane_offsets[position] = lanes_for(Dependencies(b.part, b.turns[position]).count);
    b.slots[b.turns[position]] = static_cast<int32_t>(position) % b.out.chunk_rows + 1;
}

__global__ void __launch_bounds__(THREADS) mark_slices(const __grid_constant__ Builder b)
{
    const int64_t position = own_item();

    if (position >= b.part.rows)
        return;

    const int64_t level = index_at(b.sorted_keys, position) >> WIDTH_BITS;
    const int64_t first = ThreadSearch::first_true(
        position - static_cast<int32_t>(position) % b.out.chunk_rows, position,
        [&](int64_t other) { return index_at(b.sorted_keys, other) >> WIDTH_BITS == level; });
    b.slice_offsets[position] = (b.lane_offsets[position] - b.lane_offsets[first]) % WARP == 0;
}

/* The first row of an earlier level. */
__device__ int32_t gate_of(const Builder &b, int32_t position)
{
    const auto level_at = [&](int32_t other) { return index_at(b.sorted_keys, other) >> WIDTH_BITS; };
    const int64_t level = level_at(position) - GATE_LEVELS;

    if (level < 0)
        return NO_GATE;

    const int32_t first =
        ThreadSearch::first_true(0, position, [&](int32_t other) { return level_at(other) >= level; });
    return static_cast<int32_t>(triangle_turn(&b.part, b.turns[first]));
}

__device__ void list_starts(const Builder &b, int32_t position, int64_t lane)
{
    const int64_t slice = b.slice_offsets[position], slices = b.slice_offsets[b.part.rows];

    if (b.slice_offsets[position + 1] > slice) {
        b.out.slice_starts[slice] = lane;
        if (b.out.is_spread)
            b.out.gates[slice] = gate_of(b, position);
    }
    if (position % b.out.chunk_rows == 0)
        b.out.chunk_starts[position / b.out.chunk_rows] = slice;
    if (position == 0) {
        b.out.slice_starts[slices] = b.out.lanes;
        b.out.chunk_starts[b.out.chunks] = slices;
    }
}

__global__ void __launch_bounds__(THREADS) fill_lanes(const __grid_constant__ Builder b)
{
    const int64_t lane = own_item();

    if (lane >= b.out.lanes)
        return;

    const int32_t position = b.lane_positions[lane], turn = b.turns[position];
    const int32_t first_turn = turn - turn % b.out.chunk_rows;
    const int64_t rank = (lane - b.lane_offsets[position]) * LANE_ENTRIES;
    const Dependencies row(b.part, turn);
    Places places{};

#pragma unroll
    for (int k = 0; k < LANE_ENTRIES; k++)
        if (rank + k < row.count) {
            const int32_t column = b.part.csr.columns[row.position(rank + k)];
            const int64_t needed = triangle_turn(&b.part, column);

            places.of[k] = needed >= first_turn && !b.out.is_spread ? b.slots[needed] : ~column;
        }
    b.out.places[lane] = places;
    b.out.sources[lane] = row.position(rank);
    b.out.rows[lane] = LaneRow(turn - first_turn, b.out.is_spread ? 0 : position - first_turn + 1,
                               width_log2(lanes_for(row.count)));
    if (rank == 0)
        list_starts(b, position, lane);
}

/* Each chunk adds a slow hand-over to the longest chain, and takes its share of the entries off the others.
 * The widest type must fit into shared memory. */
int32_t chunk_rows_of(const context *context, const pattern &a)
{
    constexpr int64_t ENTRIES_PER_HANDOVER = 300, MOST_ROWS = 8191;
    constexpr int64_t ONE_CHUNK_ENTRIES = 4096, MOST_SHARERS = 128;
    const int64_t chunks = a.nnz <= ONE_CHUNK_ENTRIES
                               ? 1
                               : std::min<int64_t>(std::sqrt(a.nnz / ENTRIES_PER_HANDOVER), MOST_SHARERS);
    const int64_t fitting = device_of(context).shared_memory_bytes / sizeof(c128) - 64;
    const int64_t least_chunks = ceil_div(a.rows, std::min(MOST_ROWS, fitting));

    return static_cast<int32_t>(ceil_div(a.rows, std::max(chunks, least_chunks)));
}

/* A chunk's warps come to a row only at its turn, so long rows along a chain would add up. Spreading makes
 * every hand-over a slow one, which takes wide levels to repay; or very wide ones, without long rows. */
bool goes_spread(const pattern &a, const Levels &levels)
{
    const int64_t level_entries = levels.longest > LONG_ROW ? 3000 : 100000;

    return a.rows <= LaneRow::MOST_SPREAD_ROWS && a.nnz > level_entries * levels.depth;
}

spx_status order_rows(context *context, Builder &b)
{
    const int64_t rows = b.part.rows;
    const int bits = bits_under(b.out.chunks) + b.level_bits + WIDTH_BITS;

    SPX_TRY(scratch_indices(context, rows, int64_t{1} << bits, &b.keys));
    SPX_TRY(scratch_indices(context, rows, int64_t{1} << bits, &b.sorted_keys));
    SPX_TRY(SCRATCH(context, b.turns, rows));
    SPX_TRY(launch<make_keys>(context, grid_over(rows, THREADS), b));
    return sort_pairs(context, {rows, bits, b.keys, b.sorted_keys, {}, indices_32(b.turns)});
}

spx_status cut_slices(context *context, Builder &b)
{
    const int64_t rows = b.part.rows;

    SPX_TRY(SCRATCH(context, b.slots, rows));
    SPX_TRY(SCRATCH(context, b.lane_offsets, rows + 1));
    SPX_TRY(SCRATCH(context, b.slice_offsets, rows + 1));
    SPX_TRY(launch<count_lanes>(context, grid_over(rows, THREADS), b));
    SPX_TRY(counts_to_offsets(context, b.lane_offsets, rows, &b.out.lanes));
    SPX_TRY(launch<mark_slices>(context, grid_over(rows, THREADS), b));
    return counts_to_offsets(context, b.slice_offsets, rows, &b.out.slices);
}

spx_status build_schedule(context *context, plan *plan, void *owner, void *payload)
{
    const auto &[a, part] = *static_cast<const TriangleOf *>(owner);
    const Levels *levels;

    SPX_TRY(pattern_levels(context, a, part, &levels));

    const bool is_spread = goes_spread(*a, *levels);
    const int32_t chunk_rows = is_spread ? static_cast<int32_t>(a->rows) : chunk_rows_of(context, *a);
    Builder b{part,
              {chunk_rows, static_cast<int32_t>(ceil_div(a->rows, chunk_rows)), levels->depth,
               levels->longest, is_spread},
              levels->of_turn,
              bits_under(levels->depth)};
    SPX_TRY(order_rows(context, b));
    SPX_TRY(cut_slices(context, b));

    SPX_TRY(PLAN_ALLOCATE(context, plan, b.out.chunk_starts, b.out.chunks + 1));
    SPX_TRY(PLAN_ALLOCATE(context, plan, b.out.slice_starts, b.out.slices + 1));
    SPX_TRY(PLAN_ALLOCATE(context, plan, b.out.rows, b.out.lanes));
    SPX_TRY(PLAN_ALLOCATE(context, plan, b.out.places, b.out.lanes));
    SPX_TRY(PLAN_ALLOCATE(context, plan, b.out.sources, b.out.lanes));
    if (is_spread)
        SPX_TRY(PLAN_ALLOCATE(context, plan, b.out.gates, b.out.slices));
    SPX_TRY(SCRATCH(context, b.lane_positions, b.out.lanes));
    SPX_TRY(expand_offsets(context, b.lane_positions, b.lane_offsets, a->rows, b.out.lanes));
    SPX_TRY(launch<fill_lanes>(context, grid_over(b.out.lanes, THREADS), b));
    *static_cast<Schedule *>(payload) = b.out;
    return SPX_OK;
}

__global__ void __launch_bounds__(THREADS)
    pack_values(void *out, const Schedule schedule, const void *values, int direction, size_t size)
{
    const int64_t item = own_item(), lane = item / LANE_ENTRIES;
    const int k = threadIdx.x % LANE_ENTRIES;

    if (lane < schedule.lanes)
        move_element(out, item, values,
                     schedule.places[lane].of[k] ? schedule.sources[lane] + k * direction : -1, size);
}

struct WantedTriangle {
    const matrix *a;
    triangle part;
};

spx_status build_packed(context *context, plan *plan, void *owner, void *payload)
{
    static const plan_type type = {sizeof(Schedule), build_schedule};
    const auto &[a, part] = *static_cast<const WantedTriangle *>(owner);
    auto &out = *static_cast<PackedTriangle *>(payload);
    const size_t size = spx_dtype_size(a->dtype);
    const Schedule *schedule;

    SPX_TRY(triangle_plan(context, {a->pattern, part}, PATTERN_LOWER_SCHEDULE, &type, &schedule));
    SPX_TRY(plan_depend(plan, schedule));
    out.schedule = *schedule;
    SPX_TRY(plan_allocate(context, plan, schedule->lanes * LANE_ENTRIES, size, &out.values));
    return launch<pack_values>(context, grid_over(schedule->lanes * LANE_ENTRIES, THREADS), out.values,
                               *schedule, static_cast<const void *>(a->values), part.upper ? -1 : 1, size);
}

} // namespace

spx_status matrix_packed_triangle(context *context, matrix *a, const triangle &part,
                                  const PackedTriangle **out)
{
    static const plan_type type = {sizeof(PackedTriangle), build_packed};
    WantedTriangle wanted{a, part};

    return plan_get(context, &a->plans[part.upper ? MATRIX_UPPER : MATRIX_LOWER], &type, &wanted,
                    a->values_buffer->account, out);
}
