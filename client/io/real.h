/* Real numbers in memory: the values of the four real types, and the halves of complex ones. */
#pragma once

#include "protocol/error.h"
#include "protocol/half.h"
#include "protocol/meta.h"

/* Element `i` of an array of a real type. */
static inline double real_load(spx_dtype dtype, const void *array, int64_t i)
{
    switch (dtype) {
    case SPX_F32:
        return ((const float *)array)[i];
    case SPX_F16:
        return f16_to_float(((const uint16_t *)array)[i]);
    case SPX_BF16:
        return bf16_to_float(((const uint16_t *)array)[i]);
    default:
        return ((const double *)array)[i];
    }
}

/* Rounds `value` once, to nearest. */
static inline void real_store(spx_dtype dtype, void *array, int64_t i, double value)
{
    switch (dtype) {
    case SPX_F32:
        ((float *)array)[i] = (float)value;
        break;
    case SPX_F16:
        ((uint16_t *)array)[i] = f16_from_float(float_round_to_odd(value));
        break;
    case SPX_BF16:
        ((uint16_t *)array)[i] = bf16_from_float(float_round_to_odd(value));
        break;
    default:
        ((double *)array)[i] = value;
    }
}

/* Element `i` of an array of i32 or i64. */
static inline int64_t integer_load(spx_dtype dtype, const void *array, int64_t i)
{
    return dtype == SPX_I32 ? ((const int32_t *)array)[i] : ((const int64_t *)array)[i];
}

/* The real numbers in one value. */
static inline int reals_in(spx_dtype dtype)
{
    return dtype_is_complex(dtype) ? 2 : 1;
}

/* Refuses to drop imaginary parts. */
static inline spx_status check_imaginary_kept(bool file_is_complex, spx_dtype dtype)
{
    if (file_is_complex && !dtype_is_complex(dtype))
        return spx_fail(SPX_ERR_TYPE, "the values are complex, but %s is real; use c64 or c128",
                        spx_dtype_name(dtype));
    return SPX_OK;
}
