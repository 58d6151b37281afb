/* out = function(in; p, q), and the complex functions, which C and CUDA would each give differently. */
#pragma once

#include "kernels/steps/pack.h"
#include "protocol/spx_types.h"

#include <math.h>

struct mapping {
    void *out;
    const void *in;
    spx_function function;
    double p, q;
};

/* Functions that cost less than their memory traffic have a step of their own, which needs few registers. */
struct map_cheap_step {
    struct mapping map;
};

struct map_costly_step {
    struct mapping map;
};

struct pair {
    double re, im;
};

STEP struct pair make_pair(double re, double im)
{
    const struct pair z = {re, im};

    return z;
}

STEP struct pair pair_product(struct pair a, struct pair b)
{
    return make_pair(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* hypot, whose care is needed only near the ends of the range. */
STEP bool is_safe_square(double square)
{
    return square > 0x1p-960 && square < 0x1p960;
}

STEP double modulus(double re, double im)
{
    const double square = re * re + im * im;

    return is_safe_square(square) ? sqrt(square) : hypot(re, im);
}

STEP struct pair pair_sqrt(struct pair z)
{
    if (isinf(z.im))
        return make_pair(fabs(z.im), z.im);
    if (z.re == 0 && z.im == 0)
        return make_pair(0, z.im);

    const double size = fabs(z.re) + fabs(z.im);
    const double scale = size > 0x1p1000 ? 0.5 : size < 0x1p-1000 ? 0x1p50 : 1;
    const double x = z.re * scale * scale, y = z.im * scale * scale;
    const double larger = sqrt((fabs(x) + modulus(x, y)) / 2) / scale, smaller = fabs(z.im) / (2 * larger);

    return make_pair(z.re < 0 ? smaller : larger, copysign(z.re < 0 ? larger : smaller, z.im));
}

STEP struct pair pair_log1p(struct pair z)
{
    const bool is_small = fabs(z.re) < 0.5 && fabs(z.im) < 1;

    return make_pair(is_small ? log1p(z.re * (2 + z.re) + z.im * z.im) / 2 : log(modulus(1 + z.re, z.im)),
                     atan2(z.im, 1 + z.re));
}

STEP struct pair pair_expm1(struct pair z)
{
    const double half_sine = sin(z.im / 2);

    return make_pair(expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine,
                     z.im == 0 ? z.im : exp(z.re) * sin(z.im));
}

/* By squaring, which is exact for small whole parts. */
STEP struct pair pair_whole_power(struct pair z, int p)
{
    struct pair result = z;
    int bit = 1;

    while (2 * bit <= p)
        bit *= 2;
    while (bit /= 2) {
        result = pair_product(result, result);
        result = p & bit ? pair_product(result, z) : result;
    }
    return result;
}

STEP struct pair pair_power(struct pair z, double p)
{
    const double radius = modulus(z.re, z.im);

    if (p == 0 || (radius == 0 && p > 0))
        return make_pair(p == 0, 0);
    if (p == 0.5)
        return pair_sqrt(z);
    if (p == trunc(p) && fabs(p) <= 100)
        return pair_whole_power(p > 0 ? z : make_pair(z.re / radius / radius, -z.im / radius / radius),
                                (int)fabs(p));

    const double size = pow(radius, p), angle = p * atan2(z.im, z.re);
    return make_pair(size * cos(angle), angle == 0 ? angle : size * sin(angle));
}
