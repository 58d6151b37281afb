/* Finding the levels in one launch, with a thread for each row. */
#include "kernels/cuda/handover.cuh"
#include "kernels/cuda/levels.cuh"

namespace
{

constexpr int THREADS = 1024;
constexpr int NAP_NS = 50;
constexpr int UNKNOWN = -1;
constexpr int AT_ONCE = 4;     /* dependencies that a thread looks at */
constexpr int LONG_REST = 128; /* of a row: the whole warp looks at these */

struct Job {
    triangle part;
    int32_t *levels;
    int32_t *highest; /* level, and count of dependencies */
    unsigned *tickets;
};

/* The block's own rows' levels are in shared memory too, where they are seen ten times sooner. */
struct Known {
    const triangle &part;
    const volatile int32_t *near, *far;
    int32_t first_turn;

    __device__ int32_t turn_at(int64_t p) const
    {
        return static_cast<int32_t>(triangle_turn(&part, part.csr.columns[p]));
    }

    __device__ int level_of(int32_t turn) const
    {
        return turn >= first_turn ? near[turn - first_turn] : far[turn];
    }
};

/* Passes over what is known of one lane's long row. */
__device__ void help_lane(const Known &known, int lane, const Dependencies &row, int &rank, int &level)
{
    const int64_t first = __shfl_sync(ALL_LANES, row.first, lane);
    const int count = __shfl_sync(ALL_LANES, row.count, lane);
    int passed = __shfl_sync(ALL_LANES, rank, lane), highest = UNKNOWN;

    for (bool is_known = true; is_known && count - passed > LONG_REST; passed += is_known ? LONG_REST : 0) {
        int lowest = 0;

#pragma unroll
        for (int k = 0; k < LONG_REST; k += WARP) {
            const int found =
                known.level_of(known.turn_at(first + int64_t{passed + k + lane_index()} * row.direction));

            lowest = min(lowest, found);
            highest = max(highest, found);
        }
        is_known = __all_sync(ALL_LANES, lowest != UNKNOWN);
    }
    highest = -warp_min(-highest);
    if (lane_index() == lane) {
        rank = passed;
        level = max(level, highest + 1);
    }
}

/* Takes the dependencies on the warp's own rows off the row, and gives them as lanes. */
__device__ unsigned take_mates(const Known &known, Dependencies &row, int32_t warp_turn)
{
    unsigned mates = 0;

    for (int32_t turn; row.count > 0 && (turn = known.turn_at(row.position(row.count - 1))) >= warp_turn;
         row.count--)
        mates |= 1U << (turn - warp_turn);
    return mates;
}

/* Finishes the lanes that wait for nothing outside the warp, along chains of any length. Gives all done. */
__device__ unsigned settle(unsigned done, bool is_free, unsigned mates, unsigned needed, int &level)
{
    for (unsigned fresh; (fresh = __ballot_sync(ALL_LANES, is_free && !(mates & ~done)) & ~done);
         done |= fresh)
        for (unsigned lanes = fresh & needed; lanes; lanes &= lanes - 1) {
            const int theirs = __shfl_sync(ALL_LANES, level, __ffs(lanes) - 1);

            level = mates & lanes & -lanes ? max(level, theirs + 1) : level;
        }
    return done;
}

/* Looks at the next few dependencies, of which `awaited` are those still unknown. True if none is left. */
__device__ bool look(const Known &known, int (&awaited)[AT_ONCE], int &level)
{
    int found[AT_ONCE];
    bool has_all = true;

#pragma unroll
    for (int k = 0; k < AT_ONCE; k++)
        found[k] = awaited[k] == UNKNOWN ? UNKNOWN : known.level_of(awaited[k]);
#pragma unroll
    for (int k = 0; k < AT_ONCE; k++) {
        level = max(level, found[k] + 1);
        awaited[k] = found[k] == UNKNOWN ? awaited[k] : UNKNOWN;
        has_all &= awaited[k] == UNKNOWN;
    }
    return has_all;
}

/* A lane never waits by itself, since it may depend on another of its warp. */
__global__ void __launch_bounds__(THREADS, blocks_that_fit(2, THREADS))
    levels_kernel(const __grid_constant__ Job job)
{
    __shared__ int32_t near[THREADS];

    near[threadIdx.x] = UNKNOWN;

    const Known known{job.part, near, job.levels, static_cast<int32_t>(take_ticket(job.tickets) * THREADS)};
    const int32_t turn = known.first_turn + threadIdx.x;
    Dependencies row(job.part, min(int64_t{turn}, job.part.rows - 1));
    unsigned done = __ballot_sync(ALL_LANES, turn >= job.part.rows);

    row.count = has_lane(done) ? 0 : row.count;
    if (const int longest = -warp_min(-row.count); lane_index() == 0 && longest > job.highest[1])
        atomicMax(&job.highest[1], longest);

    const unsigned mates = take_mates(known, row, turn - lane_index()), needed = warp_or(mates);
    int rank = 0, level = 0, awaited[AT_ONCE];
    bool has_moved = true;

    for (Patience patience; done != ALL_LANES; patience.spend()) {
        const bool was_free = rank == row.count && !has_moved;

        if (has_moved)
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++)
                awaited[k] = k < row.count - rank ? known.turn_at(row.position(rank + k)) : UNKNOWN;
        has_moved = !was_free && look(known, awaited, level);
        if (!__any_sync(ALL_LANES, has_moved)) {
            __nanosleep(NAP_NS);
            continue;
        }
        rank += has_moved ? min(AT_ONCE, row.count - rank) : 0;

        const unsigned before = done;
        done = settle(done, rank == row.count, mates, needed, level);
        if (has_lane(done & ~before)) {
            atomicExch(&near[threadIdx.x], level);
            static_cast<volatile int32_t *>(job.levels)[turn] = level;
        }
        has_moved &= rank < row.count;
        for (unsigned lanes = __ballot_sync(ALL_LANES, has_moved && row.count - rank > LONG_REST &&
                                                           rank % LONG_REST == AT_ONCE);
             lanes; lanes &= lanes - 1)
            help_lane(known, __ffs(lanes) - 1, row, rank, level);
    }
    if (level = -warp_min(-level); lane_index() == 0 && level > job.highest[0])
        atomicMax(&job.highest[0], level);
}

