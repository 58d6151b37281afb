/* Each row's k largest. A warp ranks a short row by comparing all pairs. A block finds a long row's kth
 * largest key a byte at a time, from the top. Both then write the positions in order. */
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/primitives.cuh"

namespace
{

constexpr int THREADS = 256, MOST_THREADS = 1024;
constexpr int SHORT_ROW = 96;
constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;
constexpr int64_t MOST_BLOCKS = 1 << 16;

/* The rows that are left to blocks, in any order. */
struct LongRows {
    unsigned long long *count;
    int64_t *rows;
};

__device__ int votes_before(unsigned votes)
{
    return __popc(votes & ((1U << threadIdx.x % WARP) - 1));
}

__device__ bool is_among_top(const top_positions &top, int64_t first, int length, int own)
{
    if (length <= top.k)
        return true;

    const uint64_t key = rank_key(&top.ranked, first + own);
    int ahead = 0;

    for (int other = 0; other < length; other++)
        ahead += rank_key(&top.ranked, first + other) >= key + (other >= own);
    return ahead < top.k;
}

__device__ void top_of_short_row(const top_positions &top, int64_t first, int length, int64_t *out)
{
    for (int start = 0; start < length; start += WARP) {
        const int own = start + static_cast<int>(threadIdx.x % WARP);
        const bool is_kept = own < length && is_among_top(top, first, length, own);
        const unsigned votes = __ballot_sync(ALL_LANES, is_kept);

        if (is_kept)
            out[votes_before(votes)] = first + own;
        out += __popc(votes);
    }
}

__global__ void __launch_bounds__(THREADS)
    top_of_short_rows(const __grid_constant__ top_positions top, LongRows rest)
{
    const int64_t warps = int64_t{gridDim.x} * (THREADS / WARP);

    for (int64_t i = (int64_t{blockIdx.x} * THREADS + threadIdx.x) / WARP; i < top.rows; i += warps) {
        const int64_t first = top.offsets[i], length = top.offsets[i + 1] - first;

        if (length <= SHORT_ROW)
            top_of_short_row(top, first, static_cast<int>(length), &top.out[top.out_offsets[i]]);
        else if (threadIdx.x % WARP == 0)
            rest.rows[atomicAdd(rest.count, 1ULL)] = i;
    }
}

/* Kept are the keys whose bits under `mask` exceed `prefix`, and the first `wanted` of the `tied` that equal
 * it. */
struct Cutoff {
    uint64_t mask, prefix;
    unsigned wanted, tied;
};

/* The sum of `own` over the block's earlier threads; `total` is that over all. */
__device__ unsigned block_prefix(unsigned own, unsigned &total)
{
    __shared__ unsigned warp_totals[MOST_THREADS / WARP];
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    unsigned sum = own;

    for (unsigned distance = 1; distance < WARP; distance *= 2) {
        const unsigned earlier = __shfl_up_sync(ALL_LANES, sum, distance);

        sum += lane >= distance ? earlier : 0;
    }
    __syncthreads();
    if (lane == WARP - 1)
        warp_totals[warp] = sum;
    __syncthreads();
    total = 0;
    for (unsigned w = 0; w < blockDim.x / WARP; w++) {
        sum += w < warp ? warp_totals[w] : 0;
        total += warp_totals[w];
    }
    return sum - own;
}

/* Settles one more digit. Thread t looks after the tth highest. */
__device__ Cutoff refine(const ranked &ranked, int64_t first, int64_t end, Cutoff cutoff, int shift)
{
    __shared__ unsigned counts[DIGITS];
    __shared__ Cutoff refined;
    const uint64_t digit = DIGITS - 1 - threadIdx.x % DIGITS;
    unsigned total;

    counts[digit] = 0;
    __syncthreads();
#pragma unroll 4
    for (int64_t p = first + threadIdx.x; p < end; p += blockDim.x) {
        const uint64_t key = rank_key(&ranked, p);

        if ((key & cutoff.mask) == cutoff.prefix)
            atomicAdd(&counts[key >> shift & (DIGITS - 1)], 1U);
    }
    __syncthreads();

    const unsigned count = threadIdx.x < DIGITS ? counts[digit] : 0, above = block_prefix(count, total);
    if (above < cutoff.wanted && cutoff.wanted <= above + count)
        refined = {cutoff.mask | uint64_t{DIGITS - 1} << shift, cutoff.prefix | digit << shift,
                   cutoff.wanted - above, count};
    __syncthreads();
    return refined;
}

/* One prefix sum counts both kinds: the greater keys in its low half, and the ties in its high half. */
__device__ void write_kept(const ranked &ranked, int64_t first, int64_t end, Cutoff cutoff, int64_t *out)
{
    unsigned greater = 0, ties = 0, total;

    for (int64_t start = first; start < end; start += blockDim.x) {
        const int64_t p = start + threadIdx.x;
        const uint64_t key = p < end ? rank_key(&ranked, p) & cutoff.mask : 0;
        const bool is_greater = key > cutoff.prefix, is_tied = p < end && key == cutoff.prefix;

        if (!__syncthreads_or(is_greater || (is_tied && ties < cutoff.wanted)))
            continue;

        const unsigned before = block_prefix(is_tied ? 1U << 16 : is_greater, total);
        const unsigned ties_before = ties + (before >> 16);
        if (is_greater || (is_tied && ties_before < cutoff.wanted))
            out[greater + (before & 0xffff) + SPX_MIN_OF(ties_before, cutoff.wanted)] = p;
        greater += total & 0xffff;
        ties += total >> 16;
    }
}

__global__ void __launch_bounds__(MOST_THREADS)
    top_of_long_rows(const __grid_constant__ top_positions top, LongRows rest)
{
    for (uint64_t place = blockIdx.x; place < *rest.count; place += gridDim.x) {
        const int64_t i = rest.rows[place], first = top.offsets[i], end = top.offsets[i + 1];
        Cutoff cutoff = {0, 0, static_cast<unsigned>(top.k), static_cast<unsigned>(end - first)};

        for (int shift = 8 * static_cast<int>(top.ranked.size) - DIGIT_BITS;
             shift >= 0 && cutoff.tied > cutoff.wanted; shift -= DIGIT_BITS)
            cutoff = refine(top.ranked, first, end, cutoff, shift);
        write_kept(top.ranked, first, end, cutoff, &top.out[top.out_offsets[i]]);
    }
}

} // namespace

spx_status cuda_top_positions(context *context, const top_positions *top)
{
    const int64_t most_long = SPX_MIN_OF(top->rows, top->count / (SHORT_ROW + 1));
    const int threads = top->count / top->rows > 16 * MOST_THREADS ? MOST_THREADS : THREADS;
    LongRows rest;

    SPX_TRY(SCRATCH(context, rest.count, 1));
    SPX_TRY(SCRATCH(context, rest.rows, most_long));
    SPX_TRY(context_zero(context, rest.count, sizeof *rest.count));
    SPX_TRY(launch<top_of_short_rows>(
        context, {SPX_MIN_OF(ceil_div(top->rows, THREADS / WARP), MOST_BLOCKS), THREADS}, *top, rest));
    return launch<top_of_long_rows>(context, {SPX_MIN_OF(most_long, MOST_BLOCKS), threads}, *top, rest);
}
