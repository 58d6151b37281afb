/* Generated matrices: the awkward shapes, then medium ones that reach the kernels' bins, tiles and splits.
 * Their values are small integers, so a sum is exact in any order and the backends must agree exactly. */
#pragma once

#include "tests/ops/value.h"

struct sample {
    const char *name;
    int32_t rows, cols;
    int32_t (*length)(int32_t row, int64_t random); /* of a row, at most */
    int32_t reach;        /* how far from the diagonal its columns lie; 0 is anywhere */
    bool has_far_columns; /* some rows also reach further than 16 bits can say */
};

enum { AWKWARD_SAMPLES = 9, SAMPLES = AWKWARD_SAMPLES + 6 };
extern const struct sample samples[SAMPLES];

/* The same for the same arguments. */
uint32_t sample_random(uint64_t seed, uint64_t i);
double complex sample_number(uint64_t seed, uint64_t i);

struct value *sample_matrix(const struct sample *sample, spx_dtype dtype, uint64_t seed);

/* Shaped as the transpose, with up to three entries a row. */
struct value *sample_thin_transpose(const struct sample *sample, spx_dtype dtype);
