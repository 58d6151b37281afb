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

#if defined(TYPE_f16) || defined(TYPE_bf16)
typedef uint16_t value;
#define widen(x) JOIN(TYPE, to_float)(x)
#define narrow(x) JOIN(TYPE, from_float)(x)
#else
typedef wide value;
#define widen(x) (x)
#define narrow(x) (x)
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

STEP value round_once(double re, double im)
{
    return narrow(make_wide(sizeof(value) == 2 ? float_round_to_odd(re) : re, im));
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
