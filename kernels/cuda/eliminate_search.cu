/* ILU(0) without a tape. A warp takes a row, in level order. It finds where several rows of U meet its own
 * before it waits for them. */
#include "kernels/cuda/eliminate.cuh"

namespace
{

using namespace incomplete_lu;

constexpr int STAGED_ENTRIES = 128; /* a longer row is worked on in global memory */
constexpr int NOWHERE = -1;

/* Holds the first DEPTH x 32 entries of each of GROUP rows of U in registers. */
template <class T, int GROUP = 4, int DEPTH = 1>
class Row
{
    using V = Value<T>;
    using H = Handover<T>;
    static constexpr int HELD = DEPTH * WARP;

  public:
    __device__ Row(const Job &job, int32_t row, int64_t begin, int length, const int32_t *columns, T *entries)
        : job_(job), all_columns_(job.given.lower.csr.columns), out_(static_cast<T *>(job.given.out)),
          row_(row), begin_(begin), length_(length), columns_(columns), entries_(entries)
    {
    }

    /* The groups end with the row's last dependency, which is mostly the last to be ready. */
    __device__ void eliminate(int split)
    {
        if (length_ > STAGED_ENTRIES)
            vigil_.look();
        for (int first = (split - 1) % GROUP + 1 - GROUP; first < split && !vigil_.has_given_up();
             first += GROUP) {
            subtract_group(first);
            if (length_ > STAGED_ENTRIES && (first + GROUP) / GROUP % 32 == 31)
                vigil_.look();
        }
        publish_upper(job_, row_, begin_, split, length_, entries_);
    }

  private:
    /* Where the row has that column, after entry `after`. */
    __device__ int find(int32_t column, int after) const
    {
        const int e =
            ThreadSearch::first_true(after + 1, length_, [&](int m) { return columns_[m] >= column; });

        return e < length_ && columns_[e] == column ? e : NOWHERE;
    }

    /* The same for all that the lane holds, in steps whose loads overlap. */
    __device__ void find_all(const int32_t (&columns)[GROUP][DEPTH], int (&places)[GROUP][DEPTH]) const
    {
        for_each([&](int g, int d) { places[g][d] = 0; });
        for (int count = length_; count > 1; count -= count / 2)
            for_each([&](int g, int d) {
                places[g][d] += columns_[places[g][d] + count / 2] <= columns[g][d] ? count / 2 : 0;
            });
        for_each([&](int g, int d) {
            places[g][d] = columns_[places[g][d]] == columns[g][d] ? places[g][d] : NOWHERE;
        });
    }

    template <class Visit>
    STEP void for_each(Visit visit)
    {
#pragma unroll
        for (int g = 0; g < GROUP; g++)
#pragma unroll
            for (int d = 0; d < DEPTH; d++)
                visit(g, d);
    }

    /* For entries first to first + GROUP, of which the negative ones do not exist. Lane 0 holds the pivots.
     */
    __device__ void subtract_group(int first)
    {
        const int own = first + lane_index();
        const bool has_own = lane_index() < GROUP && own >= 0;
        const int64_t own_start = has_own ? job_.given.lower.splits[columns_[own]] : 0;
        const int own_count =
            has_own ? static_cast<int>(job_.given.lower.csr.offsets[columns_[own] + 1] - own_start) : 0;
        const auto start_of = [&](int g) { return __shfl_sync(ALL_LANES, own_start, g); };
        int32_t columns[GROUP][DEPTH];
        int places[GROUP][DEPTH];
        const T *sources[GROUP];
        T u[GROUP][DEPTH];

        for_each([&](int g, int d) {
            const int64_t p = start_of(g) + lane_index();
            const bool exists = d * WARP + lane_index() < __shfl_sync(ALL_LANES, own_count, g);

            sources[g] = out_ + p;
            columns[g][d] = exists ? all_columns_[p + d * WARP] : NOWHERE;
            u[g][d] = T{};
            if (exists)
                u[g][d] = H::load(sources[g] + d * WARP);
        });
        find_all(columns, places);

        const unsigned long_ones = __ballot_sync(ALL_LANES, own_count > HELD);
#pragma unroll
        for (int g = 0; g < GROUP; g++) {
            if (first + g < 0)
                continue;
            await(g, sources, u);

            const T factor = Divisor<T>(from_lane(u[g][0], 0)).divide(entries_[first + g]);
#pragma unroll
            for (int d = 0; d < DEPTH; d++)
                if (places[g][d] > first + g)
                    entries_[places[g][d]] = V::multiply_add(-factor, u[g][d], entries_[places[g][d]]);
            if (lane_index() == 0)
                out_[begin_ + first + g] = factor;
            if (long_ones >> g & 1)
                subtract_rest(first + g, factor, start_of(g) + HELD,
                              __shfl_sync(ALL_LANES, own_count, g) - HELD);
            __syncwarp();
        }
    }

