/* spx-bench-sharing: many processes on one GPU through spx, beside cuSPARSE time-sliced and under MPS. */
#include "protocol/meta.h"
#include "tests/bench/cupy.h"
#include "tests/bench/options.h"
#include "tests/bench/sharing/costs.h"
#include "tests/bench/sharing/crowd.h"
#include "tests/bench/sharing/mps.h"
#include "tests/bench/sharing/stencil.h"
#include "tests/bench/timing.h"

#include <err.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { SINGLE, HOST, PRIVATE, IN_FLIGHT, PUBLISHED, BESIDE_SPGEMM, BESIDE_UPLOAD, SLEEPING, SCENES };

enum {
    RING = 1 << SPX_RING,
    SPX = RING | 1 << SPX_SOCKET,
    ALONE = SPX | 1 << CUSPARSE_ALG1 | 1 << CUSPARSE_SLICED_ELL,
    SHARED = SPX | 1 << CUSPARSE_ALG1 | 1 << CUSPARSE_UNDER_MPS,
};

static const struct scene {
    const char *name;
    unsigned ways;
    struct crowd crowd;
} scenes[SCENES] = {
    [SINGLE] = {"single", ALONE, {1, 1, SMALL_ROWS}},
    [HOST] = {"host", SPX | 1 << CUSPARSE_ALG1, {1, 1, SMALL_ROWS, .through_host = true}},
    [PRIVATE] = {"private", SHARED, {12, 1, SMALL_ROWS}},
    [IN_FLIGHT] = {"in-flight", SHARED, {12, MAX_IN_FLIGHT, SMALL_ROWS}},
    [PUBLISHED] = {"published", SHARED, {12, 1, LARGE_ROWS, .published = true}},
    [BESIDE_SPGEMM] = {"beside-spgemm", RING, {1, 1, SMALL_ROWS, .neighbour = LOOPS_SPGEMM}},
    [BESIDE_UPLOAD] = {"beside-upload", RING, {1, 1, SMALL_ROWS, .neighbour = LOOPS_UPLOADS}},
    [SLEEPING] = {"sleeping", SPX, {256, 1, SMALL_ROWS, .sleeps = true}},
};

/* Zeros were not measured. */
struct bench {
    struct options options;
    struct test_daemon daemon;
    spx_client *observer;
    bool is_on_gpu;
    struct csr mesh;
    FILE *tsv;
    int failures;
    struct outcome outcomes[SCENES][WAY_COUNT];
    double joining_s, joining_bytes, upload_s, cupy_upload_s, idle_share;
    bool has_joined, has_idled;
};

static bool succeeded(struct bench *bench, const char *name, const char *way, spx_status status)
{
    if (status != SPX_OK)
        printf("%-14s %-12s FAILED: %s\n", name, way, spx_error_message());
    bench->failures += status != SPX_OK;
    return status == SPX_OK;
}

static void record(const struct bench *bench, const char *name, const char *way, const char *figure,
                   double value)
{
    fprintf(bench->tsv, "%s\t%s\t%s\t%.6g\n", name, way, figure, value);
}

static void print_outcome(const struct bench *bench, const char *name, const char *way,
                          const struct outcome *outcome)
{
    printf("%-14s %-12s %10.0f %10.1f %10.1f %8.2f %6.1f", name, way, outcome->per_s, 1e6 * outcome->median_s,
           1e6 * outcome->p99_s, outcome->slowest_share, outcome->group_size);
    printf(outcome->neighbour_per_s > 0 ? "  the neighbour: %.1f a second\n" : "\n",
           outcome->neighbour_per_s);
    record(bench, name, way, "per_s", outcome->per_s);
    record(bench, name, way, "median_us", 1e6 * outcome->median_s);
    record(bench, name, way, "p99_us", 1e6 * outcome->p99_s);
    record(bench, name, way, "slowest_share", outcome->slowest_share);
    record(bench, name, way, "group_size", outcome->group_size);
}

static spx_status need_mesh(struct bench *bench)
{
    return bench->mesh.offsets ? SPX_OK
                               : csr_from_family(bench->is_on_gpu ? "mesh-2m" : "mesh-100k", &bench->mesh);
}

static const char *way_name(const struct scene *scene, enum way way)
{
    static const char *const names[WAY_COUNT] = {"spx", "spx-socket", "cusparse", "sliced-ell", "mps"};

    return way == CUSPARSE_ALG1 && scene->crowd.clients > 1 ? "time-sliced" : names[way];
}