spx_status build_levels(context *context, plan *plan, void *owner, void *payload)
{
    const triangle &part = static_cast<const TriangleOf *>(owner)->part;
    auto &out = *static_cast<Levels *>(payload);
    int32_t highest[2];

    SPX_TRY(PLAN_ALLOCATE(context, plan, out.of_turn, part.rows + 2));
    SPX_TRY(mark_pending(context, out.of_turn, (part.rows + 2) * sizeof *out.of_turn));
    SPX_TRY(
        launch<levels_kernel>(context, grid_over(part.rows, THREADS),
                              Job{part, out.of_turn, out.of_turn + part.rows, context->stream->counters}));
    SPX_TRY(context_copy_host(context, highest, out.of_turn + part.rows, sizeof highest));
    out.depth = highest[0] + 1;
    out.longest = highest[1];
    return SPX_OK;
}

spx_status build_order(context *context, plan *plan, void *owner, void *payload)
{
    const auto &[a, part] = *static_cast<const TriangleOf *>(owner);
    auto &order = *static_cast<LevelOrder *>(payload);
    const Levels *levels;
    int32_t *sorted;

    SPX_TRY(pattern_levels(context, a, part, &levels));
    order.depth = levels->depth;
    SPX_TRY(PLAN_ALLOCATE(context, plan, order.turns, part.rows));
    SPX_TRY(SCRATCH(context, sorted, part.rows));
    return sort_pairs(context, {part.rows,
                                bits_under(levels->depth),
                                indices_32(levels->of_turn),
                                indices_32(sorted),
                                {},
                                indices_32(order.turns)});
}

} // namespace

spx_status pattern_levels(context *context, pattern *a, const triangle &part, const Levels **out)
{
    static const plan_type type = {sizeof(Levels), build_levels};

    return triangle_plan(context, {a, part}, PATTERN_LOWER_LEVELS, &type, out);
}

spx_status pattern_level_order(context *context, pattern *a, const triangle &part, const LevelOrder **out)
{
    static const plan_type type = {sizeof(LevelOrder), build_order};

    return triangle_plan(context, {a, part}, PATTERN_LOWER_ORDER, &type, out);
}
