/* The command line that the benchmark programs share, and the private daemon that it describes. */
#pragma once

#include "tests/harness/daemon.h"

#include <stdio.h>

/* The filters are lists of shell patterns, with commas between; NULL takes everything. */
struct options {
    const char *ops, *sets, *matrices, *types, *peers;
    const char *backend, *out;
    double seconds;     /* 0 leaves it to the program */
    double bytes_per_s; /* 0 measures it */
    char *const *paths;
    int path_count;
};

/* These end the program on failure. */
struct options options_parse(int argc, char **argv);
void options_start_daemon(const struct options *options, struct test_daemon *daemon, spx_report *report);

/* A file in the output folder, line-buffered. Without a folder, what is written to it is dropped. */
FILE *options_open(const struct options *options, const char *name);

bool filter_takes(const char *filter, const char *name);

/* A path relative to this program's folder. Valid until the next call. */
const char *beside_program(const char *relative);
