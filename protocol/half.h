/* The two 16-bit floating-point types on the host, as bit patterns. Rounding is to nearest, ties to even. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_to_bits(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds to odd, so that rounding once more, to 16 bits, is the same as rounding `value` directly. */
static inline float float_round_to_odd(double value)
{
    const float nearest = (float)value;

    if ((double)nearest == value || isnan(value))
        return nearest;
    return float_from_bits((float_to_bits(nearest) - (fabs((double)nearest) > fabs(value))) | 1U);
}

static inline float bf16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

static inline uint16_t bf16_from_float(float value)
{
    const uint32_t bits = float_to_bits(value);

    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* Without branches, so that loops vectorise; and without subnormal floats, which a program may be flushing.
 */
static inline float f16_to_float(uint16_t bits)
{
    const int32_t magnitude = bits & 0x7fff;
    const uint32_t sign = (uint32_t)(bits & 0x8000U) << 16, is_subnormal = -(uint32_t)(magnitude < 0x400);
    const uint32_t normal =
        (((uint32_t)magnitude << 13) + ((127U - 15) << 23)) | (magnitude >= 0x7c00 ? 0x7f800000U : 0);

    return float_from_bits(sign | (normal & ~is_subnormal) |
                           (float_to_bits((float)magnitude * 0x1p-24F) & is_subnormal));
}

/* Without branches too. Adding a power of two whose last place is the result's does the rounding, and leaves
 * the significand in the low bits, where its leading 1 and any carry count towards the exponent. */
static inline uint16_t f16_from_float(float value)
{
    enum { LEAST_NORMAL = (127 - 14) << 23, TOO_LARGE = (127 + 16) << 23, INFINITE = 0x7f800000 };
    const uint32_t sign = float_to_bits(value) >> 16 & 0x8000U;
    const int32_t magnitude = (int32_t)(float_to_bits(value) & 0x7fffffffU);
    const int32_t bounded = magnitude < TOO_LARGE ? magnitude : TOO_LARGE, own = bounded & INFINITE;
    const int32_t exponent = own > LEAST_NORMAL ? own : LEAST_NORMAL;
    const uint32_t sum = float_to_bits(float_from_bits(bounded) + float_from_bits(exponent + (13 << 23)));
    const uint32_t is_nan = (uint32_t)(INFINITE - magnitude) >> 31;

    return (uint16_t)(sign | (((exponent - LEAST_NORMAL) >> 13) + (sum & 0xfff)) | is_nan << 9);
}
