/* Replacing a matrix's values by one-byte codes, if it has few distinct ones. The dictionary is a hash table
 * of their bits, and a code is a place in it. Which place depends on timing, but no result does. */
#include "kernels/cuda/dictionary.cuh"
#include "kernels/cuda/spmv.cuh"

namespace
{

constexpr int THREADS = CODES;
constexpr int THREAD_VALUES = 64, SAMPLE_VALUES = 4 * CODES;

template <class Bits>
using Codebook = Dictionary<Bits, CODES>;

/* Enters `count` values, `stride` apart, and writes their codes unless `codes` is NULL. */
template <class Bits>
__global__ void __launch_bounds__(THREADS)
    encode_kernel(Codebook<Bits> *dictionary, Code *codes, const Bits *values, int64_t count, int64_t stride)
{
    constexpr int AT_ONCE = 4;
    __shared__ Bits known[CODES];
    const int64_t first = int64_t{blockIdx.x} * THREADS * THREAD_VALUES,
                  end = min(first + THREADS * THREAD_VALUES, count);

    if (!dictionary->open(known))
        return;
    for (int64_t p = first + threadIdx.x; p < end; p += AT_ONCE * THREADS) {
        Bits own[AT_ONCE];

#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            own[k] = __ldcs(values + min(p + k * THREADS, end - 1) * stride);
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            const int code = dictionary->place_of(own[k], known);

            if (code < 0)
                return;
            if (codes && p + k * THREADS < end)
                codes[p + k * THREADS] = static_cast<Code>(code);
        }
    }
}

/* Turns the values away if a sample has too many hashes, which is far quicker than filling the dictionary. */
template <class Bits>
__global__ void __launch_bounds__(SAMPLE_VALUES)
    screen_kernel(Codebook<Bits> *dictionary, const Bits *values, int64_t stride)
{
    __shared__ unsigned seen[SAMPLE_VALUES];
    const unsigned hash = values[threadIdx.x * stride] * 0x9e3779b97f4a7c15ULL >> 32;

    seen[threadIdx.x] = 0;
    __syncthreads();
    if (__syncthreads_count(!atomicExch(&seen[uint64_t{hash} * SAMPLE_VALUES >> 32], 1)) > CODES)
        dictionary->has_room = 0;
}

/* Gives NULL if the values are too many. A sample turns most such matrices away. */
template <class Bits>
spx_status collect(context *context, const Bits *values, int64_t count, Codebook<Bits> **out)
{
    const Grid grid{ceil_div(count, THREADS * THREAD_VALUES), THREADS};
    Codebook<Bits> *dictionary;
    unsigned has_room;

    SPX_TRY(Codebook<Bits>::create(context, &dictionary));
    SPX_TRY(
        launch<screen_kernel<Bits>>(context, {1, SAMPLE_VALUES}, dictionary, values, count / SAMPLE_VALUES));
    SPX_TRY(launch<encode_kernel<Bits>>(context, {1, THREADS}, dictionary, nullptr, values, SAMPLE_VALUES,
                                        count / SAMPLE_VALUES));
    SPX_TRY(launch<encode_kernel<Bits>>(context, grid, dictionary, nullptr, values, count, 1));
    SPX_TRY(context_copy_host(context, &has_room, &dictionary->has_room, sizeof has_room));
    *out = has_room ? dictionary : nullptr;
    return SPX_OK;
}

template <class Bits>
spx_status encode(context *context, plan *plan, const matrix &a, StoredValues *out)
{
    const auto *values = static_cast<const Bits *>(a.values);
    const int64_t count = a.pattern->nnz;
    Codebook<Bits> *found = nullptr, *kept;
    Code *codes;

    SPX_TRY(collect(context, values, count, &found));
    if (!found)
        return SPX_OK;
    SPX_TRY(PLAN_ALLOCATE(context, plan, kept, 1));
    SPX_TRY(PLAN_ALLOCATE(context, plan, codes, count));
    SPX_TRY(context_copy(context, kept, found, sizeof *kept));
    *out = {codes, kept->keys, sizeof *codes};
    return launch<encode_kernel<Bits>>(context, {ceil_div(count, THREADS * THREAD_VALUES), THREADS}, kept,
                                       codes, values, count, 1);
}

} // namespace

spx_status store_values(context *context, plan *plan, const matrix &a, StoredValues *out)
{
    const size_t size = spx_dtype_size(a.dtype);

    *out = {a.values, nullptr, size};
    if (!may_be_coded(a))
        return SPX_OK;
    return (size == 4 ? encode<unsigned> : encode<unsigned long long>)(context, plan, a, out);
}
