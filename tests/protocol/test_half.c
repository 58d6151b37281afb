/* f16 and bf16 against their definitions, over every bit pattern. */
#include "protocol/half.h"
#include "tests/protocol/suite.h"

#include <float.h>

enum { SIGN = 0x8000 };

static const struct format {
    int fraction_bits, bias;
    uint16_t infinity;
    float (*to_float)(uint16_t);
    uint16_t (*from_float)(float);
} formats[] = {{10, 15, 0x7c00, f16_to_float, f16_from_float},
               {7, 127, 0x7f80, bf16_to_float, bf16_from_float}};

/* Infinity counts as the next power of two, which is how rounding sees it. */
static double magnitude(const struct format *format, unsigned bits)
{
    const int exponent = (int)(bits >> format->fraction_bits), one = 1 << format->fraction_bits;

    return ldexp((int)bits % one + (exponent ? one : 0),
                 SPX_MAX_OF(exponent, 1) - format->bias - format->fraction_bits);
}

static void expect_rounding(const struct format *format, float value, unsigned bits)
{
    if (format->from_float(value) != bits || format->from_float(-value) != (bits | SIGN))
        ck_abort_msg("%a gives %#x, not %#x", value, format->from_float(value), bits);
}

START_TEST(every_pattern_means_what_it_should_and_comes_back)
{
    const struct format *format = &formats[_i];

    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        const unsigned rest = bits % SIGN;
        const double wanted = rest == format->infinity ? INFINITY : magnitude(format, rest);
        const float value = format->to_float((uint16_t)bits);
        const uint16_t back = format->from_float(value);

        if (!signbit(value) != (bits < SIGN) ||
            (rest > format->infinity ? !isnan(value) || back % SIGN <= format->infinity
                                     : fabsf(value) != wanted || back != bits))
            ck_abort_msg("%#x gives %a, and then %#x", bits, value, back);
    }
}
END_TEST

START_TEST(ties_go_to_even_and_all_else_to_the_nearest)
{
    const struct format *format = &formats[_i];

    for (unsigned below = 0; below < format->infinity; below++) {
        const float tie = (float)((magnitude(format, below) + magnitude(format, below + 1)) / 2);

        expect_rounding(format, nextafterf(tie, 0), below);
        expect_rounding(format, tie, below + below % 2);
        expect_rounding(format, nextafterf(tie, INFINITY), below + 1);
    }
    expect_rounding(format, FLT_MAX, format->infinity);
    expect_rounding(format, FLT_TRUE_MIN, 0);
}
END_TEST

START_TEST(a_double_is_rounded_once)
{
    const struct format *format = &formats[_i];

    for (unsigned below = 0; below < format->infinity; below++) {
        const double tie = (magnitude(format, below) + magnitude(format, below + 1)) / 2;

        expect_rounding(format, float_round_to_odd(nextafter(tie, 0)), below);
        expect_rounding(format, float_round_to_odd(tie), below + below % 2);
        expect_rounding(format, -float_round_to_odd(-nextafter(tie, INFINITY)), below + 1);
    }
    expect_rounding(format, float_round_to_odd(DBL_MAX), format->infinity);
    expect_rounding(format, float_round_to_odd(DBL_MIN), 0);
}
END_TEST

START_TEST(a_nan_with_a_low_payload_stays_one)
{
    const struct format *format = &formats[_i];

    ck_assert_float_nan(format->to_float(format->from_float(float_from_bits(0x7f800001))));
    ck_assert_float_nan(format->to_float(format->from_float(float_from_bits(0xffffffff))));
}
END_TEST

TCase *half_cases(void)
{
    TCase *tcase = tcase_create("half");

    tcase_add_loop_test(tcase, every_pattern_means_what_it_should_and_comes_back, 0, SPX_COUNT_OF(formats));
    tcase_add_loop_test(tcase, ties_go_to_even_and_all_else_to_the_nearest, 0, SPX_COUNT_OF(formats));
    tcase_add_loop_test(tcase, a_double_is_rounded_once, 0, SPX_COUNT_OF(formats));
    tcase_add_loop_test(tcase, a_nan_with_a_low_payload_stays_one, 0, SPX_COUNT_OF(formats));
    return tcase;
}
