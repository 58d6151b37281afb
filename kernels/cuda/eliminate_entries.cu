/* ILU(0) without a tape. A warp takes one entry: a[i, j] less the sum of l[i, k] u[k, j], in the order of k,
 * and over u[j, j] if it is of L. So the whole chip shares a long row. The rows go in level order. */
#include "kernels/cuda/eliminate.cuh"

extern "C" {
#include "kernels/transpose.h"
}

namespace
{

using namespace incomplete_lu;

constexpr int BLOCKS = 4;   /* on a multiprocessor, which leaves room for one more of others' */
constexpr int SEARCHES = 4; /* that a lane has under way */
constexpr unsigned long long TICKETS_A_LOOK = 4096, STOPPED = 1ULL << 62;

struct Work {
    Job job;
    csr by_column;
    indices places;              /* of its entries, by row */
    int64_t *starts;             /* each row's first ticket, in level order */
    unsigned long long *tickets; /* taken so far */
};

/* The indices of a row's or a column's entries before the pivot. */
struct List {
    const int32_t *indices;
    int64_t first;
    int count;
};

template <class T>
class Eliminator
{
    using V = Value<T>;
    using H = Handover<T>;

  public:
    __device__ explicit Eliminator(const Work &work)
        : work_(work), given_(work.job.given), out_(static_cast<T *>(given_.out)), vigil_(work.job.alarm)
    {
    }

    __device__ void run()
    {
        for (int64_t ticket; (ticket = take_ticket()) < work_.starts[given_.lower.rows];) {
            const int position =
                WarpSearch::first_true(0, static_cast<int>(given_.lower.rows),
                                       [&](int next) { return work_.starts[next + 1] > ticket; });
            const int32_t row = work_.job.order.turns[position];

            finish_entry(row, given_.lower.csr.offsets[row] + ticket - work_.starts[position]);
            if (ticket % TICKETS_A_LOOK == 0)
                vigil_.look();
            if (vigil_.has_given_up() && lane_index() == 0)
                atomicMax(work_.tickets, STOPPED);
        }
    }

  private:
    __device__ int64_t take_ticket() const
    {
        return __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(work_.tickets, 1) : 0, 0);
    }

    __device__ void finish_entry(int32_t row, int64_t p)
    {
        const csr &a = given_.lower.csr, &t = work_.by_column;
        const int64_t begin = a.offsets[row], split = given_.lower.splits[row];
        const int32_t column = a.columns[p], *rows = t.columns + t.offsets[column];
        const int above =
            WarpSearch::first_true(0, static_cast<int>(t.offsets[column + 1] - t.offsets[column]),
                                   [&](int k) { return rows[k] >= min(row, column); });
        T entry = subtract_products(Rules<T>::initial_entry(&given_, p, split),
                                    {a.columns + begin, begin, static_cast<int>(min(p, split) - begin)},
                                    {rows, t.offsets[column], above});

        if (p < split) {
            const T *pivot = out_ + given_.lower.splits[column];

            entry = Divisor<T>(await(pivot, H::load(pivot))).divide(entry);
        }
        if (lane_index() == 0 && !vigil_.has_given_up())
            H::store(out_ + p, H::fit(p == split ? Rules<T>::final_pivot(&given_, row, entry) : entry));
    }

    /* It walks along the shorter list, and searches the other. */
    __device__ T subtract_products(T entry, List of_l, List of_u)
    {
        const bool walks_l = of_l.count <= of_u.count;
        const List walked = walks_l ? of_l : of_u, searched = walks_l ? of_u : of_l;

#pragma unroll 1
        for (int first = 0, passed = 0; first < walked.count && !vigil_.has_given_up();
             first += SEARCHES * WARP) {
            int found[SEARCHES];

            passed = find_all(walked, first, searched, passed, found);
#pragma unroll
            for (int s = 0; s < SEARCHES; s++) {
                const int own = first + s * WARP + lane_index();

                entry = subtract_found(entry, found[s] >= 0, of_l.first + (walks_l ? own : found[s]),
                                       of_u.first + (walks_l ? found[s] : own));
            }
        }
        return entry;
    }

