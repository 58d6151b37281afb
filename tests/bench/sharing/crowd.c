/* Forks a crowd, starts it at one moment, and sums up what its clients report through shared memory. */
#include "tests/bench/sharing/crowd.h"

#include "protocol/meta.h"
#include "tests/bench/timing.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

enum { BUCKETS = 2048, SETUP_LIMIT_S = 40, FINISH_LIMIT_S = 15 };

/* Latencies are counted in buckets 1% wide, from 0.1 us on. */
#define LEAST_LATENCY_S 1e-7
#define BUCKET_WIDTH 0.01

struct tally {
    pid_t pid;
    bool is_ready, is_done;
    int64_t bursts;
    double end_s;
    uint32_t buckets[BUCKETS];
    char failure[SPX_MESSAGE_BYTES];
};

/* A pipe's reader wakes when its last writer closes it, which a process also does by dying. */
struct board {
    int ready[2], go[2];
    double start_s; /* 0 calls the run off */
    struct tally tallies[];
};

static void wait_for_close(int descriptor)
{
    char byte;

    while (read(descriptor, &byte, 1) < 0 && errno == EINTR)
        continue;
}

static spx_status repeat_bursts(struct client *client, double start_s, double seconds, struct tally *tally)
{
    const struct timespec start = {(time_t)start_s, (long)(1e9 * (start_s - floor(start_s)))};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL);
    tally->end_s = seconds_now();
    do {
        const double before_s = tally->end_s;

        SPX_TRY(client_burst(client));
        tally->end_s = seconds_now();
        tally->bursts++;
        tally->buckets[(int)fmin(fmax(log((tally->end_s - before_s) / LEAST_LATENCY_S) / BUCKET_WIDTH, 0),
                                 BUCKETS - 1)]++;
    } while (tally->end_s < start_s + seconds);
    return SPX_OK;
}

static spx_status take_part(const struct gathering *gathering, struct board *board, int number)
{
    struct tally *tally = &board->tallies[number];
    struct client *client;

    close(board->go[1]);
    alarm(SETUP_LIMIT_S);
    SPX_TRY(client_create(gathering, number, &client));
    tally->is_ready = true;
    close(board->ready[1]);
    alarm(0);
    wait_for_close(board->go[0]);
    if (board->start_s == 0)
        return SPX_OK;
    alarm((unsigned)gathering->seconds + FINISH_LIMIT_S);
    SPX_TRY(repeat_bursts(client, board->start_s, gathering->seconds, tally));
    return client_check(client);
}

static _Noreturn void become_client(const struct gathering *gathering, struct board *board, int number)
{
    struct tally *tally = &board->tallies[number];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
#ifdef _OPENMP
    omp_set_num_threads(1);
#endif
    tally->is_done = take_part(gathering, board, number) == SPX_OK;
    if (!tally->is_done)
        snprintf(tally->failure, sizeof tally->failure, "%s", spx_error_message());
    exit(EXIT_SUCCESS); /* with the handlers that let CUDA take leave of MPS */
}

/* Returns once every client is ready or gone, and says whether all are ready. */
static bool gather(const struct gathering *gathering, struct board *board, int count)
{
    bool all_ready = true;

#ifdef _OPENMP
    omp_pause_resource_all(omp_pause_hard); /* its threads would not survive the fork */
#endif
    fflush(NULL);
    for (int number = 0; number < count; number++) {
        const pid_t pid = fork();

        if (pid == 0)
            become_client(gathering, board, number);
        board->tallies[number].pid = pid;
    }
    close(board->ready[1]);
    wait_for_close(board->ready[0]);
    for (int number = 0; number < count; number++)
        all_ready &= board->tallies[number].is_ready;
    return all_ready;
}

static spx_status reap(const struct board *board, int count)
{
    spx_status status = SPX_OK;

    for (int number = 0; number < count; number++) {
        const struct tally *tally = &board->tallies[number];

        if (tally->pid > 0)
            waitpid(tally->pid, NULL, 0);
        if (!tally->is_done && status == SPX_OK)
            status =
                spx_fail(SPX_ERR_INTERNAL, "client %d: %s", number,
                         *tally->failure ? tally->failure : "it did not start, crashed, or ran out of time");
    }
    return status;
}

static double quantile(const struct board *board, int clients, int64_t bursts, double share)
{
    int64_t seen = 0;
    int bucket = 0;

    for (; bucket < BUCKETS && (double)seen < share * (double)bursts; bucket++)
        for (int number = 0; number < clients; number++)
            seen += board->tallies[number].buckets[bucket];
    return LEAST_LATENCY_S * exp(bucket * BUCKET_WIDTH);
}

static void sum_up(const struct crowd *crowd, const struct board *board, struct outcome *out)
{
    const struct tally *neighbour = &board->tallies[crowd->clients];
    int64_t bursts = 0, fewest = INT64_MAX;
    double end_s = 0;

    for (const struct tally *tally = board->tallies; tally < neighbour; tally++) {
        bursts += tally->bursts;
        fewest = SPX_MIN_OF(fewest, tally->bursts);
        end_s = fmax(end_s, tally->end_s);
    }
    out->per_s = (double)(bursts * crowd->in_flight) / (end_s - board->start_s);
    out->median_s = quantile(board, crowd->clients, bursts, 0.5);
    out->p99_s = quantile(board, crowd->clients, bursts, 0.99);
    out->slowest_share = (double)(fewest * crowd->clients) / (double)bursts;
    out->neighbour_per_s =
        crowd->neighbour ? (double)neighbour->bursts / (neighbour->end_s - board->start_s) : 0;
}

/* The jobs and launches so far; NaN where the daemon does not answer. */
static void count_launches(spx_client *observer, double counts[2])
{
    spx_report report;
    const bool answers = spx_client_report(observer, &report) == SPX_OK;

    counts[0] = answers ? (double)report.devices[0].jobs : NAN;
    counts[1] = answers ? (double)report.devices[0].launches : NAN;
}

static spx_status run_crowd(const struct gathering *gathering, struct board *board, int count,
                            struct outcome *out)
{
    const double waking_s = 0.02;
    double before[2], after[2];

    if (gather(gathering, board, count))
        board->start_s = seconds_now() + waking_s;
    count_launches(gathering->observer, before);
    close(board->go[1]);
    SPX_TRY(reap(board, count));
    count_launches(gathering->observer, after);
    sum_up(gathering->crowd, board, out);
    out->group_size = gathering->way < CUSPARSE_ALG1 ? (after[0] - before[0]) / (after[1] - before[1]) : 1;
    return SPX_OK;
}

spx_status crowd_measure(const struct gathering *gathering, struct outcome *out)
{
    const int count = gathering->crowd->clients + (gathering->crowd->neighbour != NO_NEIGHBOUR);
    const size_t bytes = sizeof(struct board) + (size_t)count * sizeof(struct tally);
    struct board *board = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (board == MAP_FAILED || pipe(board->ready) != 0 || pipe(board->go) != 0)
        return spx_fail(SPX_ERR_IO, "cannot set up the clients: %s", strerror(errno));

    const spx_status status = run_crowd(gathering, board, count, out);

    close(board->ready[0]);
    close(board->go[0]);
    munmap(board, bytes);
    return status;
}
