/* Sparse matrices in and out, in every format, index width and base. */
#include "tests/ops/cases.h"

#include <string.h>

static struct value *indices(spx_dtype dtype, int64_t count)
{
    return value_create(meta_vector(dtype, count), count);
}

/* Each entry becomes v - 1 and 1, at scattered places. */
static struct value *scrambled(const struct value *a)
{
    const int64_t prime = 1000003; /* a stride that visits every place */
    struct value *out = value_create(a->meta, 2 * a->count);

    for (int64_t i = 0; i < out->count; i++) {
        const int64_t p = i * prime % out->count;

        out->rows[p] = a->rows[i / 2];
        out->cols[p] = a->cols[i / 2];
        value_set(out, p, i % 2 ? 1 : value_get(a, i / 2) - 1);
    }
    return out;
}

/* Fills in the arrays. Entries are grouped as the format needs, and otherwise keep their order. */
static spx_sparse laid_out(const struct value *a, spx_sparse host)
{
    const bool by_col = host.format == SPX_CSC, is_coo = host.format == SPX_COO;
    const int64_t lines = a->meta.shape[by_col];
    const int32_t *line = by_col ? a->cols : a->rows, *other = by_col ? a->rows : a->cols;
    struct value *major = indices(host.index_dtype, is_coo ? a->count : lines + 1);
    struct value *minor = indices(host.index_dtype, a->count), *values = indices(a->meta.dtype, a->count);
    int64_t *starts = indices(SPX_I64, lines + 1)->data;

    for (int64_t p = 0; p < a->count; p++)
        starts[line[p] + 1]++;
    for (int64_t i = 0; i <= lines && !is_coo; i++)
        value_set(major, i, (starts[i] += i ? starts[i - 1] : 0) + host.base);
    for (int64_t p = 0; p < a->count; p++) {
        const int64_t to = is_coo ? p : starts[line[p]]++;

        if (is_coo)
            value_set(major, to, line[p] + host.base);
        value_set(minor, to, other[p] + host.base);
        value_set(values, to, value_get(a, p));
    }
    return (spx_sparse){host.format,
                        a->meta.dtype,
                        host.index_dtype,
                        host.base,
                        a->meta.shape[0],
                        a->meta.shape[1],
                        a->count,
                        .row_index = (by_col ? minor : major)->data,
                        .col_index = (by_col ? major : minor)->data,
                        .values = values->data};
}

static bool same_arrays(const spx_sparse *a, const spx_sparse *b, const int64_t *lengths)
{
    const size_t index = spx_dtype_size(a->index_dtype);

    return a->rows == b->rows && a->cols == b->cols && a->count == b->count && a->dtype == b->dtype &&
           (lengths[0] == 0 || memcmp(a->row_index, b->row_index, (size_t)lengths[0] * index) == 0) &&
           memcmp(a->col_index, b->col_index, (size_t)lengths[1] * index) == 0 &&
           memcmp(a->values, b->values, (size_t)lengths[2] * spx_dtype_size(a->dtype)) == 0;
}

static void expect_download(spx_object *a, const spx_sparse *wanted, const int64_t *lengths)
{
    spx_sparse got = {wanted->format, .index_dtype = wanted->index_dtype, .base = wanted->base,
                      .block_rows = wanted->block_rows, .block_cols = wanted->block_cols};

    OK(spx_sparse_download(a, &got));
    const bool is_same = same_arrays(&got, wanted, lengths);

    spx_sparse_fini(&got);
    ck_assert_msg(is_same, "a %s differs in format %d", meta_text(spx_object_meta(a)).text, wanted->format);
}

static void expect_layout(spx_object *object, const struct value *a, spx_sparse layout)
{
    const spx_sparse wanted = laid_out(a, layout);

    expect_download(object, &wanted,
                    (int64_t[]){layout.format == SPX_CSR ? wanted.rows + 1 : a->count,
                                layout.format == SPX_CSC ? wanted.cols + 1 : a->count, a->count});
}

static spx_sparse nth_layout(int n)
{
    return (spx_sparse){(spx_format)(n % 3), .index_dtype = n % 2 ? SPX_I64 : SPX_I32, .base = n / 6 % 2};
}

