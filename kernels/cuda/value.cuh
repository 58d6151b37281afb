/* The vocabulary of step.h for each value type. Products are fused explicitly, so that a sum has the same
 * bits in every kernel that adds its terms in the same order. */
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/steps/body.h"

#include <cuda/std/complex>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

using c64 = cuda::std::complex<float>;
using c128 = cuda::std::complex<double>;

STEP float f16_to_float(uint16_t bits)
{
    return __half2float(__ushort_as_half(bits));
}

STEP float bf16_to_float(uint16_t bits)
{
    return __bfloat162float(__ushort_as_bfloat16(bits));
}

template <class T>
struct Value {
    static constexpr bool IS_COMPLEX = std::is_same_v<T, c64> || std::is_same_v<T, c128>;
    using value = T;
    using wide = std::conditional_t<sizeof(T) == 2, float, T>;
    using real = std::conditional_t<std::is_same_v<T, double> || std::is_same_v<T, c128>, double, float>;

    STEP wide widen(value x)
    {
        return static_cast<wide>(x);
    }

    STEP value narrow(wide x)
    {
        return static_cast<value>(x);
    }

    STEP real real_part(wide x)
    {
        return cuda::std::real(x);
    }

    STEP real imag_part(wide x)
    {
        return cuda::std::imag(x);
    }

    STEP wide make_wide(double re, double im)
    {
        if constexpr (IS_COMPLEX)
            return {static_cast<real>(re), static_cast<real>(im)};
        else
            return static_cast<real>(re);
    }

    STEP value round_once(double re, double im)
    {
        if constexpr (IS_COMPLEX)
            return make_wide(re, im);
        else
            return static_cast<value>(re);
    }

    STEP wide conjugate(wide x)
    {
        if constexpr (IS_COMPLEX)
            return {x.real(), -x.imag()};
        else
            return x;
    }

    STEP real magnitude(wide x)
    {
        if constexpr (IS_COMPLEX)
            return hypot(x.real(), x.imag());
        else
            return fabs(x);
    }

    STEP wide multiply(wide a, wide b)
    {
        if constexpr (IS_COMPLEX)
            return {fma(a.real(), b.real(), -a.imag() * b.imag()),
                    fma(a.real(), b.imag(), a.imag() * b.real())};
        else
            return a * b;
    }

    STEP wide multiply_add(wide a, wide b, wide c)
    {
        if constexpr (IS_COMPLEX)
            return {fma(a.real(), b.real(), fma(-a.imag(), b.imag(), c.real())),
                    fma(a.real(), b.imag(), fma(a.imag(), b.real(), c.imag()))};
        else
            return fma(a, b, c);
    }

    /* The plain operator would choose between the addresses of complex numbers, and put them in memory. */
    STEP wide choose(bool condition, wide x, wide y)
    {
        if constexpr (IS_COMPLEX)
            return {condition ? x.real() : y.real(), condition ? x.imag() : y.imag()};
        else
            return condition ? x : y;
    }

    /* The x of the lane whose number differs from this one's by the bits of `mask`. For a whole warp. */
    STEP wide exchange(wide x, int mask)
    {
        if constexpr (IS_COMPLEX)
            return {__shfl_xor_sync(ALL_LANES, x.real(), mask), __shfl_xor_sync(ALL_LANES, x.imag(), mask)};
        else
            return __shfl_xor_sync(ALL_LANES, x, mask);
    }

    /* The sum over each aligned run of `lanes` lanes, a power of two, in all of them. For a whole warp. */
    STEP wide warp_sum(wide x, int lanes = WARP)
    {
        for (int mask = lanes / 2; mask > 0; mask /= 2)
            x += exchange(x, mask);
        return x;
    }

#include "kernels/steps/operators_typed.h"
#include "kernels/steps/scalar_typed.h"
};

template <class T>
struct TypeTag {
    using type = T;
};

/* with_type(dtype, [&](auto tag) { using T = typename decltype(tag)::type; ... }) */
template <class Body>
spx_status with_type(spx_dtype dtype, Body body)
{
    switch (dtype) {
    case SPX_F32:
        return body(TypeTag<float>{});
    case SPX_F64:
        return body(TypeTag<double>{});
    case SPX_C64:
        return body(TypeTag<c64>{});
    case SPX_C128:
        return body(TypeTag<c128>{});
    case SPX_F16:
        return body(TypeTag<__half>{});
    case SPX_BF16:
        return body(TypeTag<__nv_bfloat16>{});
    default:
        return spx_fail(SPX_ERR_INTERNAL, "%s is no value type", spx_dtype_name(dtype));
    }
}
