/* A run of N neighbouring values that moves in one instruction. */
#pragma once

#include "kernels/cuda/value.cuh"

#include <cstring>

template <class T, int N>
struct Run {
    static constexpr size_t BYTES = N * sizeof(T);
    using Bits = std::conditional_t<
        BYTES == 16, uint4,
        std::conditional_t<BYTES == 8, uint2, std::conditional_t<BYTES == 4, unsigned, unsigned short>>>;

    Bits bits;

    /* For what no job of the launch writes: data that is read again soon, and data that is not. */
    STEP Run cached(const T *from)
    {
        return {__ldg(reinterpret_cast<const Bits *>(from))};
    }

    STEP Run streamed(const T *from)
    {
        return {__ldcs(reinterpret_cast<const Bits *>(from))};
    }

    __device__ void store(T *to) const
    {
        __stcs(reinterpret_cast<Bits *>(to), bits);
    }

    __device__ T operator[](int k) const
    {
        T values[N];

        memcpy(static_cast<void *>(values), &bits, BYTES);
        return values[k];
    }

    STEP Run of(const T (&values)[N])
    {
        Run run;

        memcpy(&run.bits, values, BYTES);
        return run;
    }
};

/* Calls body(TypeTag<T>, the length of a run): 16 bytes where `is_wide`, else one value. */
template <class Body>
spx_status with_run(spx_dtype dtype, bool is_wide, Body body)
{
    return with_type(dtype, [&](auto tag) {
        constexpr int WIDE = sizeof(uint4) / sizeof(typename decltype(tag)::type);

        return is_wide ? body(tag, std::integral_constant<int, WIDE>{})
                       : body(tag, std::integral_constant<int, 1>{});
    });
}
