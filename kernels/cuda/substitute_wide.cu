/* T X = B from the CSR arrays, where levels are wide or right-hand sides many. Rows go in level order, with a
 * thread for each right-hand side, so that one wait serves all. */
#include "kernels/cuda/handover.cuh"
#include "kernels/cuda/levels.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int FEW_SIDES = 8; /* with more, a warp has too few rows, and more warps beat longer batches */
constexpr int64_t WIDE_LEVEL_ROWS = 2048; /* so loads in flight count for more than a level's delay */

template <class T>
struct Job {
    triangle part;
    const int32_t *order;
    const T *values, *pivots, *b;
    T *x;
    int64_t count, row_stride, count_stride;
    int width_log2; /* of a row's threads in one panel */
    unsigned panels;
    Tickets tickets;
};

/* Has AT_ONCE entries in hand, for SIDES right-hand sides. The batches end with the nearest entry, which is
 * mostly the last to be ready.
 */
template <class T, int AT_ONCE, int SIDES>
class Solver
{
    using V = Value<T>;
    using H = Handover<T>;

  public:
    __device__ Solver(const Job<T> &job, int32_t turn, int64_t side)
        : job_(job), row_(job.part, turn), index_(static_cast<int32_t>(triangle_turn(&job.part, turn))),
          x_(job.x + side * job.count_stride),
          first_(row_.count - max(ceil_div(row_.count, AT_ONCE), 1) * AT_ONCE),
          gap_(SIDES > 1 && side + (1 << job.width_log2) < job.count ? job.count_stride << job.width_log2 : 0)
    {
        for (int s = 0; s < SIDES; s++)
            rest_[s] = job.b[side * job.count_stride + s * gap_ + index_ * job.row_stride];
    }

    /* For a whole warp. A lane never waits by itself, since it may depend on another. */
    __device__ void solve(bool is_done)
    {
        const Divisor<T> divisor(job_.pivots ? T{job_.pivots[index_]} : V::make_wide(1, 0));
        bool has_moved = !is_done;

        for (Patience patience; !__all_sync(ALL_LANES, is_done); patience.spend()) {
            if (has_moved)
                fetch();
            has_moved = !is_done && look();
            if (has_moved) {
                subtract();
                if ((is_done = (first_ += AT_ONCE) == row_.count))
                    for (int s = 0; s < SIDES; s++)
                        H::store(x_ + s * gap_ + index_ * job_.row_stride,
                                 H::fit(job_.pivots ? divisor.divide(rest_[s]) : T{rest_[s]}));
                has_moved = !is_done;
            }
        }
    }

  private:
    __device__ void fetch()
    {
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            values_[k] = T{};
            for (T &x : known_[k])
                x = V::choose(first_ + k >= 0, H::pending(), T{});
            if (first_ + k >= 0) {
                columns_[k] = job_.part.csr.columns[row_.position(first_ + k)];
                values_[k] = job_.values[row_.position(first_ + k)];
            }
        }
    }

    /* True once the batch's x is all there. */
    __device__ bool look()
    {
        bool is_pending = false;

#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            for (int s = 0; s < SIDES; s++)
                if (H::is_pending(known_[k][s]))
                    known_[k][s] = H::load(x_ + s * gap_ + columns_[k] * job_.row_stride);
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            for (const T &x : known_[k])
                is_pending |= H::is_pending(x);
        return !is_pending;
    }

    __device__ void subtract()
    {
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            for (int s = 0; s < SIDES; s++)
                rest_[s] = V::multiply_add(-values_[k], known_[k][s], rest_[s]);
    }

    const Job<T> &job_;
    const Dependencies row_;
    const int32_t index_;
    T *const x_;
    int first_;
    const int64_t gap_; /* from one of its sides to the next */
    T rest_[SIDES], values_[AT_ONCE], known_[AT_ONCE][SIDES];
    int32_t columns_[AT_ONCE];
};

template <class T, int AT_ONCE, int SIDES = 1>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 16 ? 1
                                           : AT_ONCE > 4   ? 3
                                                         : 4) wide_kernel(const __grid_constant__ Job<T> job)
{
    job.tickets.take([&](unsigned ticket) {
        const int64_t position = (int64_t{ticket / job.panels} * THREADS + threadIdx.x) >> job.width_log2;
        const int64_t side = (int64_t{ticket % job.panels} * SIDES << job.width_log2) +
                             (threadIdx.x & ((1 << job.width_log2) - 1));

        Solver<T, AT_ONCE, SIDES>(job, job.order[min(position, job.part.rows - 1)], min(side, job.count - 1))
            .solve(position >= job.part.rows || side >= job.count);
    });
}

template <class T>
spx_status launch_wide(context *context, const substitution &given)
{
    const auto &order = *static_cast<const LevelOrder *>(given.plan);
    const bool takes_pairs = given.count > FEW_SIDES && given.triangle.rows >= WIDE_LEVEL_ROWS * order.depth;
    const int width_log2 = bits_under(std::min<int64_t>(given.count, WARP)) - takes_pairs;
    const int64_t panels = ceil_div(given.count, WARP);
    const Job<T> job{given.triangle,
                     order.turns,
                     static_cast<const T *>(given.matrix->values),
                     static_cast<const T *>(given.pivots),
                     static_cast<const T *>(given.b),
                     static_cast<T *>(given.x),
                     given.count,
                     given.row_stride,
                     given.count_stride,
                     width_log2,
                     static_cast<unsigned>(panels),
                     {context->stream->counters,
                      static_cast<unsigned>(ceil_div(given.triangle.rows << width_log2, THREADS) * panels)}};
    const Grid grid{job.tickets.blocks(context, order.depth), THREADS};

    if (takes_pairs)
        return launch<wide_kernel<T, 4, 2>>(context, grid, job);
    return given.count > FEW_SIDES ? launch<wide_kernel<T, 4>>(context, grid, job)
                                   : launch<wide_kernel<T, 8>>(context, grid, job);
}

} // namespace

spx_status cuda_substitute_wide(context *context, const substitution *job)
{
    return with_full_type(job->matrix->dtype,
                          [&](auto tag) { return launch_wide<typename decltype(tag)::type>(context, *job); });
}
