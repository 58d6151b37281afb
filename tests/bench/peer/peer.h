/* cuSPARSE at its best, in this process. absent.c takes its place in a build without CUDA. */
#pragma once

#include "tests/bench/ops/trial.h"

struct peer_timing {
    double seconds; /* of the fastest algorithm whose result is right; 0 if there is none */
    int64_t nnz;    /* of a sparse result */
    char notes[400];
};

/* Initialises CUDA, so a process must not fork afterwards. */
spx_status peer_start(void);

/* Of a large copy on the device, reads and writes together. */
spx_status peer_bandwidth(double *bytes_per_s);

/* Whether other processes hold enough of the device's memory to cost cuSPARSE its fastest SpGEMM. */
bool peer_is_crowded(void);

/* Times and checks each algorithm. One that fails is left out, with a note. */
void peer_measure(struct trial *trial, const struct expectation *expected, double budget_s,
                  struct peer_timing *out);

/* Frees the device's copy, if there is one. */
void peer_forget(struct matrix *matrix);

/* One process's f64 SpMV, into any of several outputs. It lasts as long as the process. */
struct peer_spmv;

struct peer_spmv_options {
    int outputs;
    bool sliced_ell;
    bool through_host; /* every product copies x from pinned memory, and y back to it */
    bool under_mps;    /* fail unless the process is a client of MPS; and without this, fail if it is */
};

spx_status peer_spmv_create(const struct csr *a, const spx_dense *x, const struct peer_spmv_options *options,
                            struct peer_spmv **out);
spx_status peer_spmv_poison(struct peer_spmv *spmv);
spx_status peer_spmv_submit(struct peer_spmv *spmv, int output);
spx_status peer_spmv_wait(struct peer_spmv *spmv);
spx_status peer_spmv_download(struct peer_spmv *spmv, int output, double *y);
