/* One daemon for each backend serves a whole run, so the tests share a process. */
#include "tests/ops/fixture.h"

#include "tests/harness/daemon.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SLOTS = 4096, MOST_RESTARTS = 5, PATIENCE_S = 300, EXIT_SKIPPED = 77 };

spx_client *client, *reference;
bool is_wrapped, is_racechecked;

static struct test_daemon tested_daemon, reference_daemon;
static const char *tested_backend, *limit;
static char wrapper[1024];
static int restarts;
static spx_object *slots[MOST_SLOTS];
static size_t slots_used;

/* Objects ***********************************************************************************************/

spx_object **slot(void)
{
    if (slots_used == MOST_SLOTS)
        ck_abort_msg("a test holds at most %d objects", MOST_SLOTS);
    slots[slots_used] = NULL;
    return &slots[slots_used++];
}

void fixture_clear(void)
{
    while (slots_used > 0)
        spx_object_release(slots[--slots_used]);
    values_free_all();
}

static spx_status upload_sparse(spx_client *to, spx_object **out, const struct value *a, bool transposed)
{
    const spx_sparse host = {SPX_COO,
                             a->meta.dtype,
                             SPX_I32,
                             .rows = a->meta.shape[transposed],
                             .cols = a->meta.shape[!transposed],
                             .count = a->count,
                             .row_index = transposed ? a->cols : a->rows,
                             .col_index = transposed ? a->rows : a->cols,
                             .values = a->data};

    return spx_sparse_upload(to, out, &host, NULL);
}

spx_object **upload(spx_client *to, const struct value *value, spx_format format)
{
    const spx_meta *meta = &value->meta;
    spx_dense host = {meta->dtype, meta->order, meta->ndim, .data = value->data};
    spx_object **out = slot();

    memcpy(host.shape, meta->shape, sizeof host.shape);
    if (meta->kind == SPX_DENSE)
        OK(spx_dense_upload(to, out, &host, NULL));
    else
        OK(upload_sparse(to, out, value, format == SPX_CSC));
    if (meta->kind == SPX_SPARSE && format == SPX_CSC)
        OK(spx_transpose(out, *out, false, NULL));
    return out;
}

spx_object **upload_shared(const struct value *value)
{
    spx_object **out = slot();
    void *data;

    OK(spx_dense_create_shared(client, out, &value->meta, &data));
    memcpy(data, value->data, meta_bytes(&value->meta));
    return out;
}

spx_object **put(const char *text, spx_dtype dtype)
{
    return upload(client, notation_read(text, dtype, NULL), SPX_CSR);
}

static struct value *download_sparse(spx_object *object)
{
    spx_sparse host = {SPX_COO, .index_dtype = SPX_I32};

    if (spx_sparse_download(object, &host) != SPX_OK)
        return NULL;

    struct value *a = value_create(*spx_object_meta(object), host.count);
    memcpy(a->rows, host.row_index, (size_t)host.count * sizeof *a->rows);
    memcpy(a->cols, host.col_index, (size_t)host.count * sizeof *a->cols);
    memcpy(a->data, host.values, (size_t)host.count * spx_dtype_size(host.dtype));
    spx_sparse_fini(&host);
    return a;
}

struct value *download(spx_object *object)
{
    const spx_meta *meta = spx_object_meta(object);

    if (meta->kind == SPX_SPARSE)
        return download_sparse(object);

    struct value *x = value_create(*meta, meta_elements(meta));
    return spx_dense_download(object, x->data, meta_bytes(meta)) == SPX_OK ? x : NULL;
}

const char *fixture_difference(spx_object *object, const struct value *wanted, double tolerance)
{
    const struct value *got = download(object);

    return got ? value_difference(got, wanted, tolerance) : spx_error_message();
}

const char *fixture_refusal(spx_status submitted, spx_status wanted, const char *words)
{
    static char text[1024];
    const spx_status status = submitted == SPX_OK ? spx_client_wait(client) : submitted;

    if (status == wanted && strstr(spx_error_message(), words))
        return NULL;
    snprintf(text, sizeof text, "got %s \"%s\", not %s \"%s\"", spx_status_name(status),
             status == SPX_OK ? "" : spx_error_message(), spx_status_name(wanted), words);
    return text;
}

