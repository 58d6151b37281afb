/* The tiny rows of A B. A thread merges its row's few runs, with their heads in registers, so the columns
 * come out sorted and no table is needed. */
#include "kernels/cuda/spgemm_sums.cuh"

namespace sparse_product
{
namespace
{

constexpr int THREADS = LIGHT_WARPS * WARP;
constexpr int MOST_PRODUCTS = 128;
constexpr int STAGED = 8; /* entries of each row, which a warp then stores together */

class Merger
{
  public:
    /* A row that is absent, or does not fit, has no entries. */
    __device__ Merger(const Job &job, int64_t row) : columns_(job.b.columns)
    {
        const int runs = row < job.end_row ? job.a.length(row) : 0;
        int products = 0;

#pragma unroll
        for (int k = 0; k < TINY_RUNS; k++) {
            const Run run = k < runs ? Run::of_entry(job, job.a.offsets[row] + k) : Run{};

            places_[k] = static_cast<int>(run.start);
            ends_[k] = places_[k] + run.length;
            products += min(run.length, MOST_PRODUCTS + 1);
        }
        fits = runs <= TINY_RUNS && products <= MOST_PRODUCTS;
#pragma unroll
        for (int k = 0; k < TINY_RUNS; k++)
            heads_[k] = fits ? head(k) : NO_COLUMN;
    }

    /* NO_COLUMN at the row's end. */
    __device__ int32_t next_column() const
    {
        int32_t least = NO_COLUMN;

#pragma unroll
        for (const int32_t column : heads_)
            least = min(least, column);
        return least;
    }

    /* Calls visit(run, position in B) on the products in the next column, in A's order, and moves past them.
     */
    template <class Visit>
    __device__ void take(int32_t column, Visit visit)
    {
#pragma unroll
        for (int k = 0; k < TINY_RUNS; k++)
            if (heads_[k] == column) {
                visit(k, places_[k]++);
                heads_[k] = head(k);
            }
    }

    bool fits;

  private:
    __device__ int32_t head(int k) const
    {
        return places_[k] < ends_[k] ? __ldg(columns_ + places_[k]) : NO_COLUMN;
    }

    const int32_t *columns_;
    int places_[TINY_RUNS], ends_[TINY_RUNS];
    int32_t heads_[TINY_RUNS];
};

__device__ int64_t own_row(const Job &job)
{
    return min(job.first_row + int64_t{blockIdx.x} * THREADS + threadIdx.x, job.end_row);
}

__global__ void __launch_bounds__(THREADS) count_tiny(const __grid_constant__ Job job)
{
    const int64_t row = own_row(job);
    Merger merger(job, row);
    int entries = 0;

    for (int32_t column; (column = merger.next_column()) != NO_COLUMN; entries++)
        merger.take(column, [](int, int) {});
    if (row < job.end_row)
        job.c.offsets[row] = merger.fits ? entries : UNCOUNTED;
    add_to_census(job.tally->narrow, entries, !merger.fits);
}

/* One thread's row. */
template <class T>
class Filler
{
    using wide = typename Value<T>::wide;

  public:
    /* A warp's. A gap after each row's entries keeps the lanes in different banks. */
    struct Stage {
        int32_t columns[WARP * (STAGED + 1)];
        Cells<T, WARP *(STAGED + 1)> values;
    };

    __device__ Filler(const Job &job, int64_t row)
        : job_(job), merger_(job, row), start_(job.c.offsets[row]),
          left_(row < job.end_row ? job.c.length(row) : 0)
    {
        const T *a = static_cast<const T *>(job.a.values) + job.a.offsets[row];

        if (!merger_.fits && left_ > 0) {
            job.c.columns[start_] = UNFILLED;
            left_ = 0;
        }
#pragma unroll
        for (int k = 0; k < TINY_RUNS; k++)
            factors_[k] = left_ > 0 && k < job.a.length(row) ? Value<T>::widen(a[k]) : wide{};
    }

    __device__ void fill(Stage &stage)
    {
        const wide alpha = Value<T>::scalar_value(job_.alpha);

        for (; __any_sync(ALL_LANES, left_ > 0); left_ -= STAGED, start_ += STAGED) {
#pragma unroll 1
            for (int n = 0; n < min(left_, STAGED); n++) {
                const int place = lane_index() * (STAGED + 1) + n;
                const int32_t column = stage.columns[place] = merger_.next_column();

                stage.values[place] = Sum<T>::finish(alpha, sum_column(column));
            }
            __syncwarp();
            store(stage);
            __syncwarp();
        }
    }

  private:
    /* All the loads go out before the first sum. */
    __device__ wide sum_column(int32_t column)
    {
        T values[TINY_RUNS];
        bool exists[TINY_RUNS] = {};
        wide sum = Sum<T>::empty();

        merger_.take(column, [&](int k, int position) {
            values[k] = ::Run<T, 1>::cached(static_cast<const T *>(job_.b.values) + position)[0];
            exists[k] = true;
        });
#pragma unroll
        for (int k = 0; k < TINY_RUNS; k++)
            if (exists[k])
                sum += Sum<T>::term(factors_[k], values[k]);
        return sum;
    }

    __device__ void store(Stage &stage) const
    {
        const int n = lane_index() % STAGED;

#pragma unroll
        for (int first = 0; first < WARP; first += WARP / STAGED) {
            const int owner = first + lane_index() / STAGED, place = owner * (STAGED + 1) + n;
            const int64_t position = __shfl_sync(ALL_LANES, start_, owner) + n;

            if (n < __shfl_sync(ALL_LANES, left_, owner)) {
                job_.c.columns[position] = stage.columns[place];
                static_cast<T *>(job_.c.values)[position] = stage.values[place];
            }
        }
    }

    const Job &job_;
    Merger merger_;
    int64_t start_;
    int left_;
    wide factors_[TINY_RUNS];
};

template <class T>
__global__ void __launch_bounds__(THREADS) fill_tiny(const __grid_constant__ Job job)
{
    __shared__ typename Filler<T>::Stage stages[LIGHT_WARPS];

    Filler<T>(job, own_row(job)).fill(stages[warp_index()]);
}

Grid grid_of(const Job &job)
{
    return {ceil_div(job.end_row - job.first_row, THREADS), THREADS};
}

} // namespace

spx_status count_tiny_rows(context *context, const Job &job)
{
    return launch<count_tiny>(context, grid_of(job), job);
}

spx_status fill_tiny_rows(context *context, spx_dtype dtype, const Job &job)
{
    return with_type(dtype, [&](auto tag) {
        return launch<fill_tiny<typename decltype(tag)::type>>(context, grid_of(job), job);
    });
}

} // namespace sparse_product