START_TEST(samples_go_in_and_out)
{
    const int trips = is_wrapped ? 1 : _i >= AWKWARD_SAMPLES ? 3 : 12;

    for (int n = _i; n < _i + trips; n++) {
        const struct value *a = sample_matrix(&samples[_i], (spx_dtype)((n + _i) % SPX_VALUE_DTYPES), 1);
        const spx_sparse clean = laid_out(a, nth_layout(n)), messy = laid_out(scrambled(a), nth_layout(n));
        spx_object **object = slot();

        OK(spx_sparse_upload(client, object, &clean, NULL));
        expect_layout(*object, a, nth_layout(n + 1));
        OK(spx_sparse_upload(client, object, &messy, NULL));
        expect_layout(*object, a, nth_layout(n + 3));
        fixture_clear();
    }
}
END_TEST

START_TEST(new_values_follow_the_upload)
{
    const struct value *a = sample_matrix(&samples[_i], (spx_dtype)(_i % SPX_VALUE_DTYPES), 1);
    spx_sparse host = laid_out(scrambled(a), nth_layout(_i));
    const struct value values = {meta_vector(host.dtype, host.count), host.count, .data = host.values};
    spx_object **object = slot();

    host.values = indices(host.dtype, host.count)->data;
    OK(spx_sparse_upload(client, object, &host, NULL));
    OK(spx_set_values(object, *object, *upload(client, &values, SPX_CSR), false, NULL));
    EXPECT_VALUE(*object, a);
}
END_TEST

START_TEST(the_first_bad_index_of_many_is_named)
{
    struct value *a = sample_matrix(&samples[AWKWARD_SAMPLES], SPX_F32, 1);

    for (int64_t p = 54321; p < a->count; p += 1001)
        a->cols[p] = INT32_MAX;

    const spx_sparse host = laid_out(a, (spx_sparse){_i ? SPX_COO : SPX_CSR, .index_dtype = SPX_I32});
    EXPECT_REFUSAL(spx_sparse_upload(client, slot(), &host, NULL), SPX_ERR_INDEX,
                   "col_index[54321] is 2147483647");
}
END_TEST

/* Blocks and diagonals **********************************************************************************/

/* clang-format off */
static const struct blocked {
    spx_format format;
    int base;
    int64_t count;
    const char *row_index, *col_index, *values;
    const char *matrix; /* 3 x 4, in blocks of 2 x 2 */
    const char *says;   /* where it is refused */
} blocked[] = {
    {SPX_BSR, 0, 2, "[0 1 2]", "[1 0]", "[1 2 3 0  5 6 0 0]", "{- - 1 2; - - 3 0; 5 6 - -}"},
    {SPX_BSR, 1, 2, "[1 3 3]", "[1 2]", "[1 2 3 4  5 6 7 8]", "{1 2 5 6; 3 4 7 8; - - - -}"},
    {SPX_BLOCKED_ELL, 0, 2, "[]", "[0 1  1 -1]", "[1 2 3 4  5 6 7 8  9 1 0 0]", "{1 2 3 4; 5 6 7 8; - - 9 1}"},
    {SPX_BLOCKED_ELL, 1, 1, "[]", "[0 1]", "[0 0  0 0  5 0]", "{- - - -; - - - -; 5 0 - -}"},
    {SPX_DIA, 0, 3, "[]", "[-2 0 1]", "[7 0 0 0  1 2 3 0  0 4 0 6]", "{1 4 - -; - 2 0 -; 7 - 3 6}"},
    {SPX_BSR, 0, 2, "[0 1 2]", "[1 2]", "(8)[1]", .says = "col_index[1] is 2"},
    {SPX_BSR, 0, 2, "[0 1 2]", "[-1 0]", "(8)[1]", .says = "col_index[0] is -1"},
    {SPX_BSR, 0, 2, "[0 3 2]", "[1 0]", "(8)[1]", .says = "row_index[2] is 2"},
    {SPX_BSR, 0, 2, "[0 1 1]", "[1 0]", "(8)[1]", .says = "row_index[2] is 1"},
    {SPX_BSR, 1, 2, "[0 2 3]", "[1 1]", "(8)[1]", .says = "row_index[0] is 0"},
    {SPX_BLOCKED_ELL, 0, 1, "[]", "[0 2]", "(6)[1]", .says = "col_index[1] is 2"},
};
/* clang-format on */

