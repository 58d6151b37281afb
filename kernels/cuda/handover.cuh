/* Handing results from one warp to another within a launch. A value is its own flag: its place starts with
 * all bits set, which is a NaN that no result is allowed to be.
 *
 * Blocks take their work in the order of a counter, and wait only for earlier work. That is running or done,
 * however few blocks the GPU has room for, so there is no deadlock. */
#pragma once

#include "kernels/cuda/value.cuh"
#include "kernels/cuda/warp.cuh"

template <class T>
struct Handover {
    using V = Value<T>;
    using real = typename V::real;

    STEP real pending_part()
    {
        if constexpr (sizeof(real) == 4)
            return __int_as_float(-1);
        else
            return __longlong_as_double(-1);
    }

    STEP T pending()
    {
        if constexpr (V::IS_COMPLEX)
            return {pending_part(), pending_part()};
        else
            return pending_part();
    }

    STEP bool is_pending_part(real x)
    {
        if constexpr (sizeof(real) == 4)
            return __float_as_int(x) == -1;
        else
            return __double2hiint(x) == -1;
    }

    /* The parts of a complex number may arrive one after the other. */
    STEP bool is_pending(T x)
    {
        return is_pending_part(V::real_part(x)) || (V::IS_COMPLEX && is_pending_part(V::imag_part(x)));
    }

    /* In any lane of the warp. */
    template <int COUNT>
    STEP bool any_pending(const T (&xs)[COUNT])
    {
        bool is_any = false;

#pragma unroll
        for (const T &x : xs)
            is_any |= is_pending(x);
        return __any_sync(ALL_LANES, is_any);
    }

    /* Neither infinite nor NaN, so not pending either. */
    STEP bool is_ordinary(T x)
    {
        const auto part = [](real y) {
            if constexpr (sizeof(real) == 4)
                return isfinite(y);
            else
                return (~__double2hiint(y) & 0x7ff00000) != 0;
        };

        return part(V::real_part(x)) && (!V::IS_COMPLEX || part(V::imag_part(x)));
    }

    /* x, or another NaN in its place. */
    STEP T fit(T x)
    {
        const auto part = [](real y) { return is_pending_part(y) ? static_cast<real>(NAN) : y; };

        if constexpr (V::IS_COMPLEX)
            return {part(x.real()), part(x.imag())};
        else
            return part(x);
    }

    /* Global memory, past L1. */
    STEP real load_part(const real *from)
    {
        real x;

        if constexpr (sizeof(real) == 4)
            asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];" : "=f"(x) : "l"(from));
        else
            asm volatile("ld.relaxed.gpu.global.f64 %0, [%1];" : "=d"(x) : "l"(from));
        return x;
    }

    STEP void store_part(real *to, real x)
    {
        if constexpr (sizeof(real) == 4)
            asm volatile("st.relaxed.gpu.global.f32 [%0], %1;" ::"l"(to), "f"(x));
        else
            asm volatile("st.relaxed.gpu.global.f64 [%0], %1;" ::"l"(to), "d"(x));
    }

    /* Shared memory, by its own 32-bit addresses. Only an exchange shows racecheck that the race is meant. */
    STEP real load_part(unsigned from)
    {
        return *static_cast<const volatile real *>(__cvta_shared_to_generic(from));
    }

    STEP void store_part(unsigned to, real x)
    {
        if constexpr (sizeof(real) == 4)
            asm volatile("{ .reg .b32 old; atom.relaxed.cta.shared.exch.b32 old, [%0], %1; }" ::"r"(to),
                         "f"(x));
        else
            asm volatile("{ .reg .b64 old; atom.relaxed.cta.shared.exch.b64 old, [%0], %1; }" ::"r"(to),
                         "d"(x));
    }

    STEP real *part_of(const T *address, int index)
    {
        return reinterpret_cast<real *>(const_cast<T *>(address)) + index;
    }

    STEP unsigned part_of(unsigned address, int index)
    {
        return address + index * static_cast<unsigned>(sizeof(real));
    }

    template <class Address>
    STEP T load(Address from)
    {
        if constexpr (V::IS_COMPLEX)
            return {load_part(part_of(from, 0)), load_part(part_of(from, 1))};
        else
            return load_part(part_of(from, 0));
    }

    template <class Address>
    STEP void store(Address to, T x)
    {
        store_part(part_of(to, 0), V::real_part(x));
        if constexpr (V::IS_COMPLEX)
            store_part(part_of(to, 1), x.imag());
    }
};