    /* Waits for one row of the group, and meanwhile keeps the later ones fresh. */
    __device__ void await(int wanted, const T *const (&sources)[GROUP], T (&u)[GROUP][DEPTH])
    {
        const auto is_pending = [&] {
            return __any_sync(ALL_LANES, H::is_pending(u[wanted][0]) || H::is_pending(u[wanted][DEPTH - 1]));
        };

        for (unsigned polls = 0; is_pending() && vigil_.goes_on(polls);)
            for_each([&](int g, int d) {
                if (g >= wanted && H::is_pending(u[g][d]))
                    u[g][d] = H::load(sources[g] + d * WARP);
            });
    }

    /* What a long row of U has beyond that. It walks along the shorter row, and searches the other. */
    __device__ void subtract_rest(int e, T factor, int64_t start, int count)
    {
        const int after =
            ThreadSearch::first_true(
                e, length_, [&, least = all_columns_[start]](int m) { return columns_[m] >= least; }) -
            1;
        const int own_count = length_ - 1 - after;
        const bool walks_own = own_count < count / 2;

        for (int done = 0; done < (walks_own ? own_count : count) && own_count > 0; done += WARP) {
            const int rank = done + lane_index();
            int64_t p = start + rank;
            int place = NOWHERE;

            if (!walks_own && rank < count) {
                place = find(all_columns_[p], after);
            } else if (walks_own && rank < own_count) {
                p = column_lower_bound(all_columns_, start, start + count - 1, columns_[after + 1 + rank]);
                place = all_columns_[p] == columns_[after + 1 + rank] ? after + 1 + rank : NOWHERE;
            }

            T u{};
            unsigned polls = 0;
            do {
                if (place != NOWHERE)
                    u = H::load(out_ + p);
            } while (__any_sync(ALL_LANES, H::is_pending(u)) && vigil_.goes_on(polls));
            if (place != NOWHERE)
                entries_[place] = V::multiply_add(-factor, u, entries_[place]);
        }
    }

    const Job &job_;
    const int32_t *all_columns_;
    T *out_;
    int32_t row_;
    int64_t begin_;
    int length_;
    const int32_t *columns_;
    T *entries_;
    Vigil vigil_{job_.alarm};
};

template <class T>
__device__ void eliminate_row(const Job &job, int64_t position)
{
    __shared__ int32_t staged_columns[WARPS][STAGED_ENTRIES];
    const triangle &lower = job.given.lower;
    const int32_t row = position < lower.rows ? job.order.turns[position] : INT32_MAX;

    if (row >= job.given.rows)
        return;

    const int64_t begin = lower.csr.offsets[row];
    const int length = static_cast<int>(lower.csr.offsets[row + 1] - begin);
    const int split = static_cast<int>(lower.splits[row] - begin);
    const bool is_staged = length <= STAGED_ENTRIES;
    T *entries =
        is_staged ? shared_items<T>() + warp_index() * STAGED_ENTRIES : static_cast<T *>(job.work) + begin;

    for (int e = lane_index(); e < length; e += WARP) {
        const int32_t column = lower.csr.columns[begin + e];

        entries[e] = Rules<T>::initial_entry(&job.given, begin + e, begin + split);
        if (is_staged)
            staged_columns[warp_index()][e] = column;
    }
    __syncwarp();
    Row<T>(job, row, begin, length, is_staged ? staged_columns[warp_index()] : lower.csr.columns + begin,
           entries)
        .eliminate(split);
}

template <class T>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 16 ? 2 : 4)
    search_kernel(const __grid_constant__ Job job)
{
    job.tickets.take([&](int64_t ticket) { eliminate_row<T>(job, ticket * WARPS + uniform_warp_index()); });
}

} // namespace

spx_status incomplete_lu::launch_search(context *context, const Job &job)
{
    return with_full_type(job.given.dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        return launch<search_kernel<T>>(context, job.grid(context, STAGED_ENTRIES * sizeof(T)), job);
    });
}