START_TEST(blocks_and_diagonals_go_in_and_out)
{
    const struct blocked *b = &blocked[_i];

    for (int d = is_wrapped ? _i % SPX_VALUE_DTYPES : 0; d < SPX_VALUE_DTYPES;
         d += is_wrapped ? SPX_VALUE_DTYPES : 1) {
        const spx_dtype index = d % 2 ? SPX_I64 : SPX_I32;
        const struct value *rows = notation_read(b->row_index, index, NULL),
                           *cols = notation_read(b->col_index, index, NULL);
        const struct value *values = notation_read(b->values, (spx_dtype)d, NULL);
        const spx_sparse host = {b->format, (spx_dtype)d, index,      b->base,     3, 4, b->count, 2,
                                 2,         rows->data,   cols->data, values->data};
        spx_object **a = slot();

        if (b->says) {
            EXPECT_REFUSAL(spx_sparse_upload(client, a, &host, NULL), SPX_ERR_INDEX, b->says);
            continue;
        }
        OK(spx_sparse_upload(client, a, &host, NULL));
        EXPECT(*a, b->matrix);
        expect_download(*a, &host, (int64_t[]){rows->count, cols->count, values->count});
    }
}
END_TEST

START_TEST(what_lies_outside_the_matrix_is_ignored)
{
    int64_t offsets[] = {INT64_MIN, -2, 1, 2, INT64_MAX};
    double values[] = {9, 9, 9, 9, 9, 4, 9, 9, 9, 9};
    const spx_sparse host = {SPX_DIA, SPX_F64, SPX_I64, 0, 2, 2, 5, .col_index = offsets, .values = values};
    spx_object **a = slot();

    OK(spx_sparse_upload(client, a, &host, NULL));
    EXPECT(*a, "{- 4; - -}");
}
END_TEST

/* Blocks and diagonals store zeros of their own, so the elements are compared. */
START_TEST(awkward_shapes_survive_blocks_and_diagonals)
{
    spx_object *a =
        *upload(client, sample_matrix(&samples[_i], (spx_dtype)(_i % SPX_VALUE_DTYPES), 1), SPX_CSR);
    spx_object **dense = slot(), **back = slot();

    OK(spx_to_dense(dense, a, SPX_ROW_MAJOR, NULL));
    const struct value *wanted = download(*dense);

    ck_assert_ptr_nonnull(wanted);
    for (spx_format format = SPX_BSR; format <= SPX_DIA; format++) {
        spx_sparse host = {format, .index_dtype = SPX_I32, .base = _i % 2, .block_rows = 2, .block_cols = 3};

        OK(spx_sparse_download(a, &host));
        OK(spx_sparse_upload(client, back, &host, NULL));
        spx_sparse_fini(&host);
        OK(spx_to_dense(dense, *back, SPX_ROW_MAJOR, NULL));
        EXPECT_VALUE(*dense, wanted);
    }
}
END_TEST

/* Dense arrays ******************************************************************************************/

/* Sizes on both sides of what goes inline, and of what fits a staging region. */
START_TEST(dense_bytes_come_back_unchanged)
{
    static const int64_t lengths[] = {0, 1, 255, 4097, 65537, 1048577, 9000001, 3};
    struct value *x = indices((spx_dtype)_i, lengths[(_i + 2) % SPX_COUNT_OF(lengths)]);

    for (size_t i = 0; i < meta_bytes(&x->meta) / 2; i++)
        ((uint16_t *)x->data)[i] = (uint16_t)sample_random(7, i);

    const struct value *back = download(*upload(client, x, SPX_CSR));
    ck_assert_msg(back && value_same_bits(back, x), "a %s changed", meta_text(&x->meta).text);
}
END_TEST

void add_format_tests(Suite *suite)
{
    TCase *tcase = fixture_add_case(suite, "formats");

    tcase_add_loop_test(tcase, samples_go_in_and_out, 0, SAMPLES);
    tcase_add_loop_test(tcase, new_values_follow_the_upload, 0, SAMPLES);
    tcase_add_loop_test(tcase, the_first_bad_index_of_many_is_named, 0, 2);
    tcase_add_loop_test(tcase, blocks_and_diagonals_go_in_and_out, 0, SPX_COUNT_OF(blocked));
    tcase_add_test(tcase, what_lies_outside_the_matrix_is_ignored);
    tcase_add_loop_test(tcase, awkward_shapes_survive_blocks_and_diagonals, 0, AWKWARD_SAMPLES);
    tcase_add_loop_test(tcase, dense_bytes_come_back_unchanged, 0, SPX_DTYPES);
}
