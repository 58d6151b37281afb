/* From a case to its call into libspx. */
#include "tests/ops/cases.h"

#include <stdlib.h>

static const spx_scalar *factor(const char *text, const struct operands *operands, spx_scalar *room)
{
    if (!text)
        return NULL;
    if (operands->resident_factors) {
        room->resident = *upload(operands->client, notation_read(text, operands->dtype, NULL), SPX_CSR);
        return room;
    }

    const double complex number = value_get(notation_read(text, SPX_C128, NULL), 0);
    *room = (spx_scalar){creal(number), cimag(number)};
    return room;
}

/* With ALL_PLACES, a negative step starts that far from the end. */
static const spx_range *ranges_in(const struct op_case *c, spx_object *whole, spx_range *room)
{
    const spx_meta *meta = spx_object_meta(whole);

    for (int axis = 0; axis < meta->ndim; axis++) {
        const spx_range range = room[axis] = c->ranges[axis];
        const int64_t left = SPX_MAX_OF(meta->shape[axis] - range.start, 0);

        if (range.count == ALL_PLACES)
            room[axis] = (spx_range){range.step < 0 ? left - 1 : range.start,
                                     left ? (left - 1) / llabs(range.step) + 1 : 0, range.step};
    }
    return room;
}

spx_status case_submit(const struct op_case *c, const struct operands *operands)
{
    spx_object **out = operands->out[0], **second = operands->out[1];
    spx_object *a = operands->in[0], *b = operands->in[1], *third = operands->in[2];
    spx_scalar room[2] = {0};
    spx_range ranges[SPX_MAX_NDIM];
    const spx_scalar *alpha = factor(c->alpha, operands, &room[0]),
                     *beta = factor(c->beta, operands, &room[1]);
    const spx_product product = {alpha,
                                 beta,
                                 c->trans_a,
                                 c->trans_b,
                                 .vendor = c->vendor && !is_racechecked,
                                 .values = c->op == OP_SPMV || c->op == OP_SPMM ? third : NULL,
                                 .structure = c->op == OP_SPGEMM ? third : NULL};
    const spx_meta like = notation_read(c->like ? c->like : "0", operands->dtype, operands->sample)->meta;

    /* clang-format off */
    switch (c->op) {
    case OP_SPMV:       return spx_spmv(out, a, b, &product, NULL);
    case OP_SPMM:       return spx_spmm(out, a, b, &product, NULL);
    case OP_SPGEMM:     return spx_spgemm(out, a, b, &product, NULL);
    case OP_SDDMM:      return spx_sddmm(out, a, b, third, &product, NULL);
    case OP_SPSV:       return spx_spsv(out, a, b, &(spx_triangle){c->upper, c->unit, c->trans_a}, NULL);
    case OP_ILU0:       return spx_ilu0(out, a, c->shift, NULL);
    case OP_IC0:        return spx_ic0(out, a, c->shift, NULL);
    case OP_PRECONDITION: return spx_precondition(out, a, c->precond, c->shift, NULL);
    case OP_SOLVE:      return spx_solve(out, a, b, &(spx_solver){c->method, c->precond, third, c->before}, NULL);
    case OP_ADD:        return spx_add(out, a, b, NULL);
    case OP_SUB:        return spx_sub(out, a, b, NULL);
    case OP_MUL:        return spx_mul(out, a, b, NULL);
    case OP_DIV:        return spx_div(out, a, b, NULL);
    case OP_MAP:        return spx_map(out, a, c->function, c->p, c->q, NULL);
    case OP_SCALE:      return spx_scale(out, a, alpha, b, third, NULL);
    case OP_CAST:       return spx_cast(out, a, like.dtype, NULL);
    case OP_COPY:       return spx_copy(out, a, NULL);
    case OP_REDUCE:     return spx_reduce(out, a, c->reduction, c->axis, NULL);
    case OP_TRANSPOSE:  return spx_transpose(out, a, c->conjugate, NULL);
    case OP_TO_DENSE:   return spx_to_dense(out, a, c->order, NULL);
    case OP_TO_SPARSE:  return spx_to_sparse(out, a, c->threshold, NULL);
    case OP_PRUNE:      return spx_prune(out, a, c->threshold, NULL);
    case OP_TOPK:       return spx_topk(out, spx_object_meta(a)->kind == SPX_DENSE ? second : NULL, a, c->k, NULL);
    case OP_TRIL:       return spx_tril(out, a, c->k, NULL);
    case OP_TRIU:       return spx_triu(out, a, c->k, NULL);
    case OP_SPLIT_LU:   return spx_split_lu(out, second, a, NULL);
    case OP_DIAGONAL:   return spx_diagonal(out, a, c->k, NULL);
    case OP_DIAGONAL_POSITIONS: return spx_diagonal_positions(out, a, c->format, NULL);
    case OP_SELECT:     return spx_select(out, a, b, third, NULL);
    case OP_PICK:       return spx_pick(out, a, b, third, NULL);
    case OP_STACK:      return spx_stack(out, operands->in, third ? 3 : 2, c->axis, NULL);
    case OP_FILL:       return spx_fill(operands->client, out, &like, alpha, NULL);
    case OP_RESHAPE:    return spx_reshape(out, a, &like, NULL);
    case OP_AXPBY:      return spx_axpby(out, alpha, a, beta, NULL);
    case OP_DOT:        return spx_dot(out, a, b, NULL);
    case OP_GATHER:     return spx_gather(out, a, b, NULL);
    case OP_SCATTER:    return spx_scatter(*out, a, b, NULL);
    case OP_SLICE:      return spx_slice(out, a, ranges_in(c, a, ranges), NULL);
    case OP_PASTE:      return c->alpha ? spx_paste_value(*out, alpha, ranges_in(c, *out, ranges), NULL)
                                        : spx_paste(*out, a, ranges_in(c, *out, ranges), NULL);
    case OP_ASSEMBLE:   return spx_assemble(out, c->format, like.shape[0], like.shape[1], c->base, a, b, third, NULL);
    case OP_VALUES:     return spx_values(out, a, c->format, NULL);
    case OP_SET_VALUES: return spx_set_values(out, a, b, c->csr_order, NULL);
    default:            return SPX_ERR_UNSUPPORTED;
    }
    /* clang-format on */
}
