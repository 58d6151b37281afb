/* The rules that take several requests to show. */
#include "tests/ops/cases.h"

#include <math.h>
#include <string.h>

#define DTYPE ((spx_dtype)_i)
#define M "{1 - 2; - 3 -}"

static const spx_product transposed = {.trans_a = SPX_TRANSPOSE};

static spx_object *product(spx_object *a, spx_object *x, const spx_product *options)
{
    spx_object **y = slot();

    OK(spx_spmv(y, a, x, options, NULL));
    return *y;
}

static spx_object **from_coo(int64_t rows, int64_t cols, const char *row_index, const char *col_index,
                             spx_object *values)
{
    spx_object **a = slot();

    OK(spx_assemble(a, SPX_COO, rows, cols, 0, *put(row_index, SPX_I32), *put(col_index, SPX_I32), values,
                    NULL));
    return a;
}

START_TEST(products_in_turn_share_no_workspace)
{
    spx_object *a = *put(M, DTYPE), *b = *put("{- 1 -; 2 - -; - - -; 1 1 1}", DTYPE);
    spx_object *x = *put("[1 2 3]", DTYPE), *u = *put("[1 2]", DTYPE);

    for (int vendor = 0; vendor <= !is_racechecked; vendor++) {
        const spx_product plain = {.vendor = vendor}, turned = {.trans_a = SPX_TRANSPOSE, .vendor = vendor};
        spx_object *ax = product(a, x, &plain), *atu = product(a, u, &turned), *bx = product(b, x, &plain);
        spx_object *again = product(a, x, &plain);

        EXPECT(ax, "[7 6]");
        EXPECT(atu, "[1 6 2]");
        EXPECT(bx, "[2 2 0 6]");
        EXPECT(again, "[7 6]");
    }
}
END_TEST

START_TEST(products_use_new_values)
{
    static const char *const wanted[][5] = {
        {"[1 2 3]", "[7 6]", "[1 6 2]", "[7; 6]", "{5 -; - 9}"},
        {"[4 5 6]", "[19 12]", "[4 12 5]", "[19; 12]", "{41 -; - 36}"},
    };
    spx_object **a = put(M, DTYPE), **c = slot(), **square = slot();
    spx_object *x = *put("[1 2 3]", DTYPE), *u = *put("[1 2]", DTYPE), *column = *put("[1; 2; 3]", DTYPE);

    for (int round = 0; round < 2; round++) {
        OK(spx_set_values(a, *a, *put(wanted[round][0], DTYPE), false, NULL));
        spx_object *y = product(*a, x, NULL), *z = product(*a, u, &transposed);
        spx_object *by_vendor = product(*a, x, &(spx_product){.vendor = !is_racechecked});

        EXPECT(y, wanted[round][1]);
        EXPECT(by_vendor, wanted[round][1]);
        EXPECT(z, wanted[round][2]);
        OK(spx_spmm(c, *a, column, NULL, NULL));
        EXPECT(*c, wanted[round][3]);
        OK(spx_spgemm(square, *a, *a, &(spx_product){.trans_b = SPX_TRANSPOSE}, NULL));
        EXPECT(*square, wanted[round][4]);
    }
}
END_TEST

static uint64_t plan_bytes(void)
{
    static spx_report report;

    OK(spx_client_wait(client));
    OK(spx_client_report(client, &report));
    return report.devices[report.device].plan_bytes;
}

/* Both matrices stay, so a second analysis of the pattern would cost as much as the first. */
START_TEST(new_values_need_no_new_analysis)
{
    const struct sample *sample = &samples[AWKWARD_SAMPLES];
    spx_object *a = *upload(client, sample_matrix(sample, SPX_F32, 1), SPX_CSR), **b = slot();
    spx_object *x = *upload(client, notation_read("(m)?", SPX_F32, sample), SPX_CSR);
    const struct value *values = notation_read("(z)?", SPX_F32, sample);

    OK(spx_set_values(b, a, *upload(client, values, SPX_CSR), false, NULL));
    const uint64_t at_first = plan_bytes();
    product(a, x, &transposed);
    const uint64_t after_a = plan_bytes();
    product(*b, x, &transposed);
    ck_assert_uint_le(plan_bytes() - after_a + (uint64_t)values->count * sizeof(int32_t), after_a - at_first);
}
END_TEST

