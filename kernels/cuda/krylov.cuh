/* The Krylov phases as a block runs them, for both ways of launching. */
#pragma once

#include "kernels/cuda/solving.cuh"
#include "kernels/cuda/warp.cuh"

constexpr int KRYLOV_THREADS = 512;

template <class T>
struct Phases : Value<T> {
    using V = Value<T>;
    using typename V::real, typename V::wide;
    using V::real_part, V::imag_part, V::make_wide, V::conjugate, V::magnitude, V::multiply, V::multiply_add,
        V::apply_operator;

#include "kernels/solve/krylov_typed.h"

    static_assert(sizeof(scalars) <= SCALARS_BYTES, "the host reserves that much");
};

template <class T>
using System = typename Phases<T>::system;

template <class T, int ID>
struct Phase;

#define PLAIN_PHASE(name, count)                                                                             \
    template <class T>                                                                                       \
    struct Phase<T, PHASE_##name> {                                                                          \
        static constexpr int SUMS = count;                                                                   \
        STEP void run(const System<T> &s, int64_t i, T *)                                                    \
        {                                                                                                    \
            Phases<T>::name(&s, i);                                                                          \
        }                                                                                                    \
    };
#define SUMMING_PHASE(name, count)                                                                           \
    template <class T>                                                                                       \
    struct Phase<T, PHASE_##name> {                                                                          \
        static constexpr int SUMS = count;                                                                   \
        STEP void run(const System<T> &s, int64_t i, T *sums)                                                \
        {                                                                                                    \
            Phases<T>::name(&s, i, sums);                                                                    \
        }                                                                                                    \
        STEP void end(const System<T> &s, const T *sums)                                                     \
        {                                                                                                    \
            Phases<T>::name##_ends(&s, sums);                                                                \
        }                                                                                                    \
    };
PLAIN_PHASES(PLAIN_PHASE)
PROJECTING_PHASES(PLAIN_PHASE)
SUMMING_PHASES(SUMMING_PHASE)

/* In shared memory. */
template <class T>
struct BlockSums {
    T of_warps[MOST_SUMS][KRYLOV_THREADS / WARP]; /* zeros for the warps that a block lacks */

    STEP BlockSums &get()
    {
        __shared__ alignas(16) char room[sizeof(BlockSums)];

        return *reinterpret_cast<BlockSums *>(room);
    }

    /* Turns the threads' sums into the block's, in warp 0. It is a barrier. */
    template <int COUNT>
    __device__ void gather(T (&sums)[MOST_SUMS])
    {
#pragma unroll
        for (int j = 0; j < COUNT; j++)
            sums[j] = Value<T>::warp_sum(sums[j]);
#pragma unroll
        for (int j = 0; j < COUNT; j++)
            if (lane_index() == 0)
                of_warps[j][warp_index()] = sums[j];
        __syncthreads();
#pragma unroll
        for (int j = 0; j < COUNT; j++)
            if (warp_index() == 0)
                sums[j] = tree_sum<KRYLOV_THREADS / WARP>(of_warps[j]);
    }

    template <int COUNT>
    STEP T tree_sum(const T *terms)
    {
        if constexpr (COUNT == 1)
            return terms[0];
        else
            return tree_sum<COUNT / 2>(terms) + tree_sum<COUNT / 2>(terms + COUNT / 2);
    }
};

__device__ inline int warp_count()
{
    return blockDim.x / WARP;
}

/* Adds some rows' part in R's components, or starts with it. Component j belongs to warp j, counted round. */
template <class T, int AT_ONCE = 4>
__device__ void project_rows(const System<T> &s, int64_t begin, int count, bool is_first, T *components)
{
    using P = Phases<T>;
    const T *q = s.vectors[VECTOR_R] + begin;

    for (int j = warp_index(); j < P::direction_count(&s); j += warp_count()) {
        const T *v = P::direction(&s, j) + begin;
        T &total = components[j];
        T sum{};

#pragma unroll 1
        for (int first = lane_index(); first < count; first += AT_ONCE * WARP) {
            T along[AT_ONCE];

#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                along[i] = v[min(first + i * WARP, count - 1)];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                if (first + i * WARP < count)
                    P::add_product(&sum, along[i], q[first + i * WARP]);
        }
        sum = P::warp_sum(sum);
        if (lane_index() == 0 && !is_first)
            sum += total;
        if (lane_index() == 0)
            total = sum;
    }
}
