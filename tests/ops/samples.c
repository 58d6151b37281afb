/* The list of generated matrices. */
#include "tests/ops/samples.h"

#define LENGTH(name, formula)                                                                                \
    static int32_t name(int32_t row, int64_t random)                                                         \
    {                                                                                                        \
        (void)row;                                                                                           \
        (void)random;                                                                                        \
        return (int32_t)(formula);                                                                           \
    }

LENGTH(none, 0)
LENGTH(full, INT32_MAX)
LENGTH(gappy, row<3 || row> 60 || random % 3 == 0 ? 0 : random % 40)
LENGTH(one_row, row == 2 ? INT32_MAX : 0)
LENGTH(thin, random % 4)
LENGTH(band, row % 50 == 3 ? 4 : 5)
LENGTH(mesh, 4 + random % 4)
LENGTH(skewed, row % 401 == 7 ? 20000 >> row / 401 : row % 97 == 0 ? 511 + row / 97 : 30 + random % 30)
LENGTH(hubs, row % 99991 == 1 ? 4096 + row / 99991 : random % 256 == 0 ? random % 200 : random % 3)
LENGTH(ramp, row)

const struct sample samples[SAMPLES] = {
    {"0 x 0", 0, 0, none},
    {"0 x n", 0, 5, none},
    {"n x 0", 5, 0, none},
    {"no entries", 6, 6, none},
    {"1 x 1", 1, 1, full},
    {"empty rows", 67, 45, gappy},
    {"one row holds everything", 5, 2049, one_row},
    {"one column holds everything", 257, 1, full},
    {"full", 33, 33, full},

    {"banded", 20011, 20011, band, .reach = 2},
    {"mesh", 80021, 80021, mesh, .reach = 300, .has_far_columns = true},
    {"skewed", 2003, 40009, skewed},
    {"tall", 300007, 70001, thin},
    {"graph", 270001, 270001, hubs},
    {"ramp", 300, 523, ramp},
};

uint32_t sample_random(uint64_t seed, uint64_t i)
{
    uint64_t bits = (seed << 40) + i + 1;

    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(bits >> 32);
}

double complex sample_number(uint64_t seed, uint64_t i)
{
    const uint32_t random = sample_random(seed, i);

    return (int)(random % 7) - 3 + ((int)(random / 7 % 5) - 2) * I;
}

/* One column from each of `length` equal stretches of the row's range, so they rise. */
static int64_t add_row(const struct sample *sample, int32_t row, uint64_t seed, struct value *a, int64_t p)
{
    const bool is_near = sample->reach > 0;
    const int64_t first = is_near ? SPX_MAX_OF(row - sample->reach, 0) : 0;
    const int64_t width =
        (is_near ? SPX_MIN_OF(row + sample->reach + 1, sample->cols) : sample->cols) - first;
    const int64_t wanted = sample->length(row, sample_random(seed, (uint64_t)row)),
                  length = SPX_MIN_OF(wanted, width);

    for (int64_t k = 0; a && k < length; k++) {
        const int64_t begin = k * width / length, end = (k + 1) * width / length;

        a->rows[p + k] = row;
        a->cols[p + k] =
            (int32_t)(first + begin + sample_random(seed + 100, (uint64_t)(p + k)) % (end - begin));
        value_set(a, p + k, sample_number(seed + 200, (uint64_t)(p + k)));
    }
    if (a && sample->has_far_columns && row % 3 == 0)
        a->cols[p] /= 8;
    if (a && sample->has_far_columns && row % 5 == 0)
        a->cols[p + length - 1] += (sample->cols - 1 - a->cols[p + length - 1]) / 8 * 7;
    return length;
}

struct value *sample_matrix(const struct sample *sample, spx_dtype dtype, uint64_t seed)
{
    int64_t count = 0;

    for (int32_t row = 0; row < sample->rows; row++)
        count += add_row(sample, row, seed, NULL, count);

    struct value *a = value_create(meta_sparse(dtype, sample->rows, sample->cols), count);
    for (int64_t row = 0, p = 0; row < sample->rows; row++)
        p += add_row(sample, (int32_t)row, seed, a, p);
    return a;
}

struct value *sample_thin_transpose(const struct sample *sample, spx_dtype dtype)
{
    return sample_matrix(&(struct sample){"", sample->cols, sample->rows, thin}, dtype, 3);
}
