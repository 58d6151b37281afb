/* Types and shapes: what can be known of an object without its contents. */
#pragma once

#include "protocol/spx_types.h"

#define SPX_VALUE_DTYPES 6
#define SPX_DTYPES 8

/* No array is larger, so sums and small multiples of sizes cannot overflow. */
#define SPX_MAX_ELEMENTS (INT64_C(1) << 44)

#define SPX_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SPX_MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define SPX_MAX_OF(a, b) ((a) > (b) ? (a) : (b))

/* The types' names, ending with NULL. */
extern const char *const spx_dtype_names[];

static inline bool dtype_is_index(spx_dtype dtype)
{
    return dtype == SPX_I32 || dtype == SPX_I64;
}

static inline bool dtype_is_complex(spx_dtype dtype)
{
    return dtype == SPX_C64 || dtype == SPX_C128;
}

/* The type of a value's magnitude. */
static inline spx_dtype dtype_real(spx_dtype dtype)
{
    return dtype == SPX_C64 ? SPX_F32 : dtype == SPX_C128 ? SPX_F64 : dtype;
}

/* The type in which values are accumulated. */
static inline spx_dtype dtype_wide(spx_dtype dtype)
{
    return dtype == SPX_F16 || dtype == SPX_BF16 ? SPX_F32 : dtype;
}

/* The last dimension, the one before it, and the one before that; 1 where there is none. */
static inline int64_t meta_cols(const spx_meta *meta)
{
    return meta->ndim > 0 ? meta->shape[meta->ndim - 1] : 1;
}

static inline int64_t meta_rows(const spx_meta *meta)
{
    return meta->ndim > 1 ? meta->shape[meta->ndim - 2] : 1;
}

static inline int64_t meta_batch(const spx_meta *meta)
{
    return meta->ndim > 2 ? meta->shape[0] : 1;
}

static inline int64_t meta_elements(const spx_meta *meta)
{
    return meta_batch(meta) * meta_rows(meta) * meta_cols(meta);
}

/* The size of a dense array that has passed meta_check. */
static inline size_t meta_bytes(const spx_meta *meta)
{
    return (size_t)meta_elements(meta) * spx_dtype_size(meta->dtype);
}

spx_meta meta_scalar(spx_dtype dtype);
spx_meta meta_vector(spx_dtype dtype, int64_t length);
spx_meta meta_matrix(spx_dtype dtype, spx_order order, int64_t rows, int64_t cols);
spx_meta meta_sparse(spx_dtype dtype, int64_t rows, int64_t cols);

/* Refuses unknown types, negative dimensions and sizes past the limits. */
spx_status meta_check(const spx_meta *meta);

bool meta_same_shape(const spx_meta *a, const spx_meta *b);
bool meta_equal(const spx_meta *a, const spx_meta *b);

/* "sparse f64 3 x 4", "column-major f32 3 x 4", "f32 vector of 7". */
struct meta_text {
    char text[96];
};
struct meta_text meta_text(const spx_meta *meta);
