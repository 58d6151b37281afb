/* T x = b, on the layout of schedule.cuh. A block solves one chunk for one right-hand side. Its warps take
 * the slices in turn, and each does all that it can before it waits. */
#include "kernels/cuda/handover.cuh"
#include "kernels/cuda/substitute.cuh"

namespace
{

constexpr int THREADS = 512;

enum Variant { BY_CHUNKS, SPREAD, WIDE };

/* A lane's entries, and the x that they multiply. */
template <class T>
class Terms
{
    using H = Handover<T>;

  public:
    /* Asks for the x of other chunks. */
    __device__ Terms(const Places &places, const LaneValues<T> &values, const char *x, unsigned row_bytes,
                     unsigned slots)
        : values_(values)
    {
        int latest = 0;

#pragma unroll
        for (int k = 0; k < LANE_ENTRIES; k++) {
            const int place = places.of[k];

            near_[k] = ready_now(place < 0 ? FAR : slots + place * static_cast<unsigned>(sizeof(T)));
            far_[k] = reinterpret_cast<const T *>(x + uint64_t{static_cast<unsigned>(~place)} * row_bytes);
            x_[k] = T{};
            if (place < 0)
                x_[k] = H::load(far_[k]);
            latest = max(latest, place);
        }
        latest_ = slots - warp_min(-latest) * static_cast<unsigned>(sizeof(T));
    }

    __device__ void await_far()
    {
        for (Patience patience; any_pending();) {
            patience.spend_slowly();
#pragma unroll
            for (int k = 0; k < LANE_ENTRIES; k++)
                if (H::is_pending(x_[k]))
                    x_[k] = H::load(far_[k]);
        }
    }

    /* Waiting on one slot leaves shared memory to the warp that has work. The others are mostly there too. */
    __device__ void await_latest() const
    {
#pragma unroll 1
        for (unsigned polls = 0; polls < UINT32_MAX && H::is_pending(H::load(latest_));)
            polls++;
    }

    __device__ void load_near()
    {
#pragma unroll
        for (int k = 0; k < LANE_ENTRIES; k++)
            if (near_[k] != FAR)
                x_[k] = H::load(near_[k]);
    }

    __device__ bool any_pending() const
    {
        return H::any_pending(x_);
    }

    __device__ T subtract_from(T rest) const
    {
        return values_.subtract_from(rest, x_);
    }

  private:
    static constexpr unsigned FAR = UINT32_MAX;

    LaneValues<T> values_;
    T x_[LANE_ENTRIES];
    const T *far_[LANE_ENTRIES];
    unsigned near_[LANE_ENTRIES], latest_;
};

/* A lane's row. Only its first lane, the head, has a slot. */
template <class T, bool IS_UNIT>
struct Row {
    using V = Value<T>;
    using H = Handover<T>;

    T rest;
    Divisor<T> divisor;
    T *out;
    unsigned slot;
    int lanes;

    /* Between a level and the next there is only this. A pending x is NaN, so an ordinary result needs no
     * more checks, and is stored at once. */
    template <int STEPS>
    __device__ void finish(Terms<T> &terms) const
    {
        terms.await_latest();
        for (Patience patience;; patience.spend()) {
            terms.load_near();

            T sum = terms.subtract_from(rest);
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                const T other = V::exchange(sum, 1 << step);

                if (1 << step < lanes)
                    sum += other;
            }

            const T solved = IS_UNIT ? sum : divisor.divide_quickly(sum);
            const bool is_ordinary = H::is_ordinary(solved);
            if (is_ordinary)
                store(solved);
            if (__all_sync(ALL_LANES, is_ordinary || !slot))
                return;
            if (!terms.any_pending()) {
                if (!is_ordinary)
                    store(H::fit(IS_UNIT ? sum : divisor.divide_slowly(sum)));
                return;
            }
        }
    }

    __device__ void store(T solved) const
    {
        if (slot) {
            H::store(slot, solved);
            H::store(out, solved);
        }
    }
};

template <class T, bool IS_UNIT>
class Chunk
{
  public:
    __device__ Chunk(const PackedJob<T> &job, unsigned chunk, unsigned side)
        : job_(job), b_(reinterpret_cast<const char *>(job.b + side * job.count_stride)),
          x_(ready_now(reinterpret_cast<char *>(job.x + side * job.count_stride))),
          first_turn_(chunk * job.schedule.chunk_rows),
          slots_(ready_now(static_cast<unsigned>(__cvta_generic_to_shared(shared_items<T>()))))
    {
    }

    __device__ void solve_slice(int64_t begin, int length) const
    {
        const bool is_active = lane_index() < length;
        int64_t lane = begin + (is_active ? lane_index() : 0);
        const LaneRow own = job_.schedule.rows[lane];
        Places places = job_.schedule.places[lane];
        LaneValues<T> values = job_.values[lane];
        const int lanes = 1 << own.lanes_log2(), steps = __shfl_sync(ALL_LANES, own.lanes_log2(), 0);
        const bool is_head = is_active && (lane_index() & (lanes - 1)) == 0;
        const unsigned turn = first_turn_ + own.turn(), index = job_.upper ? job_.last_row - turn : turn;
        const uint64_t offset = uint64_t{index} * job_.row_bytes;
        const T pivot = IS_UNIT ? Value<T>::make_wide(1, 0) : T{job_.pivots[index]};
        T rest{};

        if (is_head)
            rest = *reinterpret_cast<const T *>(b_ + offset);
        for (; length > WARP; length -= WARP) {
            Terms<T> terms(places, values, x_, job_.row_bytes, slots_);

            lane += WARP;
            places = job_.schedule.places[lane];
            values = job_.values[lane];
            ask_ahead(lane);
            rest = subtract_all(terms, rest);
        }

        Terms<T> terms(places, values, x_, job_.row_bytes, slots_);
        ask_ahead(lane);

        const Row<T, IS_UNIT> row{
            rest, Divisor<T>(pivot), ready_now(reinterpret_cast<T *>(x_ + offset)),
            ready_now(is_head ? slots_ + own.slot() * static_cast<unsigned>(sizeof(T)) : 0),
            ready_now(lanes)};
        terms.await_far();
        finish<0>(row, terms, steps);
    }

