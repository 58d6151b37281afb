/* A daemon with two devices, and what it reports. */
#include "protocol/ops.h"
#include "tests/daemon/samples.h"

static spx_client *client_on(int device)
{
    return rig_connect((spx_config){.choose_device = true, .device = device});
}

START_TEST(the_report_tells_backend_memory_and_ops)
{
    spx_client *client = client_on(1);

    sample_vector(client, MIB / 8, 1);
    const spx_report *report = report_of(client);
    const spx_device_report *device = &report->devices[1];

    ck_assert_str_eq(report->backend, rig.backend);
    ck_assert_str_eq(report->socket, rig.daemon.socket);
    ck_assert(report->device == 1 && report->device_count == 2 && report->pinned_bytes > 0 && *device->name);
    ck_assert_uint_eq(report->devices[0].used_bytes, 0);
    ck_assert_uint_eq(device->used_bytes, MIB);
    ck_assert_uint_eq(device->free_bytes, device->limit_bytes - MIB);
    ck_assert_str_eq(report->ops[OP_SPMV].name, "spmv");
    ck_assert_uint_eq(report->ops[OP_SPMV].dtypes, (1U << SPX_I32) - 1);
}
END_TEST

START_TEST(a_client_chooses_or_gets_the_least_loaded)
{
    spx_client *first = client_on(_i);

    client_on(_i);
    EVENTUALLY(report_of(first)->connections == 2, "closed connections linger");
    for (int c = 0; c < 2; c++) {
        spx_client *client = rig_connect((spx_config){0});

        ck_assert_uint_eq(report_of(client)->device, !_i);
        expect_service(client);
    }
    ck_assert_uint_eq(device_of(first).connections, 2);
    ck_assert_ptr_null(test_daemon_connect(&rig.daemon, &(spx_config){.choose_device = true, .device = 2}));
    ck_assert_ptr_nonnull(strstr(spx_error_message(), "no device 2"));
}
END_TEST

START_TEST(published_objects_open_on_the_other_device)
{
    spx_client *publisher = client_on(0), *reader = client_on(1);
    const spx_publishing options = {.is_volatile = _i};
    spx_object *transposed = NULL, *back = NULL;

    publish_sample(publisher, "a", MEDIUM(1), options);
    OK(spx_publish(sample_vector(publisher, 700000, 2), "x", &options));
    OK(spx_transpose(&transposed, sample_matrix(publisher, SMALL(3)), false, NULL));
    OK(spx_publish(transposed, "transposed", &options));
    spx_object *removed = opened(reader, "x");
    OK(spx_remove(publisher, "x"));
    rig_disconnect(publisher);

    ck_assert(!listing_of(reader, "a").resident);
    expect_matrix(reader, opened(reader, "a"), MEDIUM(1));
    ck_assert(listing_of(reader, "a").resident);
    expect_vector(removed, 2);
    OK(spx_transpose(&back, opened(reader, "transposed"), false, NULL));
    expect_matrix(reader, back, SMALL(3));
}
END_TEST

/* One loads the matrix and builds its transpose, and the others wait for that, even if the one hangs up. */
START_TEST(many_clients_wait_for_one_load)
{
    enum { CLIENTS = 8 };
    const struct sample sample = {100000, 4, 1};
    spx_object *a[CLIENTS], *x[CLIENTS], *y[CLIENTS] = {0};
    spx_client *clients[CLIENTS];

    publish_sample(client_on(0), "a", sample, (spx_publishing){.is_volatile = _i});
    for (unsigned c = 0; c < CLIENTS; c++) {
        x[c] = sample_vector(clients[c] = client_on(1), sample.rows, c);
        a[c] = opened(clients[c], "a");
    }
    for (int c = 0; c < CLIENTS; c++) {
        OK(spx_spmv(&y[c], a[c], x[c], &(spx_product){.trans_a = SPX_TRANSPOSE}, NULL));
        OK(spx_spmv(&y[c], a[c], x[c], NULL, NULL));
    }
    rig_disconnect(clients[0]);
    for (unsigned c = 1; c < CLIENTS; c++)
        expect_product(y[c], sample, c);
}
END_TEST

void add_device_cases(void)
{
    begin_case("devices", roomy_options);
    ADD(the_report_tells_backend_memory_and_ops);
    ADD_FOR_EACH(a_client_chooses_or_gets_the_least_loaded, 2);
    ADD_FOR_EACH(published_objects_open_on_the_other_device, 2);
    ADD_FOR_EACH(many_clients_wait_for_one_load, 2);
}
