/* The values of the heavy rows of A B, whose columns are known. A block sums one panel of a row's entries in
 * shared memory. Products that fall outside the pattern are dropped. */
#include "kernels/cuda/spgemm_queue.cuh"
#include "kernels/cuda/spgemm_sums.cuh"

namespace sparse_product
{
namespace
{

constexpr int THREADS = 256, WIDTH = 32;
constexpr int INDEX_WORDS = 2048, SUMS_BYTES = 16384;

using Turns = Baton<THREADS / WARP>;

constexpr int most_entries(size_t sum_bytes)
{
    return SPX_MIN_OF(SUMS_BYTES / sum_bytes, 2 * INDEX_WORDS);
}

/* Finds a column's place in a panel: by its rank in a bitmap if the columns lie close, or else by search. */
struct Index {
    struct alignas(8) Word {
        uint32_t bits;
        int rank; /* of its first column */
    };

    union {
        Word words[INDEX_WORDS];
        int32_t columns[2 * INDEX_WORDS];
    };

    __device__ void build_bitmap(const int32_t *given, int count, int32_t least, int32_t most)
    {
        for (int word = threadIdx.x; word <= (most - least) / 32; word += THREADS)
            words[word] = {};
        __syncthreads();
        for (int n = threadIdx.x; n < count; n += THREADS) {
            const unsigned place = given[n] - least;

            atomicOr(&words[place / 32].bits, 1U << place % 32);
            if (n == 0 || static_cast<unsigned>(given[n - 1] - least) / 32 != place / 32)
                words[place / 32].rank = n;
        }
    }

    __device__ int rank_of(unsigned place) const
    {
        const Word word = words[place / 32];
        const uint32_t bit = 1U << place % 32;

        return word.bits & bit ? word.rank + __popc(word.bits & (bit - 1)) : NO_SLOT;
    }

    __device__ void build_list(const int32_t *given, int count)
    {
        for (int n = threadIdx.x; n < count; n += THREADS)
            columns[n] = given[n];
    }

    __device__ int search(int32_t column, int count) const
    {
        int nearest = 0;

        for (; count > 1; count -= count / 2)
            nearest += columns[nearest + count / 2] <= column ? count / 2 : 0;
        return columns[nearest] == column ? nearest : NO_SLOT;
    }
};

template <class T>
struct Panel {
    using wide = typename Value<T>::wide;
    static constexpr int MOST_ENTRIES = most_entries(sizeof(wide));

    Cells<wide, MOST_ENTRIES> sums;
    Index index;
    Adder<T, THREADS, WIDTH> adder;

    __device__ void add_row(const Job &job, int64_t row, const int32_t *given, int count, Turns &baton)
    {
        const int32_t least = given[0], most = given[count - 1];
        const bool is_close = most - least < 32 * INDEX_WORDS;
        const bool clips = job.has_structure || count < job.c.length(row);

        if (is_close)
            index.build_bitmap(given, count, least, most);
        else
            index.build_list(given, count);
        adder.add_row(
            job, row, &sums[0], baton, [&](Run run) { return clips ? run.within(job, least, most) : run; },
            [&](auto &wanted, auto &slots) {
#pragma unroll
                for (int k = 0; k < BATCHES; k++)
                    slots[k] = wanted[k] == NO_COLUMN ? NO_SLOT
                               : is_close             ? index.rank_of(wanted[k] - least)
                                                      : index.search(wanted[k], count);
            });
    }

    /* A row's panels are of equal size. */
    __device__ void fill(const Job &job, Item item, Turns &baton)
    {
        const unsigned length = job.c.length(item.row),
                       each = ceil_div(length, ceil_div(length, MOST_ENTRIES));
        const int64_t start = job.c.offsets[item.row] + item.panel * each;
        const int count = min(length - item.panel * each, each);
        const wide alpha = Value<T>::scalar_value(job.alpha);

        for (int n = threadIdx.x; n < count; n += THREADS)
            sums[n] = Sum<T>::empty();
        add_row(job, item.row, job.c.columns + start, count, baton);
        for (int n = threadIdx.x; n < count; n += THREADS)
            static_cast<T *>(job.c.values)[start + n] = Sum<T>::finish(alpha, sums[n]);
    }
};

template <class T>
__global__ void __launch_bounds__(THREADS, sizeof(T) > 8 ? 1 : blocks_that_fit(5, THREADS))
    fill_panels(const __grid_constant__ Job job)
{
    Turns baton;

    take_all(job, SUMS, [&](Item item) { shared_items<Panel<T>>()->fill(job, item, baton); });
}

} // namespace

int panel_entries(spx_dtype dtype)
{
    return most_entries(SPX_MAX_OF(spx_dtype_size(dtype), sizeof(float)));
}

spx_status fill_heavy_values(context *context, spx_dtype dtype, const Job &job)
{
    return with_type(dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        return launch_takers<fill_panels<T>>(context, THREADS, sizeof(Panel<T>), job);
    });
}

} // namespace sparse_product
