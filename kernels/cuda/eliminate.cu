/* ILU(0) from a tape. A warp takes a row, in level order, and each lane an operation. The lanes fetch their
 * values of U together, and then act in runs that do not depend on each other. */
#include "kernels/cuda/eliminate.cuh"

namespace
{

using namespace incomplete_lu;

/* Has WINDOWS x 32 operations in hand. */
template <class T, int WINDOWS>
class Player
{
    using V = Value<T>;
    using H = Handover<T>;
    static constexpr int BATCH = WINDOWS * WARP;

  public:
    __device__ Player(const Job &job, T *entries)
        : out_(static_cast<const T *>(job.given.out)), entries_(entries), vigil_(job.alarm)
    {
    }

    /* The batches end with the last operation, whose value is mostly the last to be ready. */
    __device__ void play(const Operation *operations, int count)
    {
        int first = count - ceil_div(count, BATCH) * BATCH;
        Operation next[WINDOWS];

        fetch(next, operations, first, count);
        for (; first < count && !vigil_.has_given_up(); first += BATCH) {
#pragma unroll
            for (int w = 0; w < WINDOWS; w++) {
                held_[w] = next[w];
                u_[w] = V::make_wide(1, 0);
                if (first + w * WARP + lane_index() >= 0)
                    u_[w] = H::load(out_ + held_[w].source);
            }
            fetch(next, operations, first + BATCH, count);
#pragma unroll
            for (int w = 0; w < WINDOWS; w++)
                play_window(w, __ballot_sync(ALL_LANES, first + w * WARP + lane_index() >= 0));
        }
    }

  private:
    STEP void fetch(Operation (&out)[WINDOWS], const Operation *operations, int first, int count)
    {
#pragma unroll
        for (int w = 0; w < WINDOWS; w++)
            if (first < count)
                out[w] = operations[max(first + w * WARP + lane_index(), 0)];
    }

    /* A run is a division and the subtractions that follow it, or what this window has of those. */
    __device__ void play_window(int w, unsigned left)
    {
        const Operation own = held_[w];
        const unsigned divisions = __ballot_sync(ALL_LANES, own.place == own.factor) & left;
        const unsigned starts = divisions | (left & -left), later = starts & ~lanes_so_far();
        const unsigned run =
            ((later & -later) - 1) & ~((1U << (31 - __clz((starts & lanes_so_far()) | 1))) - 1) & left;

        for (unsigned polls = 0; left; polls = 0) {
            unsigned pending;

            while ((pending = __ballot_sync(ALL_LANES, H::is_pending(u_[w])) & left) &&
                   has_next_run_in(pending, starts & left)) {
                if (!vigil_.goes_on(polls))
                    return;
                refresh(w);
            }

            const unsigned ready = left & ~__ballot_sync(ALL_LANES, pending & (run | lanes_so_far()));
            play_runs(own, u_[w], run, divisions, starts & ready);
            left &= ~ready;
        }
    }

    STEP bool has_next_run_in(unsigned lanes, unsigned starts)
    {
        const unsigned later = starts & (starts - 1);

        return lanes & ((later & -later) - 1);
    }

    /* Every lane of a run works the quotient out for itself. */
    __device__ void play_runs(Operation own, T u, unsigned run, unsigned divisions, unsigned starts) const
    {
        const T head = from_lane(u, __ffs(run) - 1);
        const bool is_due = run & starts;
        const Divisor<T> divisor(V::choose(is_due && run & divisions, head, V::make_wide(1, 0)));

        for (; starts; starts &= starts - 1) {
            const bool acts = run & starts & -starts && has_lane(run);
            const T entry = entries_[own.place], dividend = entries_[own.factor];
            T factor = divisor.divide_quickly(dividend);

            if (__any_sync(ALL_LANES, acts && !H::is_ordinary(factor)))
                factor = V::choose(run & divisions, divisor.divide(dividend), dividend);
            __syncwarp();
            if (acts)
                entries_[own.place] =
                    V::choose(own.place == own.factor, factor, V::multiply_add(-factor, u, entry));
            __syncwarp();
        }
    }

    __device__ void refresh(int first)
    {
#pragma unroll
        for (int w = 0; w < WINDOWS; w++)
            if (w >= first && H::is_pending(u_[w]))
                u_[w] = H::load(out_ + held_[w].source);
    }

