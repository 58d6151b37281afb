/* Types and shapes. */
#include "protocol/meta.h"

#include "protocol/error.h"

#include <inttypes.h>
#include <stdio.h>

const char *const spx_dtype_names[] = {"f32", "f64", "c64", "c128", "f16", "bf16", "i32", "i64", NULL};

const char *spx_dtype_name(spx_dtype dtype)
{
    return (unsigned)dtype < SPX_DTYPES ? spx_dtype_names[dtype] : "unknown";
}

size_t spx_dtype_size(spx_dtype dtype)
{
    static const uint8_t sizes[SPX_DTYPES] = {4, 8, 8, 16, 2, 2, 4, 8};

    return (unsigned)dtype < SPX_DTYPES ? sizes[dtype] : 0;
}

spx_meta meta_scalar(spx_dtype dtype)
{
    return (spx_meta){.kind = SPX_DENSE, .dtype = dtype};
}

spx_meta meta_vector(spx_dtype dtype, int64_t length)
{
    return (spx_meta){.kind = SPX_DENSE, .dtype = dtype, .ndim = 1, .shape = {length}};
}

spx_meta meta_matrix(spx_dtype dtype, spx_order order, int64_t rows, int64_t cols)
{
    return (spx_meta){.kind = SPX_DENSE, .dtype = dtype, .order = order, .ndim = 2, .shape = {rows, cols}};
}

spx_meta meta_sparse(spx_dtype dtype, int64_t rows, int64_t cols)
{
    return (spx_meta){.kind = SPX_SPARSE, .dtype = dtype, .ndim = 2, .shape = {rows, cols}};
}

spx_status meta_check(const spx_meta *meta)
{
    int64_t elements = 1;

    if ((unsigned)meta->dtype >= SPX_DTYPES || (unsigned)meta->order > SPX_COL_MAJOR)
        return spx_fail(SPX_ERR_INVALID, "type %d or order %d is unknown", meta->dtype, meta->order);
    if (meta->ndim < 0 || meta->ndim > SPX_MAX_NDIM)
        return spx_fail(SPX_ERR_SHAPE, "an array has 0 to %d dimensions, not %d", SPX_MAX_NDIM, meta->ndim);
    for (int d = 0; d < meta->ndim; d++) {
        const int64_t extent = meta->shape[d];

        if (extent < 0)
            return spx_fail(SPX_ERR_SHAPE, "%s has a negative dimension", meta_text(meta).text);
        if (meta->ndim > 1 && extent > SPX_MAX_DIMENSION)
            return spx_fail(SPX_ERR_LIMIT, "%s is too large: a dimension is at most %d", meta_text(meta).text,
                            SPX_MAX_DIMENSION);
        if (meta->kind == SPX_DENSE && (__builtin_mul_overflow(elements, SPX_MAX_OF(extent, 1), &elements) ||
                                        elements > SPX_MAX_ELEMENTS))
            return spx_fail(SPX_ERR_LIMIT, "%s is too large: an array has at most 2^44 elements",
                            meta_text(meta).text);
    }
    return SPX_OK;
}

bool meta_same_shape(const spx_meta *a, const spx_meta *b)
{
    return a->ndim == b->ndim && meta_cols(a) == meta_cols(b) && meta_rows(a) == meta_rows(b) &&
           meta_batch(a) == meta_batch(b);
}

bool meta_equal(const spx_meta *a, const spx_meta *b)
{
    return a->kind == b->kind && a->dtype == b->dtype && meta_same_shape(a, b) &&
           (a->ndim < 2 || a->order == b->order);
}

struct meta_text meta_text(const spx_meta *meta)
{
    const char *dtype = spx_dtype_name(meta->dtype);
    const char *layout = meta->kind == SPX_SPARSE       ? "sparse"
                         : meta->order == SPX_COL_MAJOR ? "column-major"
                                                        : "row-major";
    const int64_t *n = meta->shape;
    struct meta_text out;

    if (meta->ndim == 0)
        snprintf(out.text, sizeof out.text, "%s scalar", dtype);
    else if (meta->ndim == 1)
        snprintf(out.text, sizeof out.text, "%s vector of %" PRId64, dtype, n[0]);
    else if (meta->ndim == 2)
        snprintf(out.text, sizeof out.text, "%s %s %" PRId64 " x %" PRId64, layout, dtype, n[0], n[1]);
    else
        snprintf(out.text, sizeof out.text, "%s %s %" PRId64 " x %" PRId64 " x %" PRId64, layout, dtype, n[0],
                 n[1], n[2]);
    return out;
}
