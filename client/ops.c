/* The public calls that are one request each. */
#include "client/client.h"

static spx_status submit_product(struct call *call, const spx_product *options)
{
    const enum op op = call->request.op;

    if (!options)
        return call_submit(call);
    if ((options->values && op != OP_SPMV && op != OP_SPMM) || (options->structure && op != OP_SPGEMM))
        return request_blame(&call->request, spx_fail(SPX_ERR_INVALID, "it takes no such operand"));
    if (op != OP_SDDMM)
        call->in[3] = op == OP_SPGEMM ? options->structure : options->values;
    call_set_factor(call, SLOT_ALPHA, options->alpha);
    call_set_factor(call, SLOT_BETA, options->beta);
    call->request.trans_a = options->trans_a;
    call->request.trans_b = options->trans_b;
    call->request.vendor = options->vendor;
    return call_submit(call);
}

spx_status spx_spmv(spx_object **y, spx_object *a, spx_object *x, const spx_product *options,
                    spx_future *done)
{
    BEGIN(SPMV, y, a, x);
    return submit_product(&call, options);
}

spx_status spx_spmm(spx_object **c, spx_object *a, spx_object *b, const spx_product *options,
                    spx_future *done)
{
    BEGIN(SPMM, c, a, b);
    return submit_product(&call, options);
}

spx_status spx_spgemm(spx_object **c, spx_object *a, spx_object *b, const spx_product *options,
                      spx_future *done)
{
    BEGIN(SPGEMM, c, a, b);
    return submit_product(&call, options);
}

spx_status spx_sddmm(spx_object **out, spx_object *s, spx_object *u, spx_object *v,
                     const spx_product *options, spx_future *done)
{
    BEGIN(SDDMM, out, s, u, v);
    return submit_product(&call, options);
}

spx_status spx_add(spx_object **out, spx_object *a, spx_object *b, spx_future *done)
{
    BEGIN(ADD, out, a, b);
    return call_submit(&call);
}

spx_status spx_sub(spx_object **out, spx_object *a, spx_object *b, spx_future *done)
{
    BEGIN(SUB, out, a, b);
    return call_submit(&call);
}

spx_status spx_mul(spx_object **out, spx_object *a, spx_object *b, spx_future *done)
{
    BEGIN(MUL, out, a, b);
    return call_submit(&call);
}

spx_status spx_div(spx_object **out, spx_object *a, spx_object *b, spx_future *done)
{
    BEGIN(DIV, out, a, b);
    return call_submit(&call);
}

spx_status spx_map(spx_object **out, spx_object *a, spx_function function, double p, double q,
                   spx_future *done)
{
    BEGIN(MAP, out, a);
    call.request.function = function;
    call.request.p = p;
    call.request.q = q;
    return call_submit(&call);
}

spx_status spx_scale(spx_object **out, spx_object *a, const spx_scalar *alpha, spx_object *rows,
                     spx_object *cols, spx_future *done)
{
    BEGIN(SCALE, out, a, rows, cols);
    call_set_factor(&call, SLOT_ALPHA, alpha);
    return call_submit(&call);
}

spx_status spx_cast(spx_object **out, spx_object *a, spx_dtype dtype, spx_future *done)
{
    BEGIN(CAST, out, a);
    call.request.meta.dtype = dtype;
    return call_submit(&call);
}

spx_status spx_copy(spx_object **out, spx_object *a, spx_future *done)
{
    BEGIN(COPY, out, a);
    return call_submit(&call);
}

spx_status spx_reduce(spx_object **out, spx_object *a, spx_reduction reduction, spx_axis axis,
                      spx_future *done)
{
    BEGIN(REDUCE, out, a);
    call.request.reduction = reduction;
    call.request.axis = axis;
    return call_submit(&call);
}

spx_status spx_transpose(spx_object **out, spx_object *a, bool conjugate, spx_future *done)
{
    BEGIN(TRANSPOSE, out, a);
    call.request.conjugate = conjugate;
    return call_submit(&call);
}

spx_status spx_to_dense(spx_object **out, spx_object *a, spx_order order, spx_future *done)
{
    BEGIN(TO_DENSE, out, a);
    call.request.meta.order = order;
    return call_submit(&call);
}

spx_status spx_to_sparse(spx_object **out, spx_object *a, double threshold, spx_future *done)
{
    BEGIN(TO_SPARSE, out, a);
    call.request.threshold = threshold;
    return call_submit(&call);
}

spx_status spx_prune(spx_object **out, spx_object *a, double threshold, spx_future *done)
{
    BEGIN(PRUNE, out, a);
    call.request.threshold = threshold;
    return call_submit(&call);
}

spx_status spx_topk(spx_object **out, spx_object **indices, spx_object *a, int64_t k, spx_future *done)
{
    BEGIN(TOPK, out, NULL, a);
    call.out[1] = indices;
    call.request.k = k;
    return call_submit(&call);
}

spx_status spx_tril(spx_object **out, spx_object *a, int64_t k, spx_future *done)
{
    BEGIN(TRIL, out, a);
    call.request.k = k;
    return call_submit(&call);
}

spx_status spx_triu(spx_object **out, spx_object *a, int64_t k, spx_future *done)
{
    BEGIN(TRIU, out, a);
    call.request.k = k;
    return call_submit(&call);
}

spx_status spx_split_lu(spx_object **l, spx_object **u, spx_object *a, spx_future *done)
{
    BEGIN(SPLIT_LU, l, NULL, a);
    call.out[1] = u;
    return call_submit(&call);
}

