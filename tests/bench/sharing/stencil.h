/* The product that the sharing rows time: an f64 matrix with 7 entries a row, times a vector. */
#pragma once

#include "client/spx.h"
#include "tests/bench/check.h"

#define PUBLISHED_NAME "stencil"

enum { SMALL_ROWS = 10000, LARGE_ROWS = 1000000 };

struct stencil {
    struct csr a;
    spx_dense x;
    struct expectation expected;
};

/* Other seeds give other values, so that a result which reaches the wrong client is caught. */
void stencil_init(struct stencil *stencil, int64_t rows, int matrix_seed, int vector_seed);
void stencil_fini(struct stencil *stencil);

/* Publishes the matrix of seed 0, and multiplies with it once. */
spx_status stencil_publish(spx_client *client, int64_t rows);
