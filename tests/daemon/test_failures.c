/* How failures reach a user of libspx: at once, through futures, or through what they poison. */
#include "tests/daemon/samples.h"

#define BAD_INDEX "col_index[7] is 123456"

static double scrap[1000];

START_TEST(what_needs_no_data_fails_at_once)
{
    spx_client *client = rig_client(RING), *other = rig_client(RING);
    spx_object *a = sample_matrix(client, SMALL(1)), *x = sample_vector(client, 999, 2), *y = NULL;

    FAILS(spx_spmv(&y, a, x, NULL, NULL), SPX_ERR_SHAPE, "999");
    FAILS(spx_spmv(&y, x, x, NULL, NULL), SPX_ERR_TYPE, "A must be sparse");
    FAILS(spx_spmv(&y, a, NULL, NULL, NULL), SPX_ERR_INVALID, "x is missing");
    FAILS(spx_spmv(&y, a, sample_vector(other, 1000, 2), NULL, NULL), SPX_ERR_INVALID, "another client");
    FAILS(spx_dense_download(x, scrap, 8), SPX_ERR_SHAPE, "7992");
    FAILS(spx_future_wait(client, (spx_future){1000}, 0), SPX_ERR_INVALID, "future");
    ck_assert_ptr_null(y);
    OK(spx_client_wait(client));
    expect_matrix(client, a, SMALL(1));
}
END_TEST

START_TEST(bad_indices_are_found_with_their_position)
{
    static const struct {
        spx_format format;
        int32_t rows[4], cols[4];
        const char *text;
    } inputs[] = {
        {SPX_COO, {0, 3, 2}, {0, 1, 2}, "row_index[1] is 3"},
        {SPX_COO, {0, 1, 2}, {0, 1, -1}, "col_index[2] is -1"},
        {SPX_CSR, {0, 1, 2, 3}, {INT32_MAX, 1, 2}, "col_index[0] is 2147483647"},
        {SPX_CSR, {0, 2, 1, 3}, {0, 1, 2}, "row_index["},
        {SPX_CSR, {0, 1, 2, 1 << 30}, {0, 1, 2}, "row_index[3]"},
        {SPX_CSC, {0, 1, 2}, {INT32_MIN, 1, 2, 3}, "col_index[0]"},
    };
    spx_client *client = rig_client(_i);
    spx_object *a = NULL;

    for (size_t i = 0; i < SPX_COUNT_OF(inputs); i++) {
        const spx_sparse host = {inputs[i].format,
                                 SPX_F64,
                                 SPX_I32,
                                 .rows = 3,
                                 .cols = 3,
                                 .count = 3,
                                 .row_index = (void *)inputs[i].rows,
                                 .col_index = (void *)inputs[i].cols,
                                 .values = scrap};

        OK(spx_sparse_upload(client, &a, &host, NULL));
        FAILS(spx_client_wait(client), SPX_ERR_INDEX, inputs[i].text);
    }
    expect_service(client);
}
END_TEST

START_TEST(poison_spreads_until_a_full_overwrite)
{
    spx_client *client = rig_client(_i);
    spx_object *bad = bad_matrix(client, NULL), *good = sample_matrix(client, SMALL(1));
    spx_object *x = sample_vector(client, 1000, 2), *y = NULL, *z = NULL;

    OK(spx_spmv(&y, bad, x, NULL, NULL));
    OK(spx_spmv(&z, good, y, NULL, NULL));
    FAILS(spx_client_wait(client), SPX_ERR_INDEX, BAD_INDEX);
    FAILS(spx_dense_download(z, scrap, sizeof scrap), SPX_ERR_INDEX, BAD_INDEX);
    FAILS(spx_publish(z, "z", NULL), SPX_ERR_INDEX, BAD_INDEX);
    FAILS(spx_object_nnz(bad, &(int64_t){0}), SPX_ERR_INDEX, BAD_INDEX);
    expect_vector(x, 2);

    OK(spx_spmv(&z, good, x, &(spx_product){.beta = SPX_NUMBER(1)}, NULL));
    FAILS(spx_client_wait(client), SPX_ERR_INDEX, BAD_INDEX);
    OK(spx_spmv(&z, good, x, NULL, NULL));
    expect_product(z, SMALL(1), 2);
    OK(try_matrix(client, &bad, SMALL(3)));
    expect_matrix(client, bad, SMALL(3));
}
END_TEST

START_TEST(a_failure_nobody_looked_at_surfaces_once)
{
    spx_client *client = rig_client(_i);
    spx_object *a = sample_matrix(client, SMALL(1)), *x = sample_vector(client, 1000, 2), *y = NULL;
    spx_future before, failed, after;

    OK(spx_spmv(&y, a, x, NULL, &before));
    spx_object_release(bad_matrix(client, &failed));
    for (int i = 0; i < 3000; i++)
        OK(spx_spmv(&y, a, x, NULL, &after));
    OK(spx_future_wait(client, before, -1));
    FAILS(spx_future_wait(client, after, -1), SPX_ERR_INDEX, BAD_INDEX);
    OK(spx_future_wait(client, after, -1));
    FAILS(spx_future_wait(client, failed, -1), SPX_ERR_INDEX, BAD_INDEX);

    spx_object_release(bad_matrix(client, NULL));
    FAILS(spx_dense_download(x, scrap, sizeof scrap), SPX_ERR_INDEX, BAD_INDEX);
    OK(spx_client_wait(client));
}
END_TEST

START_TEST(each_of_many_futures_tells_its_own_outcome)
{
    spx_client *client = rig_client(RING);
    spx_object *a[] = {sample_matrix(client, SMALL(1)), bad_matrix(client, NULL)};
    spx_object *x = sample_vector(client, 1000, 2), *y = NULL;
    spx_future futures[600];

    FAILS(spx_client_wait(client), SPX_ERR_INDEX, BAD_INDEX);
    for (size_t i = 0; i < SPX_COUNT_OF(futures); i++)
        OK(spx_spmv(&y, a[i % 2], x, NULL, &futures[i]));
    report_of(client); /* so that all the replies are in */
    for (size_t i = 0; i < SPX_COUNT_OF(futures); i++)
        FAILS(spx_future_wait(client, futures[i], -1), i % 2 ? SPX_ERR_INDEX : SPX_OK, "");
    OK(spx_client_wait(client));
}
END_TEST

START_TEST(a_failed_future_never_reads_as_a_success)
{
    spx_client *client = rig_client(RING);
    spx_object *bad = bad_matrix(client, NULL), *x = sample_vector(client, 1000, 2), *y = NULL;
    spx_future futures[3000];

    for (size_t i = 0; i < SPX_COUNT_OF(futures); i++)
        OK(spx_spmv(&y, bad, x, NULL, &futures[i]));
    FAILS(spx_client_wait(client), SPX_ERR_INDEX, "3000 later requests failed too");
    for (size_t i = 0; i < SPX_COUNT_OF(futures); i++)
        REQUIRE(spx_future_wait(client, futures[i], -1) != SPX_OK, "future %zu reads as a success", i);
    expect_service(client);
}
END_TEST

void add_failure_cases(void)
{
    begin_case("failures", roomy_options);
    ADD(what_needs_no_data_fails_at_once);
    ADD_FOR_EACH(bad_indices_are_found_with_their_position, TRANSPORTS);
    ADD_FOR_EACH(poison_spreads_until_a_full_overwrite, TRANSPORTS);
    ADD_FOR_EACH(a_failure_nobody_looked_at_surfaces_once, TRANSPORTS);
    ADD(each_of_many_futures_tells_its_own_outcome);
    ADD(a_failed_future_never_reads_as_a_success);
}
