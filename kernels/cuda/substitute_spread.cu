/* T x = b, on the spread layout of schedule.cuh. Every slice has a warp of its own, which starts dozens of
 * levels before its turn. So most of a long row is done by the time that its last x arrives. */
#include "kernels/cuda/handover.cuh"
#include "kernels/cuda/substitute.cuh"

namespace
{

constexpr int THREADS = 128, WARPS = THREADS / WARP;
constexpr int NAP_NS = 200;

template <class T>
class Slice
{
    using V = Value<T>;
    using H = Handover<T>;

  public:
    __device__ Slice(const PackedJob<T> &job, int64_t slice, unsigned side)
        : job_(job), slice_(slice), side_offset_(side * job.count_stride), gate_(job.schedule.gates[slice])
    {
    }

    __device__ void solve()
    {
        const int64_t begin = job_.schedule.slice_starts[slice_];
        int length = static_cast<int>(job_.schedule.slice_starts[slice_ + 1] - begin);
        int64_t lane = begin + (lane_index() < length ? lane_index() : 0);
        const LaneRow own = job_.schedule.rows[lane];
        const int lanes = 1 << own.lanes_log2(), widest = __shfl_sync(ALL_LANES, lanes, 0);
        const bool is_head = lane_index() < length && (lane_index() & (lanes - 1)) == 0;
        const unsigned index = job_.upper ? job_.last_row - own.spread_turn() : own.spread_turn();
        const Divisor<T> divisor(job_.pivots ? T{job_.pivots[index]} : V::make_wide(1, 0));
        T *const out = ready_now(x_at(index));
        T rest = is_head ? T{*element(job_.b, index)} : T{};

        for (Places places = job_.schedule.places[lane]; length > 0; length -= WARP, lane += WARP) {
            const Places now = places;

            if (length > WARP)
                places = job_.schedule.places[lane + WARP];
            rest = subtract(now, job_.values[lane], rest);
        }
        for (int mask = 1; mask < widest; mask *= 2) {
            const T other = V::exchange(rest, mask);

            if (mask < lanes)
                rest += other;
        }
        if (is_head)
            H::store(out, H::fit(job_.pivots ? divisor.divide(rest) : T{rest}));
    }

  private:
    template <class Element>
    __device__ Element *element(Element *array, unsigned index) const
    {
        return array + side_offset_ + uint64_t{index} * (job_.row_bytes / sizeof(T));
    }

    __device__ T *x_at(unsigned index) const
    {
        return element(job_.x, index);
    }

    __device__ T subtract(const Places &places, const LaneValues<T> values, T rest)
    {
        T x[LANE_ENTRIES];

#pragma unroll
        for (int k = 0; k < LANE_ENTRIES; k++)
            x[k] = V::choose(places.of[k] < 0, H::pending(), T{});
        for (Patience patience; !look(places, x); patience.spend())
            await_gate();
        return values.subtract_from(rest, x);
    }

    /* True once the warp has all of its x. */
    __device__ bool look(const Places &places, T (&x)[LANE_ENTRIES]) const
    {
#pragma unroll
        for (int k = 0; k < LANE_ENTRIES; k++)
            if (H::is_pending(x[k]))
                x[k] = H::load(x_at(~places.of[k]));
        return !H::any_pending(x);
    }

    /* Thousands of warps that each polled all their x would slow the few whose turn it is. */
    __device__ void await_gate()
    {
        if (gate_ == NO_GATE)
            return;
        for (Patience patience; H::is_pending(H::load(x_at(gate_))); patience.spend())
            __nanosleep(NAP_NS);
        gate_ = NO_GATE;
    }

    const PackedJob<T> &job_;
    const int64_t slice_, side_offset_;
    int32_t gate_;
};

template <class T>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(sizeof(T) == 16 ? 5 : 8, THREADS))
    spread_kernel(const __grid_constant__ PackedJob<T> job)
{
    const unsigned ticket = take_ticket(job.tickets);
    const int64_t slice = int64_t{ticket / job.count} * WARPS + uniform_warp_index();

    if (slice < job.schedule.slices)
        Slice<T>(job, slice, ticket % job.count).solve();
}

template <class T>
spx_status launch_spread(context *context, const substitution &given)
{
    const auto job = PackedJob<T>::of(context, given);

    return launch<spread_kernel<T>>(context, {ceil_div(job.schedule.slices, WARPS) * given.count, THREADS},
                                    job);
}

} // namespace

spx_status cuda_substitute_spread(context *context, const substitution *job)
{
    return with_full_type(job->matrix->dtype, [&](auto tag) {
        return launch_spread<typename decltype(tag)::type>(context, *job);
    });
}
