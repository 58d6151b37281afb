/* Shapes of the ops that move, keep or drop elements. */
#include "protocol/error.h"
#include "protocol/infer.h"

#include <inttypes.h>

/* A dense transpose is the same memory in the other order. */
spx_status infer_transpose(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_meta *a = in[1];

    (void)request;
    SPX_TRY(expect_ndim("a", a, 2, 3));
    out[0] = *a;
    out->shape[a->ndim - 2] = meta_cols(a);
    out->shape[a->ndim - 1] = meta_rows(a);
    if (a->kind == SPX_DENSE)
        out->order = a->order == SPX_ROW_MAJOR ? SPX_COL_MAJOR : SPX_ROW_MAJOR;
    return SPX_OK;
}

spx_status infer_to_dense(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    out[0] = *in[1];
    out->kind = SPX_DENSE;
    out->order = request->meta.order;
    return expect_ndim("a", in[1], 2, 3);
}

spx_status infer_to_sparse(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    if (!(request->threshold >= 0))
        return spx_fail(SPX_ERR_INVALID, "threshold must not be negative, but is %g", request->threshold);
    out[0] = meta_sparse(in[1]->dtype, meta_rows(in[1]), meta_cols(in[1]));
    return expect_ndim("a", in[1], 2, 2);
}

spx_status infer_topk(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_meta *a = in[2];

    SPX_TRY(expect_ndim("a", a, 1, 2));
    if (request->k < 0 || (a->kind == SPX_DENSE && request->k > meta_cols(a)))
        return spx_fail(SPX_ERR_INVALID, "k is %" PRId64 " but a row has %" PRId64 " elements", request->k,
                        meta_cols(a));
    if (meta_cols(a) > SPX_MAX_DIMENSION)
        return spx_fail(SPX_ERR_LIMIT, "a row has at most %d elements", SPX_MAX_DIMENSION);
    out[0] = *a;
    if (a->kind == SPX_SPARSE)
        return request->ids[1] ? spx_fail(SPX_ERR_INVALID, "a sparse result holds its own indices") : SPX_OK;
    out->order = SPX_ROW_MAJOR;
    out->shape[a->ndim - 1] = request->k;
    out[1] = out[0];
    out[1].dtype = SPX_I64;
    return SPX_OK;
}

spx_status infer_split_lu(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    if (meta_rows(in[2]) != meta_cols(in[2]))
        return spx_fail(SPX_ERR_SHAPE, "A must be square, but is a %s", meta_text(in[2]).text);
    out[0] = out[1] = *in[2];
    return SPX_OK;
}

spx_status infer_diagonal(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const int64_t rows = meta_rows(in[1]), cols = meta_cols(in[1]), k = request->k;
    const int64_t length = k < 0 ? SPX_MIN_OF(rows + k, cols) : SPX_MIN_OF(rows, cols - k);

    out[0] = meta_vector(in[1]->dtype, SPX_MAX_OF(length, 0));
    return SPX_OK;
}

spx_status infer_diagonal_positions(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    if (request->format > SPX_CSC)
        return spx_fail(SPX_ERR_INVALID, "format must be csr or csc");
    SPX_TRY(infer_diagonal(request, in, out));
    out->dtype = SPX_I64;
    return SPX_OK;
}

spx_status infer_select(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    out[0] = meta_sparse(in[1]->dtype, in[2] ? meta_cols(in[2]) : meta_rows(in[1]),
                         meta_cols(in[3] ? in[3] : in[1]));
    return SPX_OK;
}

spx_status infer_pick(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    if (meta_cols(in[2]) != meta_cols(in[3]))
        return spx_fail(SPX_ERR_SHAPE, "rows has %" PRId64 " elements but cols has %" PRId64,
                        meta_cols(in[2]), meta_cols(in[3]));
    out[0] = meta_vector(in[1]->dtype, meta_cols(in[2]));
    return SPX_OK;
}

spx_status infer_stack(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const int along = request->axis == SPX_BY_COL, across = !along;

    if (request->axis == SPX_OVERALL)
        return spx_fail(SPX_ERR_INVALID, "axis must be row or col");
    if (in[1]->shape[across] != in[2]->shape[across])
        return spx_fail(SPX_ERR_SHAPE, "A has %" PRId64 " %s but B has %" PRId64, in[1]->shape[across],
                        along ? "rows" : "columns", in[2]->shape[across]);
    out[0] = *in[1];
    out->shape[along] += in[2]->shape[along];
    return SPX_OK;
}

spx_status infer_reshape(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    out[0] = request->meta;
    out->kind = SPX_DENSE;
    out->dtype = in[1]->dtype;
    SPX_TRY(meta_check(out));
    if (meta_elements(out) != meta_elements(in[1]))
        return spx_fail(SPX_ERR_SHAPE, "x is a %s, which cannot become a %s", meta_text(in[1]).text,
                        meta_text(out).text);
    return SPX_OK;
}

/* x with its first dimension replaced by the number of indices. */
static spx_status indexed_part(const char *name, const spx_meta *x, const spx_meta *indices, spx_meta *out)
{
    *out = *x;
    out->shape[0] = meta_cols(indices);
    return expect_ndim(name, x, 1, 2);
}

spx_status infer_gather(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    return indexed_part("x", in[1], in[2], out);
}

spx_status infer_scatter(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    spx_meta part;

    (void)request;
    SPX_TRY(indexed_part("y", in[0], in[2], &part));
    if (!meta_equal(&part, in[1]))
        return spx_fail(SPX_ERR_SHAPE, "x is a %s but the indexed part of y is a %s", meta_text(in[1]).text,
                        meta_text(&part).text);
    out[0] = *in[0];
    return SPX_OK;
}
