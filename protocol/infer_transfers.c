/* Shapes and bounds of the ops that bring data in and out. */
#include "protocol/error.h"
#include "protocol/infer.h"

#include <inttypes.h>
#include <math.h>

static spx_status expect_span(const char *name, const spx_meta *meta, int64_t offset, int64_t size)
{
    const int64_t whole = (int64_t)meta_bytes(meta);

    if (offset >= 0 && size >= 0 && offset <= whole && size <= whole - offset)
        return SPX_OK;
    return spx_fail(SPX_ERR_INDEX,
                    "%" PRId64 " bytes at offset %" PRId64 " do not lie within the %" PRId64 " of %s", size,
                    offset, whole, name);
}

static spx_status check_source(const struct request *request, const spx_meta *x, const spx_meta *region)
{
    if (region ? request->data.size > 0 : request->size || request->region_offset)
        return spx_fail(SPX_ERR_INVALID, "give either data, or a region with region_offset and size");
    if (region)
        SPX_TRY(expect_span("the region", region, request->region_offset, request->size));
    return expect_span("x", x, request->offset, region ? request->size : (int64_t)request->data.size);
}

static spx_status described_array(const struct request *request, spx_meta *out)
{
    *out = request->meta;
    out->kind = SPX_DENSE;
    return meta_check(out);
}

spx_status infer_upload(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    SPX_TRY(described_array(request, out));
    return check_source(request, out, in[1]);
}

spx_status infer_write(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    out[0] = *in[0];
    return check_source(request, in[0], in[1]);
}

spx_status infer_read(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)out;
    if (in[0])
        SPX_TRY(expect_span("the region", in[0], request->region_offset, request->size));
    else if (request->size > SPX_MAX_INLINE_BYTES)
        return spx_fail(SPX_ERR_LIMIT, "a reply carries at most %d bytes; read into a region",
                        SPX_MAX_INLINE_BYTES);
    return expect_span("x", in[1], request->offset, request->size);
}

spx_status infer_share(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)in;
    return described_array(request, out);
}

spx_status infer_fill(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const double value = request->alpha.re, bound = request->meta.dtype == SPX_I32 ? 0x1p31 : 0x1p63;

    (void)in;
    if (dtype_is_index(request->meta.dtype) && !(value == trunc(value) && value >= -bound && value < bound))
        return spx_fail(SPX_ERR_TYPE, "%s cannot hold %.17g", spx_dtype_name(request->meta.dtype), value);
    return described_array(request, out);
}

static spx_status check_layout(const struct request *request)
{
    if (request->format > SPX_COO)
        return spx_fail(SPX_ERR_INVALID, "format must be csr, csc or coo");
    if (request->base != 0 && request->base != 1)
        return spx_fail(SPX_ERR_INVALID, "base must be 0 or 1, not %" PRId64, request->base);
    return SPX_OK;
}

/* The lengths of row_index and col_index. */
static void index_lengths(spx_format format, const spx_meta *a, int64_t count, int64_t lengths[2])
{
    lengths[0] = format == SPX_CSR ? meta_rows(a) + 1 : count;
    lengths[1] = format == SPX_CSC ? meta_cols(a) + 1 : count;
}

spx_status infer_assemble(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    int64_t lengths[2];

    SPX_TRY(check_layout(request));
    SPX_TRY(expect_ndim("values", in[3], 1, 1));
    if (request->meta.ndim != 2)
        return spx_fail(SPX_ERR_SHAPE, "shape must be [rows, cols]");
    out[0] = meta_sparse(in[3]->dtype, request->meta.shape[0], request->meta.shape[1]);
    SPX_TRY(meta_check(out));
    index_lengths(request->format, out, meta_cols(in[3]), lengths);
    for (int i = 0; i < 2; i++)
        if (meta_cols(in[1 + i]) != lengths[i])
            return spx_fail(SPX_ERR_SHAPE,
                            "%s has %" PRId64 " elements, but a %s with %" PRId64 " entries needs %" PRId64,
                            request_slot_name(request, 1 + i), meta_cols(in[1 + i]), meta_text(out).text,
                            meta_cols(in[3]), lengths[i]);
    return SPX_OK;
}

spx_status infer_indices(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_dtype dtype = request->meta.dtype;
    int64_t lengths[2];

    SPX_TRY(check_layout(request));
    if (!dtype_is_index(dtype))
        return spx_fail(SPX_ERR_TYPE, "dtype must be i32 or i64");
    if (dtype == SPX_I32 && request->format != SPX_COO && request->count > INT32_MAX - request->base)
        return spx_fail(SPX_ERR_LIMIT, "offsets of %" PRId64 " entries need i64", request->count);
    index_lengths(request->format, in[2], request->count, lengths);
    out[0] = meta_vector(dtype, lengths[0]);
    out[1] = meta_vector(dtype, lengths[1]);
    return SPX_OK;
}

spx_status infer_values(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    out[0] = meta_vector(in[1]->dtype, request->count);
    return check_layout(request);
}

spx_status infer_set_values(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    out[0] = *in[1];
    return expect_ndim("values", in[2], 1, 1);
}
