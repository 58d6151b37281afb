/* The checks that every request passes before its op's own `infer`. */
#include "protocol/error.h"
#include "protocol/ops.h"

void request_init(struct request *request, enum op op)
{
    *request = (struct request){
        .alpha.re = 1, .meta.dtype = SPX_F64, .fusion = true, .step = {1, 1, 1}, .device = -1};
    request->op = op;
}

const char *request_slot_name(const struct request *request, int slot)
{
    return slot < MAX_OPERANDS  ? op_table[request->op].operands[slot].name
           : slot == SLOT_ALPHA ? "alpha"
                                : "beta";
}

spx_status request_blame(const struct request *request, spx_status status)
{
    return spx_fail(status, "%s: %s", op_table[request->op].name, spx_error_message());
}

static spx_status check_input(const char *name, unsigned roles, const spx_meta *meta)
{
    if (!(roles & 1U << meta->kind))
        return spx_fail(SPX_ERR_TYPE, "%s must be %s, but is a %s; convert it with %s", name,
                        roles & ROLE_SPARSE ? "sparse" : "dense", meta_text(meta).text,
                        roles & ROLE_SPARSE ? "to_sparse" : "to_dense");
    if (roles & ROLE_INDEX && (!dtype_is_index(meta->dtype) || meta->ndim != 1))
        return spx_fail(SPX_ERR_TYPE, "%s must be a vector of i32 or i64, but is a %s", name,
                        meta_text(meta).text);
    return SPX_OK;
}

/* Fills in[] with what is read, and *typed with the first slot that has the op's type, or -1. */
static spx_status check_inputs(const struct request *request, const spx_meta *const *bound,
                               const spx_meta **in, int *typed)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const unsigned roles = request_roles(request, slot);
        const uint32_t id = request_id(request, slot);

        if (!id && (!roles || roles & ROLE_OPTIONAL))
            continue;
        if (!roles)
            return spx_fail(SPX_ERR_INVALID, "there are only %d operands", slot);

        const char *name = request_slot_name(request, slot);
        if (!id)
            return spx_fail(SPX_ERR_INVALID, "%s is missing", name);
        if (!(roles & ROLE_READ))
            continue;
        if (!bound[slot])
            return spx_fail(SPX_ERR_NOT_FOUND, "%s is read, but its id %u names nothing", name, id);
        SPX_TRY(check_input(name, roles, bound[slot]));
        in[slot] = bound[slot];
        if (roles & (ROLE_INDEX | ROLE_REGION))
            continue;
        if (*typed < 0)
            *typed = slot;
        if (in[slot]->dtype != in[*typed]->dtype)
            return spx_fail(SPX_ERR_TYPE, "%s is %s but %s is %s; cast one of them", name,
                            spx_dtype_name(in[slot]->dtype), request_slot_name(request, *typed),
                            spx_dtype_name(in[*typed]->dtype));
    }
    return SPX_OK;
}

static spx_status check_factor(const char *name, const struct factor *factor, const spx_meta *resident,
                               spx_dtype dtype)
{
    if (resident && (meta_elements(resident) != 1 || resident->dtype != dtype))
        return spx_fail(SPX_ERR_SHAPE, "%s must be one %s value, but is a %s", name, spx_dtype_name(dtype),
                        meta_text(resident).text);
    if (factor->im != 0 && !dtype_is_complex(dtype))
        return spx_fail(SPX_ERR_TYPE, "%s is complex but the operands are %s; cast them", name,
                        spx_dtype_name(dtype));
    return SPX_OK;
}

/* A dense array is written where it is, so it must fit; anything else is replaced. */
static spx_status check_output(const char *name, const spx_meta *bound, spx_meta *result)
{
    if (!bound || bound->kind != SPX_DENSE)
        return meta_check(result);
    if (meta_equal(bound, result))
        return SPX_OK;
    return spx_fail(bound->dtype == result->dtype ? SPX_ERR_SHAPE : SPX_ERR_TYPE,
                    "%s is a %s but the result is a %s", name, meta_text(bound).text, meta_text(result).text);
}

static spx_status check_outputs(const struct request *request, const spx_meta *const *bound, spx_meta *out)
{
    const struct operand_spec *operands = op_table[request->op].operands;

    for (int slot = 0; slot < MAX_OPERANDS && roles_are_output(operands[slot].roles); slot++) {
        if (slot > 0 && request->ids[slot] == request->ids[0])
            return spx_fail(SPX_ERR_INVALID, "%s and %s must differ", operands[0].name, operands[slot].name);
        if (request->ids[slot])
            SPX_TRY(check_output(operands[slot].name, bound[slot], &out[slot]));
    }
    return SPX_OK;
}

spx_status request_infer(const struct request *request, const spx_meta *const *bound, struct inference *out)
{
    const struct op_spec *spec = &op_table[request->op];
    const spx_meta *in[SLOT_COUNT] = {0};
    int typed = -1;

    SPX_TRY(check_inputs(request, bound, in, &typed));
    for (int slot = 0; slot < MAX_OPERANDS; slot++)
        out->out[slot].kind = SPX_NONE;
    out->dtype = typed >= 0 && typed < MAX_OPERANDS ? in[typed]->dtype : request->meta.dtype;
    if (spec->dtypes && ((unsigned)out->dtype >= SPX_DTYPES || !(spec->dtypes >> out->dtype & 1)))
        return spx_fail(SPX_ERR_TYPE, "it does not take %s; cast to %s first", spx_dtype_name(out->dtype),
                        out->dtype == SPX_F16 || out->dtype == SPX_BF16 ? "f32" : "another type");
    if (!spec->infer)
        return SPX_OK;
    SPX_TRY(check_factor("alpha", &request->alpha, in[SLOT_ALPHA], out->dtype));
    SPX_TRY(check_factor("beta", &request->beta, in[SLOT_BETA], out->dtype));
    SPX_TRY(spec->infer(request, in, out->out));
    return check_outputs(request, bound, out->out);
}