  private:
    template <int STEPS>
    STEP void finish(const Row<T, IS_UNIT> &row, Terms<T> &terms, int steps)
    {
        if (STEPS == 5 || steps == STEPS)
            row.template finish<STEPS>(terms);
        else if constexpr (STEPS < 5)
            finish<STEPS + 1>(row, terms, steps);
    }

    __device__ T subtract_all(Terms<T> &terms, T rest) const
    {
        terms.await_far();
        terms.await_latest();
        terms.load_near();
        for (Patience patience; terms.any_pending(); patience.spend())
            terms.load_near();
        return terms.subtract_from(rest);
    }

    /* The lanes that the block comes to a few rounds later. */
    __device__ void ask_ahead(int64_t lane) const
    {
        const int64_t later = lane + 2 * THREADS;

        if (later >= job_.schedule.lanes)
            return;
        asm volatile("prefetch.global.L2 [%0];" ::"l"(job_.schedule.rows + later));
        asm volatile("prefetch.global.L2 [%0];" ::"l"(job_.schedule.places + later));
        asm volatile("prefetch.global.L2 [%0];" ::"l"(job_.values + later));
    }

    const PackedJob<T> &job_;
    const char *b_;
    char *x_;
    unsigned first_turn_, slots_;
};

template <class T, bool IS_UNIT>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 16 ? 1 : 2)
    substitute_kernel(const __grid_constant__ PackedJob<T> job)
{
    const Schedule &schedule = job.schedule;

    for (int slot = threadIdx.x; slot <= schedule.chunk_rows; slot += THREADS)
        shared_items<T>()[slot] = Value<T>::choose(slot == 0, T{}, Handover<T>::pending());

    const unsigned ticket = take_ticket(job.tickets), number = ticket / job.count;
    const Chunk<T, IS_UNIT> chunk(job, number, ticket % job.count);
    const int64_t *starts = schedule.slice_starts + schedule.chunk_starts[number];
    const int slices = static_cast<int>(schedule.chunk_starts[number + 1] - schedule.chunk_starts[number]);
    const auto bounds = [&](int slice) { return starts[min(slice + lane_index() % 2, slices)]; };
    int slice = uniform_warp_index();

    for (int64_t next = bounds(slice); slice < slices;) {
        const int64_t begin = __shfl_sync(ALL_LANES, next, 0);
        const int length = __shfl_sync(ALL_LANES, static_cast<int>(next - begin), 1);

        next = bounds(slice += THREADS / WARP);
        chunk.solve_slice(begin, length);
    }
}

template <class T>
spx_status launch_typed(context *context, const substitution &given)
{
    const auto job = PackedJob<T>::of(context, given);
    const Grid grid{job.schedule.chunks * given.count, THREADS, (job.schedule.chunk_rows + 1) * sizeof(T)};

    return given.unit ? launch<substitute_kernel<T, true>>(context, grid, job)
                      : launch<substitute_kernel<T, false>>(context, grid, job);
}

/* Chunks take each right-hand side by itself, about a slice a nanosecond. The wide kernel takes a microsecond
 * a level, and longer over long rows. */
bool goes_wide(const Schedule &schedule, const substitution &job)
{
    constexpr int64_t MOST_SIDES = 1 << 20, SLICES_PER_LEVEL = 800;

    if (job.count > MOST_SIDES ||
        job.count * (schedule.is_spread ? schedule.slices : schedule.chunks) > INT32_MAX)
        return true;
    return schedule.longest <= LONG_ROW && (job.count > 1 || !schedule.is_spread) &&
           job.count * schedule.slices > SLICES_PER_LEVEL * int64_t{schedule.depth};
}

} // namespace

spx_status cuda_plan_substitution(context *context, substitution *job)
{
    constexpr size_t LEVEL_BYTES = 400000;
    const PackedTriangle *packed;
    const LevelOrder *order;

    SPX_TRY(matrix_packed_triangle(context, job->matrix, job->triangle, &packed));
    job->plan = packed;
    job->variant = packed->schedule.is_spread ? SPREAD : BY_CHUNKS;
    job->delay_bytes = packed->schedule.depth * LEVEL_BYTES;
    if (!goes_wide(packed->schedule, *job))
        return SPX_OK;
    SPX_TRY(pattern_level_order(context, job->matrix->pattern, job->triangle, &order));
    job->plan = order;
    job->variant = WIDE;
    return SPX_OK;
}

spx_status cuda_substitute(context *context, const substitution *job)
{
    const int64_t span =
        (job->triangle.rows - 1) * job->row_stride + (job->count - 1) * job->count_stride + 1;

    if (job->variant != BY_CHUNKS || static_cast<const PackedTriangle *>(job->plan)->schedule.chunks > 1)
        SPX_TRY(mark_pending(context, job->x, span * spx_dtype_size(job->matrix->dtype)));
    if (job->variant == SPREAD)
        return cuda_substitute_spread(context, job);
    if (job->variant == WIDE)
        return cuda_substitute_wide(context, job);
    return with_full_type(job->matrix->dtype, [&](auto tag) {
        return launch_typed<typename decltype(tag)::type>(context, *job);
    });
}
