/* .npy and .npz built byte by byte, sound and broken. test_files.py compares with NumPy and SciPy themselves.
 */
#include "tests/io/scratch.h"

#include <stdio.h>
#include <stdlib.h>

struct array {
    const char *type, *fortran, *shape;
    const void *items;
    size_t bytes;
};

#define ITEMS(type, ...) (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})
#define INTS(shape, ...)                                                                                     \
    {                                                                                                        \
        "<i4", "False", shape, ITEMS(int32_t, __VA_ARGS__)                                                   \
    }
#define REALS(shape, ...)                                                                                    \
    {                                                                                                        \
        "<f8", "False", shape, ITEMS(double, __VA_ARGS__)                                                    \
    }

static void put_array(const char *path, const struct array *array)
{
    FILE *file = fopen(path, "wb");
    char header[200];
    const int length =
        snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n",
                 array->type, array->fortran, array->shape);

    fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, length, 0, header);
    fwrite(array->items, 1, array->bytes, file);
    fclose(file);
}

static const struct {
    struct array array;
    const char *expected;
    struct spx_read_options options;
} arrays[] = {
    {REALS("2, 2", 1, 2, 3, 4), "dense f64 2x2: 1 2; 3 4"},
    {{"<f4", "True", "2, 2", ITEMS(float, 1, 2, 3, 4)}, "dense f32 2x2: 1 3; 2 4"},
    {{">c8", "False", "1,", ITEMS(uint8_t, 0x3f, 0x80, 0, 0, 0x40, 0, 0, 0)}, "dense c64 1: 1+2i"},
    {{"|b1", "False", "2,", ITEMS(uint8_t, 1, 0)}, "dense f64 2: 1; 0"},
    {{"|i1", "False", "2L,", ITEMS(int8_t, -128, 127)}, "dense c64 2: -128; 127", AS(SPX_C64)},
    {{"<i8", "False", "1,", ITEMS(int64_t, INT64_MIN)}, "dense f64 1: -9.2233720368547758e+18"},
    {{"<u8", "False", "1,", ITEMS(uint64_t, UINT64_MAX)},
     "!element 0: f64 cannot hold the integer 18446744073709551615"},
    {{"<i8", "False", "1,", ITEMS(int64_t, (1LL << 60) + (1LL << 36) + 1)},
     "dense f32 1: 1.1529216420458004e+18",
     AS(SPX_F32)},
    {{"<V2", "False", "1,", ITEMS(uint16_t, 0x3f80)}, "dense bf16 1: 1", AS(SPX_BF16)},
    {{"<V2", "False", "1,", ITEMS(uint16_t, 0x3f80)}, "!if they are bf16, name that type"},
    {REALS("2,", 1, 1e39), "!element 1: 1e+39 is too large for f32", AS(SPX_F32)},
    {{"<c16", "False", "1,", ITEMS(double, 1, 2)}, "!the values are complex", AS(SPX_F64)},
    {REALS("3,", 1, 2), "!truncated: it has 16 of 24 bytes"},
    {REALS("1000000000000,", 1), "!truncated"},
    {REALS("1,", 1, 2), "!more data follows"},
    {REALS("-1,", 1), "!negative"},
    {REALS("2000000000, 2000000000, 2000000000", 1), "!too large"},
    {REALS("1, 1, 1, 1", 1), "!more than 3 dimensions"},
    {{"|O", "False", "1,", ITEMS(double, 1)}, "!Python objects"},
    {{"<U2", "False", "1,", ITEMS(double, 1)}, "!not supported"},
};

START_TEST(reads_or_refuses_npy)
{
    put_array("a.npy", &arrays[_i].array);
    expect_file("a.npy", &arrays[_i].options, arrays[_i].expected);
}

