/* Generated matrices, for `spx-cli gen` and the benchmarks. A seed gives the same bits on any number of
 * threads. Every value is random, so that no kernel can profit from repeats. */
#pragma once

#include "protocol/spx_types.h"

struct spx_family_draft;

struct spx_family {
    const char *name;
    const char *summary; /* says what the size means */
    spx_status (*draft)(struct spx_family_draft *draft);
};

/* Ends with a NULL name. */
extern const struct spx_family spx_families[];

/* NULL if there is none. */
const struct spx_family *spx_family_find(const char *name);

/* Makes a square matrix with a dominant diagonal: sorted f64 CSR with i32 indices, so under 2^31 entries.
 * The caller frees its three arrays with free(). */
spx_status spx_family_sparse(const char *family, int64_t size, uint64_t seed, spx_sparse *out);

/* Sets `values` to numbers that are uniform in [-1, 1). */
void spx_family_values(double *values, int64_t count, uint64_t seed);
