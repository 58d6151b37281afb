/* test-huge cuda: a matrix of over 2^31 entries. It is skipped where the device or the host cannot hold it.
 */
#include "tests/ops/fixture.h"

#include <stdio.h>
#include <unistd.h>

/* Short rows that pass entry 2^31, then one long row. */
enum { SHORT = 63, ROWS = 34200001, LONG = 20000, COLS = ROWS + SHORT, LARGEST = 1000 };
#define LAST_START ((int64_t)(ROWS - 1) * SHORT)
#define ENTRIES (LAST_START + LONG)
#define DEVICE_BYTES (ENTRIES * 24)
#define TRANSPOSING_BYTES (ENTRIES * 33)
#define HOST_BYTES (ENTRIES * 12)

struct huge {
    int32_t *columns;
    float *values;
    struct value *x, *product, *sums;
};

/* No power of two is a period of the values, so a position that wraps around shows. */
static void fill_row(const struct huge *huge, int64_t row)
{
    const int64_t start = row * SHORT, length = row == ROWS - 1 ? LONG : SHORT,
                  first = row == ROWS - 1 ? 0 : row;
    const float *x = huge->x->data;
    float product = 0, sum = 0;

    for (int64_t p = start; p < start + length; p++) {
        const int64_t col = first + p - start;
        const float value = p == ENTRIES - 1 ? LARGEST : (float)(p % 11 - 5);

        huge->columns[p] = (int32_t)col;
        huge->values[p] = value;
        product += value * x[col];
        sum += value;
    }
    ((float *)huge->product->data)[row] = product;
    ((float *)huge->sums->data)[row] = sum;
}

static struct value *vector(spx_dtype dtype, int64_t length)
{
    return value_create(meta_vector(dtype, length), length);
}

/* From resident arrays, since offsets need 64 bits and columns only 32. */
static spx_object *upload_huge(struct huge *huge)
{
    struct value *offsets = vector(SPX_I64, ROWS + 1), *columns = vector(SPX_I32, ENTRIES),
                 *values = vector(SPX_F32, ENTRIES);
    spx_object **a = slot();

    *huge = (struct huge){columns->data, values->data, vector(SPX_F32, COLS), vector(SPX_F32, ROWS),
                          vector(SPX_F32, ROWS)};
    for (int64_t col = 0; col < COLS; col++)
        value_set(huge->x, col, col % 7 - 3);
    for (int64_t row = 0; row <= ROWS; row++)
        value_set(offsets, row, row < ROWS ? row * SHORT : ENTRIES);
#pragma omp parallel for
    for (int64_t row = 0; row < ROWS; row++)
        fill_row(huge, row);
    OK(spx_assemble(a, SPX_CSR, ROWS, COLS, 0, *upload(client, offsets, SPX_CSR),
                    *upload(client, columns, SPX_CSR), *upload(client, values, SPX_CSR), NULL));
    return *a;
}

static void expect_reductions(spx_object *a, const struct value *sums, double largest)
{
    spx_object **by_row = slot(), **overall = slot(), **count = slot();
    struct value *number = value_create(meta_scalar(SPX_F32), 1),
                 *entries = value_create(meta_scalar(SPX_I64), 1);

    value_set(number, 0, largest);
    value_set(entries, 0, ENTRIES);
    OK(spx_reduce(by_row, a, SPX_SUM, SPX_BY_ROW, NULL));
    EXPECT_VALUE(*by_row, sums);
    OK(spx_reduce(overall, a, SPX_NORM_INF, SPX_OVERALL, NULL));
    EXPECT_VALUE(*overall, number);
    OK(spx_reduce(count, a, SPX_COUNT, SPX_OVERALL, NULL));
    EXPECT_VALUE(*count, entries);
}

static float column_sum(const struct huge *huge, int64_t col)
{
    float sum = col < LONG ? huge->values[LAST_START + col] : 0;

    for (int64_t row = SPX_MAX_OF(col - SHORT + 1, 0); row <= SPX_MIN_OF(col, ROWS - 2); row++)
        sum += huge->values[row * SHORT + col - row];
    return sum;
}

/* These come from the transpose. */
static void expect_column_sums(spx_object *a, const struct huge *huge)
{
    struct value *sums = vector(SPX_F32, COLS);
    spx_object **by_column = slot();

#pragma omp parallel for
    for (int64_t col = 0; col < COLS; col++)
        ((float *)sums->data)[col] = column_sum(huge, col);
    OK(spx_reduce(by_column, a, SPX_SUM, SPX_BY_COL, NULL));
    EXPECT_VALUE(*by_column, sums);
}

static bool device_holds(uint64_t bytes)
{
    static spx_report report;

    return spx_client_report(client, &report) != SPX_OK || report.devices[report.device].limit_bytes >= bytes;
}

START_TEST(over_2_to_the_31_entries)
{
    struct huge huge;
    spx_object *a = upload_huge(&huge), **y = slot(), **twice = slot();

    expect_reductions(a, huge.sums, LARGEST);
    if (device_holds(TRANSPOSING_BYTES))
        expect_column_sums(a, &huge);
    OK(spx_spmv(y, a, *upload(client, huge.x, SPX_CSR), NULL, NULL));
    EXPECT_VALUE(*y, huge.product);
    OK(spx_add(twice, a, a, NULL));
    for (int64_t row = 0; row < ROWS; row++)
        ((float *)huge.sums->data)[row] *= 2;
    expect_reductions(*twice, huge.sums, 2 * LARGEST);
}
END_TEST

static Suite *create_suite(void)
{
    if (!device_holds(DEVICE_BYTES) || sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < HOST_BYTES) {
        printf("skipped: it needs %.0f GB on the device and %.0f GB on the host\n", DEVICE_BYTES * 1e-9,
               HOST_BYTES * 1e-9);
        return NULL;
    }

    Suite *suite = suite_create("huge");
    tcase_add_test(fixture_add_case(suite, "huge"), over_2_to_the_31_entries);
    return suite;
}

int main(int argc, char **argv)
{
    return fixture_run(argc, argv, NULL, create_suite);
}
