/* spx-bench: every op on every chosen matrix, through a private daemon, beside its peer or the memory floor.
 */
#include "protocol/error.h"
#include "tests/bench/ops/row.h"

#include <err.h>
#include <stdlib.h>

#define MAX_DENSIFIED_ELEMENTS (INT64_C(1) << 27) /* outside the dense set */

struct bench {
    struct options options;
    struct method method;
    struct test_daemon daemon;
    spx_report report;
    spx_client *client;
    FILE *tsv;
    struct row *rows;
    size_t row_count;
    int failures;
};

static bool is_on_gpu(const struct bench *bench)
{
    return strcmp(bench->report.backend, "cuda") == 0;
}

static bool takes_input(const struct bench *bench, const struct input *input)
{
    const struct options *options = &bench->options;
    const char *usual = options->path_count ? ""
                        : options->matrices ? NULL
                        : is_on_gpu(bench)  ? "large,real,untuned,dense"
                                            : "small,real";

    return input->set == SET_FILES ||
           (filter_takes(options->sets ? options->sets : usual, set_names[input->set]) &&
            filter_takes(options->matrices, input->name));
}

/* `a` is NULL while the matrix has not been made. */
static bool takes_case(const struct bench *bench, const struct bench_case *spec, spx_dtype dtype,
                       const struct input *input, const struct csr *a)
{
    if (!(spec->sets >> input->set & 1) || !(spec->types >> dtype & 1) ||
        !filter_takes(bench->options.ops, spec->name) ||
        !filter_takes(bench->options.types, spx_dtype_name(dtype)))
        return false;
    if (input->use == (spec->flags & SQUARES ? USE_BUT_FOR_SQUARING : USE_FOR_SQUARING) ||
        (spec->flags & VENDOR && !is_on_gpu(bench)) ||
        (spec->in[0] == IN_QUERY && input->use != USE_WITH_QUERIES))
        return false;
    if (!a || input->set == SET_DENSE)
        return true;
    return (a->rows == a->cols || !(spec->flags & NEEDS_SQUARE || input->set == SET_REAL)) &&
           (!(spec->flags & DENSIFIES) || a->rows * a->cols <= MAX_DENSIFIED_ELEMENTS);
}

/* Counts the input's rows and, given its workload, measures them. */
static int run_cases(struct bench *bench, const struct input *input, struct workload *workload)
{
    const struct csr *a = workload ? &workload->matrices[IN_A][SPX_F64].host : NULL;
    int count = 0;

    for (const struct bench_case *spec = bench_cases; spec < bench_cases + bench_case_count; spec++) {
        for (spx_dtype dtype = 0; dtype < SPX_VALUE_DTYPES; dtype++) {
            if (!takes_case(bench, spec, dtype, input, a))
                continue;
            count++;
            if (!workload)
                continue;

            struct row *row = &bench->rows[bench->row_count++];

            *row = (struct row){spec, dtype, input};
            row_measure(row, workload, &bench->method);
            print_row(row, bench->tsv);
            bench->failures += row->failed;
        }
    }
    return count;
}

/* Replaces a daemon that has died, or whose cached memory would slow the peer down. */
static spx_status connect_afresh(struct bench *bench)
{
    const spx_config config = {.no_start = true, .no_fusion = true, .choose_device = true};
    const bool is_dead = bench->client && spx_client_report(bench->client, &bench->report) != SPX_OK;
    const bool is_in_the_way = bench->client && bench->method.with_cusparse && peer_is_crowded();

    spx_client_destroy(bench->client);
    if (is_dead || is_in_the_way) {
        test_daemon_fini(&bench->daemon);
        options_start_daemon(&bench->options, &bench->daemon, &bench->report);
    }
    bench->client = test_daemon_connect(&bench->daemon, &config);
    return bench->client ? SPX_OK : SPX_ERR_CONNECTION;
}

static spx_status run_input(struct bench *bench, const struct input *input)
{
    struct workload workload;
    struct csr a;

    if (!takes_input(bench, input) || run_cases(bench, input, NULL) == 0)
        return SPX_OK;
    SPX_TRY(connect_afresh(bench));
    SPX_TRY(input_load(input, &a));
    workload_init(&workload, bench->client, &a);
    run_cases(bench, input, &workload);
    workload_fini(&workload);
    return SPX_OK;
}

static double host_bandwidth(void)
{
    enum { PARTS = 256, PART_BYTES = 1 << 19, REPEATS = 5 };
    char *memory = memset(array_create(2 * PARTS, PART_BYTES), 1, (size_t)2 * PARTS * PART_BYTES);
    double seconds[REPEATS];

    for (int i = 0; i < REPEATS; i++) {
        const double start = seconds_now();

#pragma omp parallel for
        for (size_t part = 0; part < PARTS; part++)
            memcpy(memory + (PARTS + part) * PART_BYTES, memory + part * PART_BYTES, PART_BYTES);
        seconds[i] = seconds_now() - start;
    }
    free(memory);
    return 2.0 * PARTS * PART_BYTES / median_of(seconds, REPEATS);
}

static void choose_method(struct bench *bench)
{
    const struct options *options = &bench->options;
    const bool has_peer = is_on_gpu(bench) && peer_start() == SPX_OK;
    struct method *method = &bench->method;

    *method = (struct method){options->seconds > 0 ? options->seconds : 0.015, options->bytes_per_s,
                              has_peer && filter_takes(options->peers, "cusparse"),
                              has_peer && filter_takes(options->peers, "cupy"), bench->daemon.folder};
    if (is_on_gpu(bench) &&
        (!has_peer || (method->bytes_per_s == 0 && peer_bandwidth(&method->bytes_per_s) != SPX_OK)))
        warnx("no peer: %s", spx_error_message());
    if (!is_on_gpu(bench) && method->bytes_per_s == 0)
        method->bytes_per_s = host_bandwidth();
    printf("spx %s, %s backend, on %s; floor at %.0f GB/s; %g s a timing\n%s\n", bench->report.version,
           bench->report.backend, bench->report.devices[0].name, method->bytes_per_s / 1e9, method->budget_s,
           getenv("SPX_CORPUS") ? "" : "The real set is skipped, since $SPX_CORPUS is not set.\n");
}

int main(int argc, char **argv)
{
    static struct bench bench;
    const double start = seconds_now();
    int input_count;

    bench.options = options_parse(argc, argv);
    bench.tsv = options_open(&bench.options, "ops.tsv");

    struct input *inputs = inputs_list(bench.options.paths, bench.options.path_count, &input_count);

    bench.rows = array_create(input_count * (int64_t)bench_case_count * SPX_VALUE_DTYPES, sizeof *bench.rows);
    options_start_daemon(&bench.options, &bench.daemon, &bench.report);
    choose_method(&bench);
    print_row_headers(bench.tsv);
    for (int i = 0; i < input_count; i++) {
        if (run_input(&bench, &inputs[i]) != SPX_OK) {
            warnx("%s", spx_error_message());
            bench.failures++;
        }
    }
    print_summary(bench.rows, bench.row_count);
    if (is_on_gpu(&bench))
        print_targets(bench.rows, bench.row_count);
    printf("\n%zu rows%s, %d failures, in %.0f s\n", bench.row_count,
           bench.row_count ? "" : " match the filters", bench.failures, seconds_now() - start);
    spx_client_destroy(bench.client);
    free(inputs);
    free(bench.rows);
    return test_daemon_fini(&bench.daemon) != 0 || fclose(bench.tsv) != 0 || bench.failures > 0;
}
