/* The vocabulary of step.h for one value type. Files that include this are compiled once for each type,
 * with TYPE defined as its name, and export what TYPED() names. */
#pragma once

#include "kernels/cpu/typed.h"
#include "kernels/steps/body.h"
#include "kernels/steps/scalar.h"
#include "protocol/half.h"

#include <tgmath.h>

#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define TYPED(name) JOIN(name, TYPE)

#if defined(TYPE_c64) || defined(TYPE_c128)
#define IS_COMPLEX 1
#else
#define IS_COMPLEX 0
#endif

#if defined(TYPE_f64) || defined(TYPE_c128)
typedef double real;
#else
typedef float real;
#endif

#if defined(TYPE_c128)
typedef double complex wide;
#elif defined(TYPE_c64)
typedef float complex wide;
#else
typedef real wide;
#endif

#if defined(TYPE_f16)
typedef uint16_t value;
#define narrow(x) f16_from_float(x)

/* f16_to_float in few vector instructions: one product moves the exponent and normalises subnormals. */
STEP wide widen(value x)
{
    const uint32_t bits = (uint32_t)(int16_t)x << 13 & 0x8fffe000U;
    const uint32_t unbounded = (int32_t)(bits & 0x0fffe000U) >= 0x0f800000 ? 0x7f800000U : 0;

    return float_from_bits(float_to_bits(float_from_bits(bits) * 0x1p112F) | unbounded);
}
#elif defined(TYPE_bf16)
typedef uint16_t value;
#define widen(x) bf16_to_float(x)
#define narrow(x) bf16_from_float(x)
#else
typedef wide value;
#define widen(x) (x)
#define narrow(x) (x)
#endif

/* For loops that do not vectorise. The F16C instructions would keep the others from doing so. */
#if defined(TYPE_f16) && defined(__x86_64__) && !defined(__clang__)
STEP wide widen_one(value x)
{
    wide out;

    if (__builtin_expect(!__builtin_cpu_supports("f16c"), false))
        return widen(x);
    __asm__ volatile("vmovd %1, %0; vcvtph2ps %0, %0" : "=x"(out) : "r"((uint32_t)x));
    return out;
}

STEP value narrow_one(wide x)
{
    uint32_t out;

    if (__builtin_expect(!__builtin_cpu_supports("f16c"), false))
        return narrow(x);
    __asm__ volatile("vcvtps2ph $0, %1, %1; vmovd %1, %0" : "=r"(out), "+x"(x));
    return (value)out;
}
#else
#define widen_one(x) widen(x)
#define narrow_one(x) narrow(x)
#endif

STEP real real_part(wide x)
{
    return (real)creal(x);
}

STEP real imag_part(wide x)
{
    return (real)cimag(x);
}

STEP wide make_wide(double re, double im)
{
    const union {
        real parts[2];
        wide whole;
    } number = {{(real)re, (real)im}};

    return number.whole;
}

/* Casts vectorise only without make_wide's union, and products are quicker with it. */
STEP value round_once(double re, double im)
{
    return narrow(
        (wide)__builtin_complex((real)(sizeof(value) == 2 ? float_round_to_odd(re) : re), (real)im));
}

STEP wide conjugate(wide x)
{
    return IS_COMPLEX ? make_wide(real_part(x), -imag_part(x)) : x;
}

STEP real magnitude(wide x)
{
    return fabs(x);
}

/* The textbook formula, as on the GPU, without C's slow recovery of infinities. */
STEP wide multiply(wide a, wide b)
{
    if (!IS_COMPLEX)
        return a * b;
    return make_wide(real_part(a) * real_part(b) - imag_part(a) * imag_part(b),
                     real_part(a) * imag_part(b) + imag_part(a) * real_part(b));
}

STEP wide multiply_add(wide a, wide b, wide c)
{
    return multiply(a, b) + c;
}

#include "kernels/steps/operators_typed.h"
#include "kernels/steps/scalar_typed.h"