START_TEST(duplicates_are_one_entry_in_every_op)
{
    spx_object **a = from_coo(1, 1, "[0 0]", "[0 0]", *put("[3 10]", DTYPE)), **out = slot(),
               **count = slot();
    spx_object *y = product(*a, *put("[1]", DTYPE), NULL);

    EXPECT(y, "[13]");
    OK(spx_mul(out, *a, *a, NULL));
    EXPECT(*out, "{169}");
    OK(spx_prune(out, *a, 11, NULL));
    EXPECT(*out, "{13}");
    OK(spx_reduce(count, *a, SPX_COUNT, SPX_OVERALL, NULL));
    EXPECT(*count, "1");
}
END_TEST

START_TEST(new_values_come_in_the_order_of_the_upload)
{
    spx_object **a = from_coo(2, 3, "[1 0 0 1]", "[1 2 0 1]", *put("[1 2 1 2]", DTYPE));

    for (int twice = 0; twice < 2; twice++) {
        OK(spx_set_values(a, *a, *put("[1 2 4 8]", DTYPE), false, NULL));
        EXPECT(*a, "{4 - 2; - 9 -}");
    }
    EXPECT_REFUSAL(spx_set_values(slot(), *a, *put("[1 2 3]", DTYPE), false, NULL), SPX_ERR_SHAPE,
                   "set csr_order");
    OK(spx_set_values(a, *a, *put("[1 2 3]", DTYPE), true, NULL));
    EXPECT(*a, M);
}
END_TEST

START_TEST(results_are_snapshots)
{
    spx_object **values = put("[1 2 3]", DTYPE), **a = from_coo(2, 3, "[0 0 1]", "[0 2 1]", *values);
    spx_object **turned = slot(), **copy = slot(), **sum = slot(), **stored = slot();

    OK(spx_transpose(turned, *a, false, NULL));
    OK(spx_copy(copy, *a, NULL));
    OK(spx_add(sum, *a, *a, NULL));
    OK(spx_values(stored, *a, SPX_CSR, NULL));
    OK(spx_scatter(*values, *put("[7]", DTYPE), *put("[0]", SPX_I32), NULL));
    OK(spx_scatter(*stored, *put("[8]", DTYPE), *put("[1]", SPX_I32), NULL));
    EXPECT(*a, M);
    OK(spx_set_values(a, *a, *values, false, NULL));
    OK(spx_scale(a, *a, SPX_NUMBER(2), NULL, NULL, NULL));
    EXPECT(*a, "{14 - 4; - 6 -}");
    EXPECT(*values, "[7 2 3]");
    EXPECT(*stored, "[1 8 3]");
    EXPECT(*turned, "{1 -; - 3; 2 -}");
    EXPECT(*copy, M);
    EXPECT(*sum, "{2 - 4; - 6 -}");
}
END_TEST

START_TEST(writing_a_copy_leaves_the_original)
{
    const spx_meta row = meta_matrix(DTYPE, SPX_ROW_MAJOR, 1, 2);
    spx_object **x = put("[1 2]", DTYPE), **first = slot(), **second = slot(), **third = slot(),
               **reshaped = slot();
    spx_object *swap = *put("{- 1; 1 -}", DTYPE);

    OK(spx_copy(first, *x, NULL));
    OK(spx_copy(second, *x, NULL));
    OK(spx_copy(third, *x, NULL));
    OK(spx_reshape(reshaped, *x, &row, NULL));
    OK(spx_spmv(first, swap, *x, &(spx_product){.beta = SPX_NUMBER(2)}, NULL));
    OK(spx_axpby(second, NULL, *second, SPX_NUMBER(2), NULL));
    EXPECT(*x, "[1 2]");
    OK(spx_spmv(x, swap, *x, NULL, NULL));
    EXPECT(*x, "[2 1]");
    EXPECT(*first, "[4 5]");
    EXPECT(*second, "[3 6]");
    EXPECT(*third, "[1 2]");
    EXPECT(*reshaped, "[1 2;]");
}
END_TEST