    /* Finds the next indices of `walked` from `passed` on, or gives -1. Returns how far the last one came. */
    STEP int find_all(List walked, int first, List searched, int passed, int (&found)[SEARCHES])
    {
        int32_t wanted[SEARCHES];

#pragma unroll
        for (int s = 0; s < SEARCHES; s++) {
            const int own = first + s * WARP + lane_index();

            wanted[s] = own < walked.count ? walked.indices[own] : -1;
            found[s] = passed;
        }
        for (int count = searched.count - passed; count > 1; count -= count / 2)
#pragma unroll
            for (int s = 0; s < SEARCHES; s++)
                found[s] += searched.indices[found[s] + count / 2] <= wanted[s] ? count / 2 : 0;
        passed = __shfl_sync(ALL_LANES, found[SEARCHES - 1], WARP - 1);
#pragma unroll
        for (int s = 0; s < SEARCHES; s++)
            found[s] = searched.indices[found[s]] == wanted[s] ? found[s] : -1;
        return passed;
    }

    __device__ T subtract_found(T entry, bool is_found, int64_t in_rows, int64_t in_columns)
    {
        unsigned lanes = __ballot_sync(ALL_LANES, is_found);

        if (!lanes)
            return entry;

        const T *of_l = out_ + in_rows,
                *of_u = is_found ? out_ + index_at(work_.places, in_columns) : nullptr;
        T l = is_found ? H::load(of_l) : T{}, u = is_found ? H::load(of_u) : T{};

        l = await(of_l, l);
        u = await(of_u, u);
        for (; lanes; lanes &= lanes - 1)
            entry = V::multiply_add(-from_lane(l, __ffs(lanes) - 1), from_lane(u, __ffs(lanes) - 1), entry);
        return entry;
    }

    /* Until no lane's x is pending. */
    __device__ T await(const T *from, T x)
    {
        for (unsigned polls = 0; __any_sync(ALL_LANES, H::is_pending(x)) && vigil_.goes_on(polls);) {
            if (polls > 16)
                __nanosleep(200);
            if (H::is_pending(x))
                x = H::load(from);
        }
        return x;
    }

    const Work &work_;
    const elimination &given_;
    T *out_;
    Vigil vigil_;
};

template <class T>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(sizeof(T) == 16 ? 3 : BLOCKS + 1, THREADS))
    entries_kernel(const __grid_constant__ Work work)
{
    Eliminator<T>(work).run();
}

__global__ void __launch_bounds__(THREADS) count_tickets(const __grid_constant__ Work work)
{
    const elimination &given = work.job.given;

    if (own_item() >= given.lower.rows)
        return;

    const int32_t row = work.job.order.turns[own_item()];
    work.starts[own_item()] =
        row < given.rows ? given.lower.csr.offsets[row + 1] - given.lower.csr.offsets[row] : 0;
}

} // namespace

spx_status incomplete_lu::launch_entries(context *context, const Job &job)
{
    const pattern &a = *job.given.pattern;
    const transposition *transposed;

    SPX_TRY(pattern_transposition(context, job.given.pattern, &transposed));

    Work work{job, {transposed->pattern->offsets, transposed->pattern->columns}, transposed->order};
    SPX_TRY(SCRATCH(context, work.starts, a.rows + 1));
    SPX_TRY(SCRATCH(context, work.tickets, 1));
    SPX_TRY(context_zero(context, work.tickets, sizeof *work.tickets));
    SPX_TRY(launch<count_tickets>(context, grid_over(a.rows, THREADS), work));
    SPX_TRY(counts_to_offsets(context, work.starts, a.rows, nullptr));
    return with_full_type(job.given.dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        const int64_t blocks = (sizeof(T) == 16 ? 2 : BLOCKS) * device_of(context).multiprocessors;

        return launch<entries_kernel<T>>(context, {std::min(blocks, ceil_div(a.nnz, WARPS)), THREADS}, work);
    });
}
