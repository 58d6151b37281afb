/* Prints rows as they are measured, and their means at the end. */
#include "tests/bench/ops/row.h"

void print_row_headers(FILE *tsv)
{
    fputs(
        "op\ttype\tset\tmatrix\tspx_us\tlatency_us\tfirst_us\tpeer_us\tfloor_us\tplan_share\tfailed\tnotes\n",
        tsv);
    printf("%-18s %-4s %-17s %10s %10s %10s %10s %8s %9s  %s\n", "op", "type", "matrix", "spx us", "latency",
           "first", "peer us", "speed-up", "of floor", "notes");
}

void print_row(const struct row *row, FILE *tsv)
{
    const char *type = spx_dtype_name(row->dtype);
    const double spx_us = 1e6 * row->spx.pipelined_s, latency_us = 1e6 * row->spx.latency_s,
                 peer_us = 1e6 * row->peer.seconds;

    fprintf(tsv, "%s\t%s\t%s\t%s\t%.2f\t%.2f\t%.1f\t%.2f\t%.2f\t%.2f\t%d\t%s\n", row->spec->name, type,
            set_names[row->input->set], row->input->name, spx_us, latency_us, 1e6 * row->first_s, peer_us,
            1e6 * row->floor_s, row->plan_share, row->failed, row->peer.notes);
    printf("%-18s %-4s %-17s ", row->spec->name, type, row->input->name);
    if (row->failed) {
        puts(row->peer.notes);
        return;
    }
    printf("%10.1f %10.1f %10.1f ", spx_us, latency_us, 1e6 * row->first_s);
    if (peer_us > 0)
        printf("%10.1f %7.2fx ", peer_us, peer_us / spx_us);
    else
        printf("%20s", "");
    printf("%8.0f%%  %s\n", 100 * row->floor_s / row->spx.pipelined_s, row->peer.notes);
}

void mean_add(struct mean *mean, const struct row *row, double figure, bool higher_is_better)
{
    if (mean->count++ == 0 || (figure < mean->worst) == higher_is_better) {
        mean->worst = figure;
        mean->worst_row = row;
    }
    mean->log_sum += log(figure);
}

double mean_value(const struct mean *mean)
{
    return exp(mean->log_sum / mean->count);
}

static bool same_group(const struct row *a, const struct row *b)
{
    return a->spec == b->spec && a->dtype == b->dtype && a->input->set == b->input->set;
}

static void print_group(const struct row *group, const struct row *rows, size_t count)
{
    struct mean time = {0}, over_peer = {0}, over_floor = {0};
    const struct mean *shown;
    int failures = 0;

    for (const struct row *row = rows; row < rows + count; row++) {
        failures += same_group(row, group) && row->failed;
        if (!same_group(row, group) || row->failed)
            continue;
        mean_add(&time, row, row->spx.pipelined_s, false);
        mean_add(&over_floor, row, row->floor_s / row->spx.pipelined_s, true);
        if (row->peer.seconds > 0)
            mean_add(&over_peer, row, row->peer.seconds / row->spx.pipelined_s, true);
    }
    shown = over_peer.count ? &over_peer : &over_floor;
    if (time.count + failures == 0)
        return;
    printf("%-18s %-4s %-8s ", group->spec->name, spx_dtype_name(group->dtype), set_names[group->input->set]);
    if (time.count)
        printf("%10.1f %-7s %3d %7.2fx %7.2fx %s ", 1e6 * mean_value(&time),
               shown == &over_peer ? "peer" : "floor", shown->count, mean_value(shown), shown->worst,
               shown->worst_row->input->name);
    printf(failures ? "(%d FAILED)\n" : "\n", failures);
}

void print_summary(const struct row *rows, size_t count)
{
    printf("\n%-18s %-4s %-8s %10s %-7s %3s %8s %8s\n", "op", "type", "set", "spx us", "against", "n",
           "geomean", "worst");
    for (const struct bench_case *spec = bench_cases; spec < bench_cases + bench_case_count; spec++)
        for (spx_dtype dtype = 0; dtype < SPX_VALUE_DTYPES; dtype++)
            for (enum set set = 0; set < SET_COUNT; set++)
                print_group(&(struct row){spec, dtype, &(struct input){.set = set}}, rows, count);
}
