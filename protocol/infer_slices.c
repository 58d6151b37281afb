/* Shapes of slice and paste, whose options name evenly spaced places along each axis. */
#include "protocol/error.h"
#include "protocol/infer.h"

#include <inttypes.h>

static spx_status check_range(const struct request *request, int axis, int64_t extent)
{
    const int64_t start = request->start[axis], count = request->meta.shape[axis], step = request->step[axis];
    int64_t last;

    if (count < 0 || (step == 0 && count != 1))
        return spx_fail(SPX_ERR_INVALID, "axis %d cannot take %" PRId64 " places with a step of %" PRId64,
                        axis, count, step);
    if (count > 0 && (start < 0 || start >= extent || __builtin_mul_overflow(count - 1, step, &last) ||
                      last < -start || last >= extent - start))
        return spx_fail(SPX_ERR_INDEX,
                        "axis %d has %" PRId64 " places, so not %" PRId64 " from %" PRId64
                        " with a step of %" PRId64,
                        axis, extent, count, start, step);
    return SPX_OK;
}

static spx_status sliced_part(const struct request *request, const char *name, const spx_meta *whole,
                              spx_meta *out)
{
    if (request->meta.ndim != whole->ndim)
        return spx_fail(SPX_ERR_SHAPE, "there are ranges for %d axes, but %s is a %s", request->meta.ndim,
                        name, meta_text(whole).text);
    *out = (spx_meta){whole->kind, whole->dtype};
    for (int axis = 0; axis < whole->ndim; axis++) {
        SPX_TRY(check_range(request, axis, whole->shape[axis]));
        if (request->step[axis] != 0 || whole->kind == SPX_SPARSE)
            out->shape[out->ndim++] = request->meta.shape[axis];
    }
    out->order = out->ndim > 1 ? whole->order : SPX_ROW_MAJOR;
    return SPX_OK;
}

spx_status infer_slice(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    return sliced_part(request, "a", in[1], out);
}

spx_status infer_paste(const struct request *request, const spx_meta *const *in, spx_meta *out)
{
    const spx_meta *x = in[1];
    spx_meta part;

    SPX_TRY(sliced_part(request, "y", in[0], &part));
    if (x && (in[SLOT_ALPHA] || request->alpha.re != 1 || request->alpha.im != 0))
        return spx_fail(SPX_ERR_INVALID, "it takes x or alpha, and not both");
    if (!x && dtype_is_index(part.dtype))
        return spx_fail(SPX_ERR_TYPE, "y holds %s, so it needs x and not alpha", spx_dtype_name(part.dtype));
    for (int back = 1; x && back <= x->ndim; back++) {
        const int64_t extent = x->shape[x->ndim - back];

        if (extent != 1 && (back > part.ndim || extent != part.shape[part.ndim - back]))
            return spx_fail(SPX_ERR_SHAPE, "x is a %s but the part of y is a %s", meta_text(x).text,
                            meta_text(&part).text);
    }
    out[0] = *in[0];
    return SPX_OK;
}