    const T *out_;
    T *entries_;
    Vigil vigil_;
    Operation held_[WINDOWS];
    T u_[WINDOWS];
};

/* Hands a finished row's part of U to those that wait for it. */
template <class T>
__device__ void publish_upper(const Job &job, int32_t row, int64_t begin, int split, int length,
                              const T *entries)
{
    T *out = static_cast<T *>(job.given.out) + begin;

#pragma unroll 1
    for (int e = split + lane_index(); e < length; e += WARP) {
        T entry = entries[e];

        if (Value<T>::IS_COMPLEX && e == split)
            entry = Rules<T>::final_pivot(&job.given, row, entry);
        Handover<T>::store(out + e, Handover<T>::fit(entry));
        if (!Value<T>::IS_COMPLEX && e == split)
            Rules<T>::final_pivot(&job.given, row, entry);
    }
}

template <class T, int WINDOWS>
__device__ void eliminate_row(const Job &job, const Tape &tape, int64_t position, TapedRow row, T *entries)
{
    const int32_t index = job.order.turns[position];

#pragma unroll 2
    for (int e = lane_index(); e < row.length; e += WARP)
        entries[e] = Rules<T>::initial_entry(&job.given, row.begin + e, row.begin + row.split);
    __syncwarp();
    Player<T, WINDOWS>(job, entries).play(tape.operations + row.first, row.count);
    publish_upper(job, index, row.begin, row.split, row.length, entries);
#pragma unroll 1
    for (int e = lane_index(); e < row.split; e += WARP)
        static_cast<T *>(job.given.out)[row.begin + e] = entries[e];
}

template <class T, int WINDOWS>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(sizeof(T) == 16 ? 2
                                                           : WINDOWS > 1   ? 4
                                                                           : 6,
                                                           THREADS))
    tape_kernel(const __grid_constant__ Job job, const Tape tape, int staged)
{
    const int warp = uniform_warp_index();

    job.tickets.take([&](int64_t ticket) {
        const int64_t position = ticket * WARPS + warp;

        if (position >= job.given.rows)
            return;
        if (const TapedRow row = tape.rows[position]; row.length <= staged)
            eliminate_row<T, WINDOWS>(job, tape, position, row, shared_items<T>() + warp * staged);
        else
            eliminate_row<T, WINDOWS>(job, tape, position, row, static_cast<T *>(job.work) + row.begin);
    });
}

/* A matrix of few rows can spare the room for its longest one. */
int staged_entries(const context *context, const Tape &tape, int64_t rows, size_t size)
{
    constexpr int64_t FEW_ROWS = 1 << 16, USUAL_BYTES = 32 << 10;
    const int64_t room = rows <= FEW_ROWS ? device_of(context).shared_memory_bytes * 3 / 4 : USUAL_BYTES;

    return static_cast<int>(std::min<int64_t>(tape.longest, room / (WARPS * size)));
}

spx_status launch_tape(context *context, const Job &job, const Tape &tape, int staged)
{
    return with_full_type(job.given.dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        const Grid grid = job.grid(context, staged * sizeof(T));

        return tape.longest > 16 ? launch<tape_kernel<T, 4>>(context, grid, job, tape, staged)
                                 : launch<tape_kernel<T, 1>>(context, grid, job, tape, staged);
    });
}

/* Both kernels give the same bits, so a tape that does not fit is done without. */
spx_status find_tape(context *context, const Job &job, const Tape **out)
{
    const spx_status status =
        job.given.rows == job.given.lower.rows ? pattern_tape(context, job, out) : SPX_OK;

    if (*out && !(*out)->rows)
        *out = nullptr;
    return status == SPX_ERR_QUOTA || status == SPX_ERR_NO_MEMORY ? SPX_OK : status;
}

} // namespace

spx_status cuda_eliminate(context *context, const elimination *given)
{
    const pattern &a = *given->pattern;
    const size_t size = spx_dtype_size(given->dtype);
    const LevelOrder *order;
    const Tape *tape = nullptr;

    SPX_TRY(pattern_level_order(context, given->pattern, given->lower, &order));

    Job job{*given,
            *order,
            nullptr,
            &context->stream->pinned->alarm,
            {context->stream->counters, static_cast<unsigned>(ceil_div(a.rows, WARPS))}};
    SPX_TRY(find_tape(context, job, &tape));

    const int staged = tape ? staged_entries(context, *tape, a.rows, size) : 0;
    if (tape && tape->longest > staged)
        SPX_TRY(context_scratch(context, a.nnz, size, &job.work));
    context->alarm = &context->stream->pinned->alarm;
    *context->alarm = false;
    SPX_TRY(mark_pending(context, given->out, a.nnz * size));
    return tape ? launch_tape(context, job, *tape, staged) : launch_entries(context, job);
}
