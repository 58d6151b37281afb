/* What it costs to join the daemon, to upload to it, and to leave it idle. */
#include "tests/bench/sharing/costs.h"

#include "protocol/error.h"
#include "tests/bench/sharing/stencil.h"
#include "tests/bench/timing.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { JOINING_CLIENTS = 31, IDLE_CLIENTS = 256, UPLOADS = 7, SETTLING_US = 300000 };

static spx_status connect_to(const struct test_daemon *daemon, spx_client **out)
{
    return spx_client_create(&(spx_config){daemon->socket, .choose_device = true, .no_start = true}, out);
}

static void disconnect(spx_client **clients, int count)
{
    for (int i = 0; i < count; i++)
        spx_client_destroy(clients[i]);
}

/* The objects stay with the client. */
static spx_status join(const struct test_daemon *daemon, const struct stencil *stencil, spx_client **client,
                       double *seconds)
{
    static double result[SMALL_ROWS];
    spx_object *a = NULL, *x = NULL, *y = NULL;

    memset(result, 0xff, sizeof result);

    const double start = seconds_now();

    SPX_TRY(connect_to(daemon, client));
    SPX_TRY(spx_open(*client, &a, PUBLISHED_NAME));
    SPX_TRY(spx_dense_upload(*client, &x, &stencil->x, NULL));
    SPX_TRY(spx_spmv(&y, a, x, NULL, NULL));
    SPX_TRY(spx_dense_download(y, result, sizeof result));
    *seconds = seconds_now() - start;
    return check_dense(&stencil->expected, SPX_F64, SPX_ROW_MAJOR, result);
}

static spx_status settled_bytes(spx_client *observer, double *bytes)
{
    spx_report report;

    SPX_TRY(spx_client_wait(observer));
    usleep(SETTLING_US);
    SPX_TRY(spx_client_report(observer, &report));
    *bytes = (double)report.devices[0].used_bytes;
    return SPX_OK;
}

spx_status measure_joining(const struct test_daemon *daemon, spx_client *observer, double *seconds,
                           double *bytes)
{
    spx_client *clients[JOINING_CLIENTS] = {0};
    double times[JOINING_CLIENTS] = {0}, before, after = 0;
    spx_status status = SPX_OK;
    struct stencil stencil;

    SPX_TRY(stencil_publish(observer, SMALL_ROWS));
    SPX_TRY(settled_bytes(observer, &before));
    stencil_init(&stencil, SMALL_ROWS, 0, 1);
    for (int i = 0; i < JOINING_CLIENTS && status == SPX_OK; i++)
        status = join(daemon, &stencil, &clients[i], &times[i]);
    status = status ? status : settled_bytes(observer, &after);
    *seconds = median_of(times, JOINING_CLIENTS);
    *bytes = (after - before) / JOINING_CLIENTS - 2.0 * SMALL_ROWS * sizeof(double);
    disconnect(clients, JOINING_CLIENTS);
    stencil_fini(&stencil);
    return status;
}

static spx_status check_upload(spx_object *resident, const struct csr *a)
{
    spx_sparse back = {.format = SPX_CSR, .index_dtype = SPX_I32};

    SPX_TRY(spx_sparse_download(resident, &back));

    const bool is_same = back.count == a->nnz &&
                         memcmp(back.row_index, a->offsets, (size_t)(a->rows + 1) * sizeof(int32_t)) == 0 &&
                         memcmp(back.col_index, a->columns, (size_t)a->nnz * sizeof(int32_t)) == 0 &&
                         memcmp(back.values, a->values, (size_t)a->nnz * sizeof(double)) == 0;

    spx_sparse_fini(&back);
    return is_same ? SPX_OK : spx_fail(SPX_ERR_INTERNAL, "wrong result: the matrix came back changed");
}

/* The first upload warms the pool and the regions, and is left out. */
spx_status measure_upload(spx_client *client, const struct csr *a, double *seconds)
{
    const spx_sparse view = csr_view(a);
    double times[UPLOADS + 1] = {0};
    spx_status status = SPX_OK;

    for (int i = 0; i <= UPLOADS && status == SPX_OK; i++) {
        const double start = seconds_now();
        spx_object *resident = NULL;

        status = spx_sparse_upload(client, &resident, &view, NULL);
        status = status ? status : spx_client_wait(client);
        times[i] = seconds_now() - start;
        if (status == SPX_OK && i == UPLOADS)
            status = check_upload(resident, a);
        spx_object_release(resident);
    }
    *seconds = median_of(times + 1, UPLOADS);
    return status;
}

static spx_status cpu_seconds(pid_t pid, double *seconds)
{
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return spx_fail(SPX_ERR_IO, "cannot read the daemon's processor time");
    *seconds = (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
    return SPX_OK;
}

static spx_status watch_idle(const struct test_daemon *daemon, spx_client **clients, double seconds,
                             double *share)
{
    const spx_dense one = {SPX_F64, .data = &(double){1}};
    double before, after;

    for (int i = 0; i < IDLE_CLIENTS; i++) {
        spx_object *kept = NULL;

        SPX_TRY(connect_to(daemon, &clients[i]));
        SPX_TRY(spx_dense_upload(clients[i], &kept, &one, NULL));
        SPX_TRY(spx_client_wait(clients[i]));
    }
    usleep(SETTLING_US);
    SPX_TRY(cpu_seconds(daemon->pid, &before));
    usleep((useconds_t)(1e6 * seconds));
    SPX_TRY(cpu_seconds(daemon->pid, &after));
    *share = (after - before) / seconds;
    return SPX_OK;
}

spx_status measure_idling(const struct test_daemon *daemon, double seconds, double *share)
{
    spx_client *clients[IDLE_CLIENTS] = {0};
    const spx_status status = watch_idle(daemon, clients, seconds, share);

    disconnect(clients, IDLE_CLIENTS);
    return status;
}