spx_status spx_diagonal(spx_object **out, spx_object *a, int64_t k, spx_future *done)
{
    BEGIN(DIAGONAL, out, a);
    call.request.k = k;
    return call_submit(&call);
}

spx_status spx_diagonal_positions(spx_object **out, spx_object *a, spx_format format, spx_future *done)
{
    BEGIN(DIAGONAL_POSITIONS, out, a);
    call.request.format = format;
    return call_submit(&call);
}

spx_status spx_select(spx_object **out, spx_object *a, spx_object *rows, spx_object *cols, spx_future *done)
{
    BEGIN(SELECT, out, a, rows, cols);
    return call_submit(&call);
}

spx_status spx_pick(spx_object **out, spx_object *a, spx_object *rows, spx_object *cols, spx_future *done)
{
    BEGIN(PICK, out, a, rows, cols);
    return call_submit(&call);
}

/* By halves, so that each entry is moved log(count) times. */
static spx_status stack(spx_object **out, spx_object *const *parts, size_t count, spx_axis axis,
                        spx_future *done)
{
    const size_t half = count / 2;
    spx_object *first = NULL, *second = NULL;
    spx_status status = half > 1 ? stack(&first, parts, half, axis, NULL) : SPX_OK;

    if (status == SPX_OK && count - half > 1)
        status = stack(&second, parts + half, count - half, axis, NULL);
    if (status == SPX_OK) {
        BEGIN(STACK, out, first ? first : parts[0], second ? second : parts[half]);
        call.request.axis = axis;
        call.is_part = true;
        status = call_submit(&call);
    }
    spx_object_release(first);
    spx_object_release(second);
    return status;
}

spx_status spx_stack(spx_object **out, spx_object *const *parts, size_t count, spx_axis axis,
                     spx_future *done)
{
    if (!parts || count == 0 || !parts[0])
        return spx_fail(SPX_ERR_INVALID, "stack: there are no parts");
    SPX_TRY(client_check_room(parts[0]->client, 0));
    return count == 1 ? spx_copy(out, parts[0], done) : stack(out, parts, count, axis, done);
}

spx_status spx_set_values(spx_object **out, spx_object *a, spx_object *values, bool csr_order,
                          spx_future *done)
{
    BEGIN(SET_VALUES, out, a, values);
    call.request.csr_order = csr_order;
    return call_submit(&call);
}

spx_status spx_fill(spx_client *client, spx_object **out, const spx_meta *meta, const spx_scalar *value,
                    spx_future *done)
{
    BEGIN(FILL, out, NULL);
    if (!meta)
        return fail_null("meta");
    call.client = client;
    call.request.meta = *meta;
    call_set_factor(&call, SLOT_ALPHA, value ? value : SPX_NUMBER(0));
    return call_submit(&call);
}

spx_status spx_reshape(spx_object **out, spx_object *x, const spx_meta *meta, spx_future *done)
{
    BEGIN(RESHAPE, out, x);
    if (!meta)
        return fail_null("meta");
    call.request.meta = *meta;
    call.request.meta.dtype = SPX_F64; /* the default, which is not sent */
    return call_submit(&call);
}

spx_status spx_axpby(spx_object **y, const spx_scalar *alpha, spx_object *x, const spx_scalar *beta,
                     spx_future *done)
{
    BEGIN(AXPBY, y, x);
    call_set_factor(&call, SLOT_ALPHA, alpha);
    call_set_factor(&call, SLOT_BETA, beta);
    return call_submit(&call);
}

spx_status spx_dot(spx_object **out, spx_object *x, spx_object *y, spx_future *done)
{
    BEGIN(DOT, out, x, y);
    return call_submit(&call);
}

spx_status spx_norm(spx_object **out, spx_object *x, spx_future *done)
{
    return spx_reduce(out, x, SPX_NORM2, SPX_OVERALL, done);
}

spx_status spx_gather(spx_object **out, spx_object *x, spx_object *indices, spx_future *done)
{
    BEGIN(GATHER, out, x, indices);
    return call_submit(&call);
}

spx_status spx_scatter(spx_object *y, spx_object *x, spx_object *indices, spx_future *done)
{
    BEGIN(SCATTER, y ? &y : NULL, x, indices);
    return call_submit(&call);
}

static spx_status submit_ranges(struct call *call, const spx_object *whole, const spx_range *ranges)
{
    struct request *request = &call->request;

    if (!ranges)
        return request_blame(request, fail_null("ranges"));
    request->meta.ndim = whole ? whole->meta.ndim : 0;
    for (int axis = 0; axis < request->meta.ndim; axis++) {
        request->start[axis] = ranges[axis].start;
        request->meta.shape[axis] = ranges[axis].count;
        request->step[axis] = ranges[axis].step;
    }
    return call_submit(call);
}

spx_status spx_slice(spx_object **out, spx_object *a, const spx_range *ranges, spx_future *done)
{
    BEGIN(SLICE, out, a);
    return submit_ranges(&call, a, ranges);
}

spx_status spx_paste(spx_object *y, spx_object *x, const spx_range *ranges, spx_future *done)
{
    BEGIN(PASTE, y ? &y : NULL, x);
    return x ? submit_ranges(&call, y, ranges) : request_blame(&call.request, fail_null("x"));
}

spx_status spx_paste_value(spx_object *y, const spx_scalar *value, const spx_range *ranges, spx_future *done)
{
    BEGIN(PASTE, y ? &y : NULL, NULL);
    call_set_factor(&call, SLOT_ALPHA, value ? value : SPX_NUMBER(0));
    return submit_ranges(&call, y, ranges);
}
