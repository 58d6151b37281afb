/* Shapes and types of the ops that work on values one by one, or sum them up. */
#include "protocol/error.h"
#include "protocol/infer.h"

#include <inttypes.h>
#include <math.h>

spx_status expect_ndim(const char *name, const spx_meta *meta, int least, int most)
{
    static const char *const names[] = {"a scalar", "a vector", "a matrix", "a batch of matrices"};

    if (meta->ndim >= least && meta->ndim <= most)
        return SPX_OK;
    return spx_fail(SPX_ERR_SHAPE, "%s must be %s%s%s, but is a %s", name, names[least],
                    most > least ? " or " : "", most > least ? names[most] : "", meta_text(meta).text);
}

static spx_status fail_shapes(const char *first, const spx_meta *a, const char *second, const spx_meta *b)
{
    return spx_fail(SPX_ERR_SHAPE, "%s is a %s but %s is a %s", first, meta_text(a).text, second,
                    meta_text(b).text);
}

spx_status infer_same(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    out[0] = *in[1];
    return SPX_OK;
}

/* Dense operands broadcast as in NumPy. The result has a's order, unless only b is a full matrix. */
spx_status infer_arithmetic(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_meta *a = in[1], *b = in[2];
    const bool a_is_full = a->ndim >= 2 && meta_rows(a) != 1 && meta_cols(a) != 1;
    const bool b_is_full = b->ndim >= 2 && meta_rows(b) != 1 && meta_cols(b) != 1;

    if (request->op == OP_DIV && a->kind == SPX_SPARSE && b->ndim == 0)
        return infer_same(request, in, out);
    if (a->kind != b->kind)
        return spx_fail(SPX_ERR_TYPE,
                        "a and b must be both sparse or both dense; use scale, to_dense or to_sparse");
    out[0] = a->ndim >= b->ndim ? *a : *b;
    if (a->kind == SPX_SPARSE)
        return meta_same_shape(a, b) ? SPX_OK : fail_shapes("a", a, "b", b);
    out->order = a_is_full ? a->order : b_is_full ? b->order : out->order;
    for (int back = 1; back <= SPX_MIN_OF(a->ndim, b->ndim); back++) {
        const int64_t m = a->shape[a->ndim - back], n = b->shape[b->ndim - back];

        if (m != n && m != 1 && n != 1)
            return fail_shapes("a", a, "b", b);
        out->shape[out->ndim - back] = m == 1 ? n : m;
    }
    return SPX_OK;
}

spx_status infer_map(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_function f = request->function;

    if (dtype_is_complex(in[1]->dtype) && (f == SPX_CLIP || (f >= SPX_LT && f <= SPX_GE)))
        return spx_fail(SPX_ERR_TYPE, "complex values have no order; take abs first");
    if (f == SPX_CLIP && !(request->p <= request->q))
        return spx_fail(SPX_ERR_INVALID, "clip needs p <= q, but they are %g and %g", request->p, request->q);
    out[0] = *in[1];
    out->dtype = f == SPX_ABS ? dtype_real(out->dtype) : out->dtype;
    return SPX_OK;
}

spx_status infer_scale(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    for (int slot = 2; slot <= 3; slot++) {
        if (!in[slot])
            continue;
        SPX_TRY(expect_ndim("a", in[1], 2, 2));
        if (in[slot]->ndim != 1 || meta_cols(in[slot]) != in[1]->shape[slot - 2])
            return fail_shapes("a", in[1], request_slot_name(request, slot), in[slot]);
    }
    out[0] = *in[1];
    return SPX_OK;
}

spx_status infer_cast(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_dtype from = in[1]->dtype, to = request->meta.dtype;

    if (dtype_is_complex(from) && !dtype_is_complex(to))
        return spx_fail(SPX_ERR_TYPE, "%s to %s would drop the imaginary part", spx_dtype_name(from),
                        spx_dtype_name(to));
    if (dtype_is_index(to) && from != to && !(from == SPX_I32 && to == SPX_I64))
        return spx_fail(SPX_ERR_TYPE, "%s cannot hold every %s", spx_dtype_name(to), spx_dtype_name(from));
    out[0] = *in[1];
    out->dtype = to;
    return SPX_OK;
}

spx_status infer_reduce(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_meta *a = in[1];
    const spx_reduction how = request->reduction;
    const bool counts = how == SPX_COUNT || how == SPX_COUNT_NONZERO;
    const spx_dtype dtype = counts ? SPX_I64 : how == SPX_SUM ? a->dtype : dtype_real(a->dtype);
    const bool extreme = how == SPX_MAX || how == SPX_MIN;

    if (extreme && dtype_is_complex(a->dtype))
        return spx_fail(SPX_ERR_TYPE, "complex values have no order; take abs first");
    if (request->axis != SPX_OVERALL)
        SPX_TRY(expect_ndim("a", a, 2, 2));
    out[0] = request->axis == SPX_OVERALL
                 ? meta_scalar(dtype)
                 : meta_vector(dtype, request->axis == SPX_BY_ROW ? meta_rows(a) : meta_cols(a));
    if (extreme && meta_elements(a) == 0 && meta_elements(out) > 0)
        return spx_fail(SPX_ERR_SHAPE, "a is a %s, which has no extremes", meta_text(a).text);
    return SPX_OK;
}

spx_status infer_dot(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    (void)request;
    out[0] = meta_scalar(in[1]->dtype);
    return meta_equal(in[1], in[2]) ? SPX_OK : fail_shapes("x", in[1], "y", in[2]);
}
