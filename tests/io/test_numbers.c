/* Spellings, rounding, and round trips of every type through every format. */
#include "client/io/real.h"
#include "tests/io/scratch.h"

#include <stdio.h>
#include <stdlib.h>

#define ONE(field, number) MM "array " field " general\n1 1\n" number "\n"
#define F64(value) "dense f64 1x1: " value

static const struct text_case numbers[] = {
    {ONE("real", "1.0D+03"), F64("1000")},
    {ONE("real", "+.5"), F64("0.5")},
    {ONE("real", "-Infinity"), F64("-inf")},
    {ONE("real", "+inf"), "dense f16 1x1: inf", AS(SPX_F16)},
    {ONE("real", "NaN"), F64("nan")},
    {ONE("real", "1e-400"), F64("0")},
    {ONE("real", "4.9e-324"), F64("4.9406564584124654e-324")},
    {ONE("real", "1.7976931348623158e308"), F64("1.7976931348623157e+308")},
    {ONE("real", "9007199254740993"), F64("9007199254740992")},
    {ONE("real", "9007199254740993.00000000000000000000000000000001"), F64("9007199254740994")},
    {ONE("real", "1E310"), "!line 3: 1E310 is too large for f64"},
    {ONE("real", "-1D310"), "!too large for f64"},
    {ONE("real", "1e39"), "!too large for f32", AS(SPX_C64)},
    {ONE("real", "3.4e38"), "!too large for bf16", AS(SPX_BF16)},
    {ONE("real", "65520"), "!too large for f16", AS(SPX_F16)},
    {ONE("real", "0x10"), "!'0x10' is not a number"},
    {ONE("real", "1e"), "!'1e' is not a number"},
    {ONE("real", "+-1"), "!'+-1' is not a number"},
    {ONE("real", "1.2.3"), "!'1.2.3' is not a number"},
    {ONE("real", "5%"), "!'5%' is not a number"},

    /* Rounding to f64 first would land on a tie, and then go the wrong way. */
    {ONE("real", "16777217.0000000000001"), "dense f32 1x1: 16777218", AS(SPX_F32)},
    {ONE("real", "16777217.0000000000001d0"), "dense f32 1x1: 16777218", AS(SPX_F32)},
    {ONE("real", "2049.00000000000000001"), "dense f16 1x1: 2050", AS(SPX_F16)},
    {ONE("real", "2049"), "dense f16 1x1: 2048", AS(SPX_F16)},
    {ONE("real", "-2050.99999999999999999"), "dense f16 1x1: -2050", AS(SPX_F16)},
    {ONE("real", "65519.99999999999999999"), "dense f16 1x1: 65504", AS(SPX_F16)},
    {ONE("real", "257.000000000000000001"), "dense bf16 1x1: 258", AS(SPX_BF16)},

    {ONE("integer", "9007199254740994"), F64("9007199254740994")},
    {ONE("integer", "3.0"), F64("3")},
    {ONE("integer", "9007199254740993"), "!line 3: f64 cannot hold the integer 9007199254740993 exactly"},
    {ONE("integer", "9007199254740993"), F64("9007199254740992"), AS(SPX_F64)},
    {ONE("integer", "16777217"), "dense f32 1x1: 16777216", AS(SPX_F32)},
    {ONE("integer", "100000000000000000000"), "!past 64 bits"},
    {ONE("integer", "1.5"), "!1.5 is not an integer"},
    {ONE("integer", "nan"), "!nan is not an integer"},
};

START_TEST(reads_or_refuses)
{
    expect_text("a.mtx", &numbers[_i]);
}

START_TEST(reads_a_number_of_a_million_digits)
{
    char *text = NULL;

    ck_assert_int_gt(asprintf(&text, "%sarray real general\n1 1\n9007199254740993.%01000000d\n", MM, 1), 0);
    expect_text("a.mtx", &(struct text_case){text, F64("9007199254740994")});
    free(text);
}

/* Enough for several rounds of the writer, and for every 16-bit pattern. */
enum { COUNT = 9 << 16 };

/* Random bits; text keeps only the sign of a NaN, so those become the usual one. */
static void *random_values(spx_dtype dtype)
{
    const spx_dtype real = dtype_real(dtype);
    uint16_t *words = calloc(COUNT, spx_dtype_size(dtype));
    uint64_t state = 1;

    for (size_t i = 0; i < COUNT * spx_dtype_size(dtype) / 2; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        words[i] = (uint16_t)(spx_dtype_size(dtype) == 2 ? i : state >> 48);
    }
    for (int64_t i = 0; i < (int64_t)COUNT * reals_in(dtype); i++)
        if (isnan(real_load(real, words, i)))
            real_store(real, words, i, copysign(NAN, real_load(real, words, i)));
    return words;
}

static void expect_same_bits(const char *path, const struct spx_data *data, spx_dtype dtype,
                             const void *values)
{
    struct spx_data back;

    ASSERT_OK(spx_data_write(path, data, NULL));
    ASSERT_OK(spx_data_read(path, &(struct spx_read_options)AS(dtype), &back, NULL));
    ck_assert_int_eq(back.kind, data->kind);
    ck_assert_int_eq(back.kind == SPX_DENSE ? back.dense.shape[0] : back.sparse.count, COUNT);
    ck_assert_msg(memcmp(back.kind == SPX_DENSE ? back.dense.data : back.sparse.values, values,
                         COUNT * spx_dtype_size(dtype)) == 0,
                  "%s changed %s values", path, spx_dtype_name(dtype));
    spx_data_fini(&back);
}

START_TEST(round_trips_every_bit)
{
    const spx_dtype dtype = (spx_dtype)_i;
    void *values = random_values(dtype), *zeros = calloc(COUNT, sizeof(int32_t));
    const struct spx_data dense = {SPX_DENSE, .dense = {dtype, .ndim = 1, .shape = {COUNT}, values}};
    const struct spx_data sparse = {
        SPX_SPARSE, .sparse = {SPX_COO, dtype, SPX_I32, 0, 1, 1, COUNT, 0, 0, zeros, zeros, values}};

    expect_same_bits("a.mtx", &sparse, dtype, values);
    expect_same_bits("a.npz", &sparse, dtype, values);
    expect_same_bits("a.npy", &dense, dtype, values);
    if (!dtype_is_complex(dtype))
        expect_same_bits("a.txt", &dense, dtype, values);
    free(values);
    free(zeros);
}

TCase *number_cases(void)
{
    TCase *cases = tcase_create("numbers");

    ADD_TABLE(cases, reads_or_refuses, numbers);
    tcase_add_test(cases, reads_a_number_of_a_million_digits);
    tcase_add_loop_test(cases, round_trips_every_bit, 0, SPX_VALUE_DTYPES);
    return cases;
}
