/* Sums and searches that the lanes of a whole warp do together, in one-dimensional blocks. */
#pragma once

#include "kernels/cuda/launch.cuh"

/* A launch's dynamic shared memory. */
template <class Item>
__device__ Item *shared_items()
{
    extern __shared__ uint4 shared_words[];

    return reinterpret_cast<Item *>(shared_words);
}

__device__ inline int lane_index()
{
    return threadIdx.x % WARP;
}

__device__ inline int warp_index()
{
    return threadIdx.x / WARP;
}

__device__ inline unsigned lanes_before()
{
    return (1U << lane_index()) - 1;
}

__device__ inline unsigned lanes_so_far()
{
    return (2U << lane_index()) - 1;
}

__device__ inline bool has_lane(unsigned lanes)
{
    return lanes >> lane_index() & 1;
}

template <class T, class Join>
__device__ T warp_reduce(T x, Join join)
{
    for (int mask = WARP / 2; mask > 0; mask /= 2)
        x = join(x, __shfl_xor_sync(ALL_LANES, x, mask));
    return x;
}

template <class T>
__device__ T warp_total(T x)
{
    return warp_reduce(x, [](T a, T b) { return a + b; });
}

/* From sm_80 on, each of these three is one instruction. */
#if __CUDA_ARCH__ >= 800
#define WARP_REDUCE(instruction, x, joined) instruction(ALL_LANES, x)
#else
#define WARP_REDUCE(instruction, x, joined) warp_reduce(x, [](auto a, auto b) { return joined; })
#endif

__device__ inline int warp_total(int x)
{
    return WARP_REDUCE(__reduce_add_sync, x, a + b);
}

__device__ inline int warp_min(int x)
{
    return WARP_REDUCE(__reduce_min_sync, x, min(a, b));
}

__device__ inline unsigned warp_or(unsigned x)
{
    return WARP_REDUCE(__reduce_or_sync, x, a | b);
}

/* The sum over this lane and those before it. */
template <class T>
__device__ T warp_running_total(T x)
{
    for (int distance = 1; distance < WARP; distance *= 2) {
        const T earlier = __shfl_up_sync(ALL_LANES, x, distance);

        x += lane_index() >= distance ? earlier : 0;
    }
    return x;
}

/* Two ways to the first index in [low, high) at which a rising test holds, or else `high`. */
struct ThreadSearch {
    template <class Index, class Test>
    __device__ static Index first_true(Index low, Index high, Test test)
    {
        while (low < high) {
            const Index middle = low + (high - low) / 2;

            if (test(middle))
                high = middle;
            else
                low = middle + 1;
        }
        return low;
    }
};

/* With 32 probes at once, it waits for memory a fifth as often. */
struct WarpSearch {
    template <class Index, class Test>
    __device__ static Index first_true(Index low, Index high, Test test)
    {
        while (low < high) {
            const Index stride = ceil_div(high - low, WARP), probe = low + (lane_index() + 1) * stride - 1;

            low = min(high, low + stride * __popc(__ballot_sync(ALL_LANES, probe < high && !test(probe))));
            high = min(high, low + stride - 1);
        }
        return low;
    }
};
