/* Client processes that start together, repeat one product until a common moment, and check its results. */
#pragma once

#include "protocol/error.h"
#include "tests/bench/csr.h"
#include "tests/harness/daemon.h"

enum { MAX_IN_FLIGHT = 64 };

/* How a client reaches the GPU. */
enum way { SPX_RING, SPX_SOCKET, CUSPARSE_ALG1, CUSPARSE_SLICED_ELL, CUSPARSE_UNDER_MPS, WAY_COUNT };

enum neighbour { NO_NEIGHBOUR, LOOPS_SPGEMM, LOOPS_UPLOADS };

struct crowd {
    int clients, in_flight;
    int64_t rows;
    bool published;    /* all use one matrix; without spx, each holds a copy */
    bool through_host; /* x and y are in the client's memory */
    bool sleeps;       /* and never polls */
    enum neighbour neighbour;
};

struct gathering {
    const struct crowd *crowd;
    enum way way;
    const struct test_daemon *daemon;
    spx_client *observer;   /* the caller's own connection */
    const struct csr *load; /* the neighbour's matrix */
    double seconds;
};

struct outcome {
    double per_s;
    double median_s, p99_s; /* from submitting a burst to its end */
    double slowest_share;   /* the least that any client got, over the mean */
    double group_size;      /* the daemon's jobs a launch */
    double neighbour_per_s;
};

/* The caller must not have initialised CUDA. */
spx_status crowd_measure(const struct gathering *gathering, struct outcome *out);

/* One client process. What it holds lasts as long as the process. */
struct client;

/* The client numbered crowd->clients is the neighbour. Warms up, and leaves the outputs poisoned. */
spx_status client_create(const struct gathering *gathering, int number, struct client **out);
spx_status client_burst(struct client *client);
spx_status client_check(struct client *client);
