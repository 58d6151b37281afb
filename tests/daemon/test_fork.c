/* What a forked child inherits, and that it cannot disturb its parent. */
#include "tests/daemon/samples.h"

#include <signal.h>
#include <sys/wait.h>

static struct {
    spx_client *client;
    spx_object *a, *x;
    spx_future future;
    double *data;
} parent;

/* The child goes on when the parent has done what it does between start_stopped and resume. */
static pid_t start_stopped(void (*run)(void *))
{
    const pid_t child = start_child(run, NULL);

    waitpid(child, NULL, WUNTRACED);
    return child;
}

static void resume(pid_t child)
{
    kill(child, SIGCONT);
    await_child(child);
}

static void work_and_clean_up(void *unused)
{
    (void)unused;
    OK(spx_client_wait(parent.client));
    FAILS(spx_future_wait(parent.client, parent.future, -1), SPX_ERR_STALE, "parent");
    FAILS(spx_future_cancel(parent.client, parent.future), SPX_ERR_STALE, "parent");
    FAILS(spx_spmv(&parent.x, parent.a, parent.x, NULL, NULL), SPX_ERR_STALE, "parent process");
    FAILS(spx_dense_download(parent.x, (double[1000]){0}, 8000), SPX_ERR_STALE, "parent process");
    ck_assert_uint_ge(report_of(parent.client)->connections, 2);
    spx_object_release(parent.a);
    for (int i = 0; i < 10; i++)
        expect_service(parent.client);
    rig_disconnect(parent.client);
}

START_TEST(a_child_has_a_connection_of_its_own)
{
    spx_object *y = NULL;

    parent.client = rig_client(_i);
    parent.a = sample_matrix(parent.client, SMALL(1));
    parent.x = sample_vector(parent.client, 1000, 2);
    for (int i = 0; i < 500; i++)
        OK(spx_spmv(&y, parent.a, parent.x, NULL, &parent.future));

    const pid_t children[] = {start_child(work_and_clean_up, NULL), start_child(work_and_clean_up, NULL)};
    for (int i = 0; i < 10; i++)
        expect_matrix(parent.client, parent.a, SMALL(1));
    await_child(children[0]);
    await_child(children[1]);
    expect_product(y, SMALL(1), 2);
    expect_matrix(parent.client, parent.a, SMALL(1));
}
END_TEST

static void use_first_version(void *is_grandchild)
{
    expect_matrix(parent.client, parent.a, SMALL(1));
    expect_matrix(parent.client, opened(parent.client, "a"), SMALL(2));
    if (!is_grandchild)
        await_child(start_child(use_first_version, &parent));
}

START_TEST(an_opened_handle_keeps_its_exact_version)
{
    parent.client = rig_client(_i);
    publish_sample(parent.client, "a", SMALL(1), (spx_publishing){0});
    parent.a = opened(parent.client, "a");
    publish_sample(parent.client, "a", SMALL(2), (spx_publishing){0});
    await_child(start_child(use_first_version, NULL));
}
END_TEST

static void use_lost_version(void *unused)
{
    (void)unused;
    raise(SIGSTOP);
    FAILS(spx_dense_download(parent.x, (double[10]){0}, 80), SPX_ERR_STALE, "is gone");
    OK(spx_open(parent.client, &parent.x, "x"));
    expect_vector(parent.x, 2);
}

/* The child is still there, so this also shows that it does not keep its parent's connection open. */
START_TEST(a_version_that_is_gone_is_stale)
{
    spx_client *publisher = rig_client(RING);

    parent.client = rig_client(_i);
    OK(spx_publish(sample_vector(publisher, 10, 1), "x", NULL));
    parent.x = opened(parent.client, "x");

    const pid_t child = start_stopped(use_lost_version);
    OK(spx_publish(sample_vector(publisher, 10, 2), "x", NULL));
    rig_disconnect(parent.client);
    EVENTUALLY(report_of(publisher)->connections == 1, "the child holds its parent's connection");
    resume(child);
}
END_TEST

static void read_and_overwrite_shared(void *unused)
{
    (void)unused;
    raise(SIGSTOP);
    for (int i = 0; i < 1000; i++)
        REQUIRE(parent.data[i] == sample_value(1, i), "element %d changed under the child", i);
    memset(parent.data, 0, 1000 * sizeof *parent.data);
    spx_object_release(parent.x);
}