static bool takes(const struct bench *bench, const struct scene *scene, enum way way)
{
    const char *peer = way_name(scene, way == CUSPARSE_SLICED_ELL ? CUSPARSE_ALG1 : way);

    return scene->ways >> way & 1 && filter_takes(bench->options.ops, scene->name) &&
           (way < CUSPARSE_ALG1 || (bench->is_on_gpu && filter_takes(bench->options.peers, peer)));
}

static spx_status measure_scene(struct bench *bench, const struct crowd *crowd, enum way way,
                                struct outcome *out)
{
    if (crowd->neighbour)
        SPX_TRY(need_mesh(bench));
    if (crowd->published && way < CUSPARSE_ALG1)
        SPX_TRY(stencil_publish(bench->observer, crowd->rows));
    return crowd_measure(&(struct gathering){crowd, way, &bench->daemon, bench->observer, &bench->mesh,
                                             bench->options.seconds},
                         out);
}

static void run_scenes(struct bench *bench, enum way first, enum way last)
{
    for (const struct scene *scene = scenes; scene < scenes + SCENES; scene++) {
        for (enum way way = first; way <= last; way++) {
            struct outcome *outcome = &bench->outcomes[scene - scenes][way];

            if (takes(bench, scene, way) && succeeded(bench, scene->name, way_name(scene, way),
                                                      measure_scene(bench, &scene->crowd, way, outcome)))
                print_outcome(bench, scene->name, way_name(scene, way), outcome);
        }
    }
}

static void run_under_mps(struct bench *bench)
{
    bool is_wanted = false;
    struct mps mps;

    for (const struct scene *scene = scenes; scene < scenes + SCENES; scene++)
        is_wanted |= takes(bench, scene, CUSPARSE_UNDER_MPS);
    if (!is_wanted)
        return;
    if (mps_start(&mps) == SPX_OK)
        run_scenes(bench, CUSPARSE_UNDER_MPS, CUSPARSE_UNDER_MPS);
    else
        printf("MPS skipped: %s\n", spx_error_message());
    mps_stop(&mps);
}

static void print_figure(const struct bench *bench, const char *name, const char *way, const char *figure,
                         double value)
{
    printf("%-14s %-12s %10.3f %s\n", name, way, value, figure);
    record(bench, name, way, figure, value);
}

static void run_upload(struct bench *bench)
{
    double seconds = 0;

    if (!succeeded(bench, "upload", "spx", need_mesh(bench)) ||
        !succeeded(bench, "upload", "spx", measure_upload(bench->observer, &bench->mesh, &seconds)))
        return;
    bench->upload_s = seconds;
    print_figure(bench, "upload", "spx", "ms", 1e3 * seconds);
    if (!bench->is_on_gpu || !filter_takes(bench->options.peers, "cupy"))
        return;
    if (cupy_measure("upload", (const struct csr *[]){&bench->mesh}, 1, bench->daemon.folder,
                     &bench->cupy_upload_s) == SPX_OK)
        print_figure(bench, "upload", "cupy", "ms", 1e3 * bench->cupy_upload_s);
    else
        puts(spx_error_message());
}

static void run_costs(struct bench *bench)
{
    const char *ops = bench->options.ops;

    bench->has_joined =
        filter_takes(ops, "connect") &&
        succeeded(bench, "connect", "spx",
                  measure_joining(&bench->daemon, bench->observer, &bench->joining_s, &bench->joining_bytes));
    if (bench->has_joined) {
        print_figure(bench, "connect", "spx", "ms", 1e3 * bench->joining_s);
        print_figure(bench, "connect", "spx", "MiB_a_client", bench->joining_bytes / 0x1p20);
    }
    bench->has_idled = filter_takes(ops, "idle") &&
                       succeeded(bench, "idle", "spx",
                                 measure_idling(&bench->daemon, bench->options.seconds, &bench->idle_share));
    if (bench->has_idled)
        print_figure(bench, "idle", "spx", "percent_of_a_core", 100 * bench->idle_share);
    if (filter_takes(ops, "upload"))
        run_upload(bench);
}

enum bound { AT_LEAST, UNDER };

static void print_target(const char *title, bool is_measured, double figure, enum bound kind, double bound)
{
    if (is_measured)
        printf("%-52s %2s %-8g %12.3f %s\n", title, kind == UNDER ? "<" : ">=", bound, figure,
               (figure < bound) == (kind == UNDER) ? "met" : "short");
}