/* Long enough that a kernel would read what it has already written. */
START_TEST(a_large_output_may_be_its_input)
{
    const struct sample *sample = &samples[AWKWARD_SAMPLES + 1];
    const struct value *start = notation_read("(n)?", DTYPE, sample);
    const spx_product options = {.beta = SPX_NUMBER(2)};
    spx_object *a = *upload(client, sample_matrix(sample, DTYPE, 1), SPX_CSR),
               **apart = upload(client, start, SPX_CSR);
    spx_object **x = upload(client, start, SPX_CSR), **shared = upload_shared(start);

    OK(spx_spmv(apart, a, *x, &options, NULL));
    OK(spx_spmv(x, a, *x, &options, NULL));
    OK(spx_spmv(shared, a, *shared, &options, NULL));
    EXPECT_VALUE(*x, download(*apart));
    EXPECT_VALUE(*shared, download(*apart));
}
END_TEST

START_TEST(a_factor_may_be_the_output)
{
    spx_object **y = put("[3]", DTYPE);

    OK(spx_spmv(y, *put("{2}", DTYPE), *y, &(spx_product){SPX_RESIDENT(*y), SPX_RESIDENT(*y)}, NULL));
    EXPECT(*y, "[27]");
}
END_TEST

START_TEST(shared_arrays_are_read_and_written_in_place)
{
    struct value x = {meta_vector(DTYPE, 3), 3}, y = {meta_vector(DTYPE, 2), 2};
    spx_object *a = *put(M, DTYPE), **shared_x = slot(), **shared_y = slot(), **copy = slot(), **b = slot();

    OK(spx_dense_create_shared(client, shared_x, &x.meta, &x.data));
    OK(spx_dense_create_shared(client, shared_y, &y.meta, &y.data));
    for (int i = 0; i < 3; i++) {
        value_set(&x, i, i + 1);
        OK(spx_spmv(shared_y, a, *shared_x, NULL, NULL));
        OK(spx_client_wait(client));
        ck_assert(value_get(&y, 0) == (i < 2 ? 1 : 7) && value_get(&y, 1) == (i < 1 ? 0 : 6));
    }
    OK(spx_copy(copy, *shared_x, NULL));
    OK(spx_set_values(b, a, *shared_x, false, NULL));
    spx_object **assembled = from_coo(2, 3, "[0 0 1]", "[0 2 1]", *shared_x);

    OK(spx_client_wait(client));
    memset(x.data, 0, meta_bytes(&x.meta));
    EXPECT(*shared_x, "[0 0 0]");
    EXPECT(*copy, "[1 2 3]");
    EXPECT(*b, M);
    EXPECT(*assembled, M);
}
END_TEST

START_TEST(nobody_else_notices_a_bad_index)
{
    spx_client *other = fixture_connect();
    spx_object **a = upload(other, notation_read(M, SPX_F64, NULL), SPX_CSR);
    spx_object **x = upload(other, notation_read("[1 2 3]", SPX_F64, NULL), SPX_CSR), *y = NULL;
    spx_object *bad = *from_coo(2, 3, "[0 1]", "[0 2000000000]", *put("[1 1]", SPX_F64));

    EXPECT_REFUSAL(SPX_OK, SPX_ERR_INDEX, "col_index[1] is 2000000000");
    EXPECT_REFUSAL(spx_spmv(slot(), bad, *put("[1 2 3]", SPX_F64), NULL, NULL), SPX_ERR_INDEX,
                   "col_index[1]");
    OK(spx_spmv(&y, *a, *x, NULL, NULL));
    EXPECT(y, "[7 6]");
    *a = *x = NULL;
    spx_client_destroy(other);
}
END_TEST

static struct value *with_fractions(struct value *value)
{
    for (int64_t i = 0; i < value->count; i++)
        value_set(value, i, value_get(value, i) / 7 + 0x1p-33 * sample_random(9, (uint64_t)i));
    return value;
}

/* clang-format off */
static const struct op_case sums[] = {
    {"", OP_SPMV, {"A", "(n)?"}}, {"", OP_SPMV, {"A", "(m)?"}, .trans_a = SPX_TRANSPOSE},
    {"", OP_SPMV, {"A", "(n)?"}, .vendor = true}, {"", OP_SPMM, {"A", "(n 8)?"}},
    {"", OP_SPGEMM, {"A", "T"}}, {"", OP_SDDMM, {"A", "(m 33)?", "(33 n)?"}},
    {"", OP_REDUCE, {"A"}}, {"", OP_REDUCE, {"A"}, .axis = SPX_BY_COL}, {"", OP_DOT, {"(z)?", "(z)??"}},
};
/* clang-format on */