/* Daemons ***********************************************************************************************/

spx_client *fixture_connect(void)
{
    return test_daemon_connect(&tested_daemon, NULL);
}

static spx_client *start(struct test_daemon *daemon, const char *backend)
{
    const char *const options[] = {"--no-cache", limit ? "--memory-limit" : NULL, limit, NULL};

    /* compute-sanitizer fails a program that never calls CUDA. */
    setenv("SPX_TEST_WRAPPER",
           strstr(wrapper, "compute-sanitizer") && strcmp(backend, "cpu") == 0 ? "" : wrapper, 1);
    if (test_daemon_start(daemon, backend, options))
        return test_daemon_connect(daemon, NULL);
    fprintf(stderr, "the %s daemon did not start\n", backend);
    return NULL;
}

static bool stop(struct test_daemon *daemon, spx_client *own)
{
    spx_client_destroy(own);

    const int status = test_daemon_fini(daemon);
    if (status != 0)
        fprintf(stderr, "a daemon exited with status %d\n", status);
    return status == 0;
}

/* Tests *************************************************************************************************/

static void give_up(int signal)
{
    (void)signal;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the run is over anyway */
    dprintf(STDERR_FILENO, "%s hangs\n", tcase_name());
    _exit(EXIT_FAILURE);
}

/* A test that failed has left its objects, perhaps failures that nobody has waited for, perhaps no daemon. */
static void begin_test(void)
{
    alarm(PATIENCE_S * (is_wrapped ? 10 : 1));
    fixture_clear();

    const spx_status status = spx_client_wait(client);
    if ((status == SPX_ERR_CONNECTION || status == SPX_ERR_DEVICE_LOST) && restarts++ < MOST_RESTARTS) {
        stop(&tested_daemon, client);
        client = start(&tested_daemon, tested_backend);
    }
}

static void end_test(void)
{
    fixture_clear();
    OK(spx_client_wait(client));
}

TCase *fixture_add_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);

    tcase_add_checked_fixture(tcase, begin_test, end_test);
    suite_add_tcase(suite, tcase);
    return tcase;
}

static void print_request_count(void)
{
    static spx_report report;
    uint64_t requests = 0;

    if (spx_client_report(client, &report) != SPX_OK)
        return;
    for (uint64_t op = 0; op < report.op_count; op++)
        requests += strcmp(report.ops[op].name, "release") == 0 ? 0 : report.ops[op].requests;
    printf("%s served %" PRIu64 " requests, releases aside\n", report.devices[0].name, requests);
}

static bool run_suite(Suite *suite)
{
    SRunner *runner = srunner_create(suite);

    signal(SIGALRM, give_up);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);

    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    fixture_clear();
    print_request_count();
    return failures == 0 && restarts == 0;
}

int fixture_run(int argc, char **argv, const char *memory_limit, Suite *(*create_suite)(void))
{
    const char *backend = argc > 1 ? argv[1] : "cpu", *wrapping = getenv("SPX_TEST_WRAPPER");
    const bool on_gpu = strcmp(backend, "cuda") == 0;

    if (on_gpu && !test_gpu_is_present()) {
        puts("skipped: there is no GPU, or no CUDA backend in this build");
        return EXIT_SKIPPED;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    is_wrapped = snprintf(wrapper, sizeof wrapper, "%s", wrapping ? wrapping : "") > 0;
    is_racechecked = strstr(wrapper, "racecheck") != NULL;
    limit = memory_limit;
    client = start(&tested_daemon, tested_backend = backend);
    reference = on_gpu ? start(&reference_daemon, "cpu") : NULL;

    bool passed = client && (reference || !on_gpu);
    Suite *suite = passed ? create_suite() : NULL;

    passed &= !suite || run_suite(suite);
    passed &= stop(&tested_daemon, client);
    passed &= stop(&reference_daemon, reference);
    return !passed ? EXIT_FAILURE : suite ? EXIT_SUCCESS : EXIT_SKIPPED;
}