static void print_gain(const char *title, const struct outcome *outcomes, enum way peer, double bound)
{
    const double ours = outcomes[SPX_RING].per_s, theirs = outcomes[peer].per_s;

    print_target(title, ours > 0 && theirs > 0, ours / theirs, AT_LEAST, bound);
}

static void print_targets(const struct bench *bench)
{
    const struct outcome *spgemm = bench->outcomes[BESIDE_SPGEMM], *upload = bench->outcomes[BESIDE_UPLOAD];
    const struct outcome *sleeping = bench->outcomes[SLEEPING];

    printf("\n%-52s %-11s %12s\n", "target", "bound", "measured");
    print_gain("1 client, over cuSPARSE in process", bench->outcomes[SINGLE], CUSPARSE_ALG1, 1.3);
    print_gain("12 clients, private matrices, over MPS", bench->outcomes[PRIVATE], CUSPARSE_UNDER_MPS, 1.6);
    print_gain("the same, 64 in flight, over MPS", bench->outcomes[IN_FLIGHT], CUSPARSE_UNDER_MPS, 3);
    print_gain("12 clients, one published matrix, over MPS", bench->outcomes[PUBLISHED], CUSPARSE_UNDER_MPS,
               3);
    print_target("p99 beside SpGEMMs, us", spgemm->per_s > 0, 1e6 * spgemm->p99_s, UNDER, 200);
    print_target("p99 beside uploads, us", upload->per_s > 0, 1e6 * upload->p99_s, UNDER, 200);
    print_target("256 sleeping clients, products a second", sleeping->per_s > 0, sleeping->per_s, AT_LEAST,
                 2e5);
    print_target("the slowest of them, over the mean", sleeping->per_s > 0, sleeping->slowest_share, AT_LEAST,
                 0.5);
    print_target("connect, open and first result, ms", bench->has_joined, 1e3 * bench->joining_s, UNDER, 5);
    print_target("device memory a client, MiB", bench->has_joined, bench->joining_bytes / 0x1p20, UNDER, 1);
    print_target("upload, over CuPy", bench->cupy_upload_s > 0, bench->cupy_upload_s / bench->upload_s,
                 AT_LEAST, 2);
    print_target("idle with 256 connections, % of a core", bench->has_idled, 100 * bench->idle_share, UNDER,
                 0.1);
}

static void start(struct bench *bench)
{
    struct rlimit descriptors;
    spx_report report;

    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    bench->options.seconds = bench->options.seconds > 0 ? bench->options.seconds : 1;
    bench->tsv = options_open(&bench->options, "sharing.tsv");
    options_start_daemon(&bench->options, &bench->daemon, &report);
    bench->is_on_gpu = strcmp(report.backend, "cuda") == 0;
    bench->observer =
        test_daemon_connect(&bench->daemon, &(spx_config){.choose_device = true, .no_start = true});
    if (!bench->observer)
        errx(EXIT_FAILURE, "%s", spx_error_message());
    mps_use_folder(bench->daemon.folder);
    fputs("row\tway\tfigure\tvalue\n", bench->tsv);
    printf("spx %s, %s backend, on %s; %g s a timing\n\n", report.version, report.backend,
           report.devices[0].name, bench->options.seconds);
    printf("%-14s %-12s %10s %10s %10s %8s %6s\n", "row", "way", "a second", "median us", "p99 us", "slowest",
           "group");
}

int main(int argc, char **argv)
{
    static struct bench bench;
    const double start_s = seconds_now();

    bench.options = options_parse(argc, argv);
    if (bench.options.sets || bench.options.matrices || bench.options.types || bench.options.path_count)
        return EXIT_SUCCESS;
    start(&bench);
    run_scenes(&bench, SPX_RING, SPX_SOCKET);
    run_costs(&bench);
    run_scenes(&bench, CUSPARSE_ALG1, CUSPARSE_SLICED_ELL);
    run_under_mps(&bench);
    if (bench.is_on_gpu)
        print_targets(&bench);
    printf("\n%d failures, in %.0f s\n", bench.failures, seconds_now() - start_s);
    spx_client_destroy(bench.observer);
    csr_fini(&bench.mesh);
    return test_daemon_fini(&bench.daemon) != 0 || fclose(bench.tsv) != 0 || bench.failures > 0;
}