/* Has x worked out here. The compiler would put that off until after a wait, where every cycle counts. */
template <class X>
__device__ X ready_now(X x)
{
    if constexpr (std::is_same_v<X, c64> || std::is_same_v<X, c128>)
        x = {ready_now(x.real()), ready_now(x.imag())};
    else if constexpr (std::is_same_v<X, double>)
        asm volatile("" : "+d"(x));
    else if constexpr (std::is_same_v<X, float>)
        asm volatile("" : "+f"(x));
    else if constexpr (sizeof(X) == 8)
        asm volatile("" : "+l"(x));
    else
        asm volatile("" : "+r"(x));
    return x;
}

/* A division whose slow part is done before the dividend is known. */
template <class T>
class Divisor
{
    using V = Value<T>;

  public:
    __device__ explicit Divisor(T pivot)
        : pivot_(pivot), inverse_(ready_now(V::apply_operator(OP_DIV, V::make_wide(1, 0), pivot)))
    {
    }

    /* Right if it is ordinary. */
    __device__ T divide_quickly(T x) const
    {
        const T guess = V::multiply(x, inverse_);

        return V::multiply_add(V::multiply_add(-guess, pivot_, x), inverse_, guess);
    }

    __device__ T divide_slowly(T x) const
    {
        return V::apply_operator(OP_DIV, x, pivot_);
    }

    __device__ T divide(T x) const
    {
        const T quotient = divide_quickly(x);

        return Handover<T>::is_ordinary(quotient) ? T{quotient} : divide_slowly(x);
    }

  private:
    T pivot_, inverse_;
};

inline spx_status mark_pending(context *context, void *data, size_t size_bytes)
{
    CUDA_TRY(cudaMemsetAsync(data, 0xff, size_bytes, queue_of(context)));
    return SPX_OK;
}

/* The next of `count` numbers, which leave the counter at zero. It is a barrier. */
__device__ inline unsigned take_ticket(unsigned *counter, unsigned count = gridDim.x)
{
    __shared__ unsigned ticket;

    if (threadIdx.x == 0)
        ticket = atomicInc(counter, count - 1);
    __syncthreads();
    return ticket;
}

/* Pieces of work in level order, each for a block. */
struct Tickets {
    unsigned *counter;
    unsigned count;

    /* Blocks that wait far ahead only slow the others, so narrow levels get a few, which take piece after
     * piece. */
    int64_t blocks(const context *context, int depth) const
    {
        constexpr int64_t LEVELS_AHEAD = 24, LEAST = 32;
        const int64_t enough = std::max(LEAST, LEVELS_AHEAD * count / depth);

        return enough < std::min<int64_t>(count, 3 * device_of(context).multiprocessors) ? enough : count;
    }

    template <class Work>
    __device__ void take(Work work) const
    {
        const unsigned spare = gridDim.x < count ? gridDim.x : 0;

#pragma unroll 1
        for (unsigned ticket; (ticket = take_ticket(counter, count + spare)) < count;) {
            work(ticket);
            if (!spare)
                return;
            __syncthreads();
        }
    }
};

/* warp_index, in a way that tells the compiler that the warp agrees on it. */
__device__ inline int uniform_warp_index()
{
    return __shfl_sync(ALL_LANES, warp_index(), 0);
}

/* Bounds a wait for work that takes milliseconds. Running out, after minutes, is a fault of ours. */
class Patience
{
  public:
    __device__ void spend()
    {
        if (++polls_ == 0)
            __trap();
    }

    /* For a wait on global memory: one that has lasted is not about to end, and should leave L2 to others. */
    __device__ void spend_slowly()
    {
        if (++polls_ > 64)
            __nanosleep(100);
        if (polls_ >> 29)
            __trap();
    }

  private:
    unsigned polls_ = 0;
};