static const struct {
    const char *format;
    struct array shape, indptr, indices, data;
    const char *expected;
} matrices[] = {
    {"csr", INTS("2,", 2, 3), INTS("3,", 0, 1, 2), INTS("2,", 2, 0), REALS("2,", 5, 6),
     "sparse f64 2x3: 0 0 5; 6 0 0"},
    {"csc",
     INTS("2,", 3, 2),
     {"<i8", "False", "3,", ITEMS(int64_t, 0, 1, 2)},
     INTS("2,", 2, 0),
     INTS("2,", 5, 6),
     "sparse f64 3x2: 0 6; 0 0; 5 0"},
    {"csr", INTS("2,", 3, 3), INTS("3,", 0, 1, 2), INTS("2,", 2, 0), REALS("2,", 5, 6),
     "!indptr.npy has 3 elements"},
    {"csr", INTS("2,", 2, 3), INTS("3,", 0, 1, 2), INTS("1,", 2), REALS("2,", 5, 6),
     "!indices.npy has 1 elements"},
    {"csr", INTS("2,", 2, 3), INTS("3,", 0, 1, 3), INTS("2,", 2, 0), REALS("2,", 5, 6), "!indptr[2] is 3"},
    {"csr", INTS("2,", 2, 3), INTS("3,", 0, 9, 2), INTS("2,", 2, 0), REALS("2,", 5, 6), "!indptr[2] is 2"},
    {"csr", INTS("2,", 1, 3), INTS("2,", 0, 1), REALS("1,", 2), REALS("1,", 5),
     "!indices.npy: integers are needed"},
    {"csr", INTS("1,", 3), INTS("2,", 0, 1), INTS("1,", 2), REALS("1,", 5), "!2 dimensions, not 1"},
    {"bsr", INTS("2,", 3, 2), INTS("2,", 0, 1), INTS("1,", 0), REALS("1, 2, 1", 5, 6),
     "!blocks of 2 x 1 do not tile 3 x 2"},
    {"bsr", INTS("2,", 2, 2), INTS("2,", 0, 1), INTS("1,", 0), REALS("2,", 5, 6),
     "!data.npy has 1 dimensions, not 3"},
    {"coo", INTS("2,", 1, 3), INTS("2,", 0, 1), INTS("1,", 2), REALS("1,", 5), "!row.npy is missing"},
    {"lil", INTS("2,", 1, 3), INTS("2,", 0, 1), INTS("1,", 2), REALS("1,", 5), "!the sparse format 'lil'"},
};

START_TEST(reads_or_refuses_npz)
{
    put_array("format", &(struct array){"|S3", "False", "", matrices[_i].format, 3});
    put_array("shape", &matrices[_i].shape);
    put_array("indptr", &matrices[_i].indptr);
    put_array("indices", &matrices[_i].indices);
    put_array("data", &matrices[_i].data);
    put_archive("a.npz", "zip", NULL,
                (const char *[]){"indices.npy", "indices", "indptr.npy", "indptr", "format.npy", "format",
                                 "shape.npy", "shape", "data.npy", "data", NULL});
    expect_file("a.npz", NULL, matrices[_i].expected);
}

START_TEST(keeps_the_matrices_of_a_batch_apart)
{
    double by_column[] = {1, 3, 2, 4, 5, 7, 6, 8};
    const struct spx_data batch = {SPX_DENSE, .dense = {SPX_F64, SPX_COL_MAJOR, 3, {2, 2, 2}, by_column}};
    const struct array fortran = {"<f8", "True", "2, 2, 2", ITEMS(double, 1, 5, 3, 7, 2, 6, 4, 8)};
    struct spx_data back;

    if (_i == 0)
        ASSERT_OK(spx_data_write("a.npy", &batch, NULL));
    else
        put_array("a.npy", &fortran);
    ASSERT_OK(spx_data_read("a.npy", NULL, &back, NULL));
    ck_assert_int_eq(back.dense.order, SPX_ROW_MAJOR);
    for (int i = 0; i < 8; i++)
        ck_assert_double_eq(((double *)back.dense.data)[i], i + 1);
    spx_data_fini(&back);
}

TCase *numpy_cases(void)
{
    TCase *cases = tcase_create("numpy");

    ADD_TABLE(cases, reads_or_refuses_npy, arrays);
    ADD_TABLE(cases, reads_or_refuses_npz, matrices);
    tcase_add_loop_test(cases, keeps_the_matrices_of_a_batch_apart, 0, 2);
    return cases;
}
