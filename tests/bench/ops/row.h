/* One trial's figures: measuring them, printing them, and summing them up. */
#pragma once

#include "tests/bench/ops/inputs.h"
#include "tests/bench/ops/trial.h"
#include "tests/bench/options.h"
#include "tests/bench/peer/peer.h"
#include "tests/bench/timing.h"

struct row {
    const struct bench_case *spec;
    spx_dtype dtype;
    const struct input *input;
    bool failed;
    double first_s;
    struct timing spx;
    double floor_s;
    double plan_share;       /* the memory of the plans that the first call made, over the matrix's */
    struct peer_timing peer; /* its notes also say why the row failed */
};

struct method {
    double budget_s, bytes_per_s;
    bool with_cusparse, with_cupy;
    const char *folder; /* for temporary files */
};

/* Takes a row whose spec, dtype and input are set. */
void row_measure(struct row *row, struct workload *workload, const struct method *method);

void print_row_headers(FILE *tsv);
void print_row(const struct row *row, FILE *tsv);

/* The geometric mean and the worst case of each op on each set, and then of each target. */
void print_summary(const struct row *rows, size_t count);
void print_targets(const struct row *rows, size_t count);

/* A geometric mean in the making. */
struct mean {
    double log_sum, worst;
    const struct row *worst_row;
    int count;
};

void mean_add(struct mean *mean, const struct row *row, double figure, bool higher_is_better);
double mean_value(const struct mean *mean);
