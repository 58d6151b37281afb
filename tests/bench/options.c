/* The command line that the benchmark programs share. */
#include "tests/bench/options.h"

#include "protocol/error.h"

#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: spx-bench [OPTION]... [MATRIX-FILE]...\n"
    "       spx-bench-sharing [OPTION]...\n"
    "Time spx through a private daemon, beside cuSPARSE where there is a GPU, and check every result.\n"
    "A LIST is shell patterns with commas between, such as 'spmv,spmm-*'.\n"
    "\n"
    "  --ops LIST        the rows to run (all); for sharing: single, host, private, in-flight, published,\n"
    "                    beside-spgemm, beside-upload, sleeping, connect, upload, idle\n"
    "  --peers LIST      of cusparse, cupy, mps and time-sliced; or none (all)\n"
    "  --seconds S       for each timing (0.015; for sharing, 1)\n"
    "  --backend NAME    auto, cuda or cpu ($SPX_BACKEND; auto)\n"
    "  --out DIR         also write ops.tsv or sharing.tsv there\n"
    "\n"
    "Only for spx-bench. With any of these, or a file, spx-bench-sharing runs nothing.\n"
    "  --sets LIST       of large, real ($SPX_CORPUS), untuned, dense and small\n"
    "                    (all but small; on the CPU, small and real)\n"
    "  --matrices LIST   by name, such as 'mesh-*' (all in the sets)\n"
    "  --types LIST      of f32, f64, c64 and f16 (all)\n"
    "  --bandwidth GB/S  of the memory floor (that of a large copy)\n";

static const struct option known[] = {
    {"ops", required_argument, NULL, 'o'},
    {"peers", required_argument, NULL, 'p'},
    {"seconds", required_argument, NULL, 'S'},
    {"backend", required_argument, NULL, 'b'},
    {"out", required_argument, NULL, 'O'},
    {"sets", required_argument, NULL, 's'},
    {"matrices", required_argument, NULL, 'm'},
    {"types", required_argument, NULL, 't'},
    {"bandwidth", required_argument, NULL, 'B'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static double parse_positive(const char *name, const char *text, double most)
{
    char *end;
    const double number = strtod(text, &end);

    if (*end || !(number > 0 && number <= most))
        errx(EXIT_USAGE, "--%s takes a number over 0 and up to %g", name, most);
    return number;
}

static void apply(int option, const char *argument, struct options *out)
{
    static const char letters[] = "opbOsmt";
    const char **texts[] = {&out->ops,  &out->peers,    &out->backend, &out->out,
                            &out->sets, &out->matrices, &out->types};

    if (strchr(letters, option)) {
        *texts[strchr(letters, option) - letters] = argument;
    } else if (option == 'S') {
        out->seconds = parse_positive("seconds", argument, 60);
    } else if (option == 'B') {
        out->bytes_per_s = 1e9 * parse_positive("bandwidth", argument, 1e6);
    } else {
        fputs(usage, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
    }
}

struct options options_parse(int argc, char **argv)
{
    struct options options = {.backend = getenv("SPX_BACKEND")};

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;)
        apply(option, optarg, &options);
    options.backend = options.backend && *options.backend ? options.backend : "auto";
    options.paths = argv + optind;
    options.path_count = argc - optind;
    return options;
}

const char *beside_program(const char *relative)
{
    static char path[2 * PATH_MAX];
    char program[PATH_MAX] = "";

    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        err(EXIT_FAILURE, "cannot find this program");
    snprintf(path, sizeof path, "%s/%s", dirname(program), relative);
    return path;
}

void options_start_daemon(const struct options *options, struct test_daemon *daemon, spx_report *report)
{
    if (access(beside_program("../../spxd"), X_OK) == 0)
        setenv("SPX_DAEMON", beside_program("../../spxd"), false);

    spx_client *client =
        test_daemon_start(daemon, options->backend, NULL) ? test_daemon_connect(daemon, NULL) : NULL;

    if (!client || spx_client_report(client, report) != SPX_OK) {
        test_daemon_fini(daemon);
        errx(EXIT_FAILURE, "spxd did not start; $SPX_DAEMON names it");
    }
    spx_client_destroy(client);
}

FILE *options_open(const struct options *options, const char *name)
{
    char path[PATH_MAX] = "/dev/null";

    if (options->out && (mkdir(options->out, 0777) == 0 || errno == EEXIST))
        snprintf(path, sizeof path, "%s/%s", options->out, name);
    else if (options->out)
        err(EXIT_FAILURE, "cannot make the folder of --out");

    FILE *file = fopen(path, "we");

    if (!file)
        err(EXIT_FAILURE, "cannot write %s in the folder of --out", name);
    setvbuf(file, NULL, _IOLBF, 0);
    return file;
}

bool filter_takes(const char *filter, const char *name)
{
    char pattern[256];

    for (const char *at = filter; at && *at; at += *at == ',') {
        const size_t length = strcspn(at, ",");

        snprintf(pattern, sizeof pattern, "%.*s", (int)length, at);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        at += length;
    }
    return !filter;
}
