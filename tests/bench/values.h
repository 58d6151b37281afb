/* Host arrays of any element type, and repeatable random numbers to fill them. */
#pragma once

#include "protocol/half.h"
#include "protocol/spx_types.h"

#include <complex.h>

/* random_values() repeats after this many elements, a prime, so that a device can rebuild it from one period.
 */
#define RANDOM_PERIOD 1000003

/* Ends the program where memory runs out. Freed with free(). */
__attribute__((returns_nonnull)) void *array_create(int64_t count, size_t element_bytes);

/* Elements in (-1, 1), valid to the program's end. Different streams give different arrays. */
void *random_values(spx_dtype dtype, int stream, int64_t count);

/* Stores `value`. A complex type gets an imaginary part that follows from it. */
void value_set(void *values, spx_dtype dtype, int64_t at, double value);

/* The SplitMix64 finaliser. */
static inline uint64_t random_bits(uint64_t key)
{
    key = (key + 1) * 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9U;
    key = (key ^ key >> 27) * 0x94d049bb133111ebU;
    return key ^ key >> 31;
}

/* In [0, 1). */
static inline double random_unit(uint64_t key)
{
    return (double)(int64_t)(random_bits(key) >> 11) * 0x1p-53;
}

static inline double complex value_at(const void *values, spx_dtype dtype, int64_t at)
{
    switch (dtype) {
    case SPX_F32:
        return ((const float *)values)[at];
    case SPX_F64:
        return ((const double *)values)[at];
    case SPX_C64:
        return ((const float complex *)values)[at];
    case SPX_C128:
        return ((const double complex *)values)[at];
    case SPX_F16:
        return f16_to_float(((const uint16_t *)values)[at]);
    case SPX_BF16:
        return bf16_to_float(((const uint16_t *)values)[at]);
    case SPX_I32:
        return ((const int32_t *)values)[at];
    default:
        return (double)((const int64_t *)values)[at];
    }
}

static inline spx_meta dense_meta(const spx_dense *dense)
{
    return (spx_meta){SPX_DENSE,
                      dense->dtype,
                      dense->order,
                      dense->ndim,
                      {dense->shape[0], dense->shape[1], dense->shape[2]}};
}