/* The first call builds the plans, and the others are queued together. */
START_TEST(the_same_request_gives_the_same_bits)
{
    struct operands operands = {client, .dtype = SPX_F32};
    spx_object **results[4];

    for (int i = 0; i < CASE_INPUTS && sums[_i].in[i]; i++)
        operands.in[i] = *upload(
            client, with_fractions(notation_read(sums[_i].in[i], SPX_F32, &samples[AWKWARD_SAMPLES + 2])),
            SPX_CSR);
    for (size_t i = 0; i < SPX_COUNT_OF(results); i++) {
        operands.out[0] = results[i] = slot();
        OK(case_submit(&sums[_i], &operands));
    }
    OK(spx_client_wait(client));

    const struct value *first = download(*results[0]);
    for (size_t i = 1; i < SPX_COUNT_OF(results); i++)
        EXPECT_VALUE(*results[i], first);
}
END_TEST

static struct value *host_product(const struct value *a, const struct value *x)
{
    struct value *y = value_create(meta_vector(a->meta.dtype, a->meta.shape[0]), a->meta.shape[0]);

    for (int64_t row = 0, p = 0; row < y->count; row++) {
        double complex sum = 0;

        for (; p < a->count && a->rows[p] == row; p++)
            sum += value_get(a, p) * value_get(x, a->cols[p]);
        value_set(y, row, sum);
    }
    return y;
}

/* A tuned layout pads its rows, and a kernel may load more than it needs. */
START_TEST(padding_never_touches_the_result)
{
    const struct value *a = sample_matrix(&samples[_i], (spx_dtype)(_i % SPX_VALUE_DTYPES), 1);
    struct value *x = notation_read("(n)?", a->meta.dtype, &samples[_i]);

    for (int64_t col = 0; col < x->count; col++)
        if (col % 4096 == 0 || col == x->count - 1)
            value_set(x, col, NAN);

    spx_object *y = product(*upload(client, a, SPX_CSR), *upload(client, x, SPX_CSR), NULL);
    EXPECT_VALUE(y, host_product(a, x));
}
END_TEST

/* They wait together for the plan, so the daemon can serve them in one pass over the matrix. */
START_TEST(queued_products_keep_their_own_vectors)
{
    enum { QUEUED = 11 };
    const struct value *a = sample_matrix(&samples[_i], (spx_dtype)((_i + 1) % SPX_VALUE_DTYPES), 1);
    spx_object *matrix = *upload(client, a, SPX_CSR), *x[QUEUED], *y[QUEUED];
    const struct value *wanted[QUEUED];

    for (int k = 0; k < QUEUED; k++) {
        struct value *vector = notation_read("(n)[]", a->meta.dtype, &samples[_i]);

        for (int64_t i = 0; i < vector->count; i++)
            value_set(vector, i, sample_number((uint64_t)k, (uint64_t)i));
        wanted[k] = host_product(a, vector);
        x[k] = *upload(client, vector, SPX_CSR);
    }
    for (int k = 0; k < QUEUED; k++)
        y[k] = product(matrix, x[k], NULL);
    for (int k = 0; k < QUEUED; k++)
        EXPECT_VALUE(y[k], wanted[k]);
}
END_TEST

void add_rule_tests(Suite *suite)
{
    const TTest *const typed[] = {
        products_in_turn_share_no_workspace,
        products_use_new_values,
        duplicates_are_one_entry_in_every_op,
        new_values_come_in_the_order_of_the_upload,
        results_are_snapshots,
        writing_a_copy_leaves_the_original,
        a_large_output_may_be_its_input,
        a_factor_may_be_the_output,
        shared_arrays_are_read_and_written_in_place,
    };
    TCase *tcase = fixture_add_case(suite, "rules");

    for (int i = 0; i < (int)SPX_COUNT_OF(typed); i++) {
        const int first = is_wrapped ? i % SPX_VALUE_DTYPES : 0;

        tcase_add_loop_test(tcase, typed[i], first, is_wrapped ? first + 1 : SPX_VALUE_DTYPES);
    }
    tcase_add_test(tcase, new_values_need_no_new_analysis);
    tcase_add_test(tcase, nobody_else_notices_a_bad_index);
    tcase_add_loop_test(tcase, the_same_request_gives_the_same_bits, 0, SPX_COUNT_OF(sums));
    tcase_add_loop_test(tcase, padding_never_touches_the_result, 0, SAMPLES);
    tcase_add_loop_test(tcase, queued_products_keep_their_own_vectors, AWKWARD_SAMPLES, SAMPLES);
}