START_TEST(shared_arrays_keep_their_contents_and_part_ways)
{
    const spx_meta meta = meta_vector(SPX_F64, 1000);

    parent.client = rig_client(_i);
    OK(spx_dense_create_shared(parent.client, &parent.x, &meta, (void **)&parent.data));
    OK(try_array(parent.client, &parent.x, meta, 1));
    OK(spx_client_wait(parent.client));

    const pid_t child = start_stopped(read_and_overwrite_shared);
    OK(try_array(parent.client, &parent.x, meta, 2));
    OK(spx_client_wait(parent.client));
    resume(child);
    expect_vector(parent.x, 2);
}
END_TEST

START_TEST(shared_arrays_of_an_earlier_connection_part_ways_too)
{
    const spx_meta meta = meta_vector(SPX_F64, 1000);

    parent.client = rig_client(RING);
    OK(spx_dense_create_shared(parent.client, &parent.x, &meta, (void **)&parent.data));
    OK(try_array(parent.client, &parent.x, meta, 1));
    OK(spx_client_wait(parent.client));
    OK(spx_client_reconnect(parent.client));
    EVENTUALLY(report_of(parent.client)->pinned_bytes == 0, "the region is not freed");

    resume(start_stopped(read_and_overwrite_shared));
    for (int i = 0; i < 1000; i++)
        REQUIRE(parent.data[i] == sample_value(1, i), "element %d changed under the parent", i);
}
END_TEST

/* Reopened, it would lie on the device, and kernels would no longer see what the program writes to it. */
START_TEST(a_shared_array_is_stale_even_if_it_was_published)
{
    spx_client *client = rig_client(RING);
    const spx_meta meta = meta_vector(SPX_F64, 10);
    spx_object *x = NULL;

    OK(spx_dense_create_shared(client, &x, &meta, &(void *){0}));
    OK(spx_publish(x, "x", NULL));
    OK(spx_client_reconnect(client));
    FAILS(spx_dense_download(x, (double[10]){0}, 80), SPX_ERR_STALE, "earlier connection");
}
END_TEST

static void expect_diagonal(spx_object *a, double first, double second)
{
    spx_object *diagonal = NULL;
    double found[2];

    OK(spx_diagonal(&diagonal, a, 0, NULL));
    OK(spx_dense_download(diagonal, found, sizeof found));
    REQUIRE(found[0] == first && found[1] == second, "the diagonal is %g, %g", found[0], found[1]);
}

static void set_values_of_reopened(void *unused)
{
    spx_object *values = sample_vector(parent.client, 2, 1), *copy = NULL, *out = NULL;

    (void)unused;
    FAILS(spx_set_values(&out, parent.a, values, false, NULL), SPX_ERR_STALE, "csr_order");
    OK(spx_copy(&copy, parent.a, NULL));
    FAILS(spx_set_values(&out, copy, values, false, NULL), SPX_ERR_STALE, "csr_order");
    OK(spx_set_values(&out, parent.a, values, true, NULL));
    expect_diagonal(out, sample_value(1, 0), sample_value(1, 1));
    OK(spx_set_values(&out, opened(parent.client, "a"), values, false, NULL));
    expect_diagonal(out, sample_value(1, 0), sample_value(1, 1));
}

/* A snapshot does not keep that order, so the same call would put the values in other places. */
START_TEST(a_reopened_matrix_refuses_values_in_the_order_of_its_upload)
{
    int32_t backwards[] = {1, 0};
    const spx_sparse host = {SPX_COO,
                             SPX_F64,
                             SPX_I32,
                             .rows = 2,
                             .cols = 2,
                             .count = 2,
                             .row_index = backwards,
                             .col_index = backwards,
                             .values = (double[]){1, 2}};

    parent.client = rig_client(RING);
    OK(spx_sparse_upload(parent.client, &parent.a, &host, NULL));
    OK(spx_set_values(&parent.a, parent.a, sample_vector(parent.client, 2, 1), false, NULL));
    expect_diagonal(parent.a, sample_value(1, 1), sample_value(1, 0));
    OK(spx_publish(parent.a, "a", NULL));
    await_child(start_child(set_values_of_reopened, NULL));
}
END_TEST

void add_fork_cases(void)
{
    begin_case("fork", roomy_options);
    ADD_FOR_EACH(a_child_has_a_connection_of_its_own, TRANSPORTS);
    ADD_FOR_EACH(an_opened_handle_keeps_its_exact_version, TRANSPORTS);
    ADD_FOR_EACH(a_version_that_is_gone_is_stale, TRANSPORTS);
    ADD_FOR_EACH(shared_arrays_keep_their_contents_and_part_ways, TRANSPORTS);
    ADD(shared_arrays_of_an_earlier_connection_part_ways_too);
    ADD(a_shared_array_is_stale_even_if_it_was_published);
    ADD(a_reopened_matrix_refuses_values_in_the_order_of_its_upload);
}
