/* What the backends' primitives have in common. */
#include "kernels/primitives.h"

#include "kernels/step.h"

spx_status scratch_indices(struct context *context, int64_t count, int64_t limit, struct indices *out)
{
    out->is_64 = needs_64_bits(limit);
    return context_scratch(context, count, index_size(*out), &out->data);
}

spx_status plan_allocate_indices(struct context *context, struct plan *plan, int64_t count, int64_t limit,
                                 struct indices *out)
{
    out->is_64 = needs_64_bits(limit);
    return plan_allocate(context, plan, count, index_size(*out), &out->data);
}

spx_status counts_to_offsets(struct context *context, int64_t *offsets, int64_t count, int64_t *total)
{
    SPX_TRY(context_check(context));
    return context->backend->primitives->offsets(context, offsets, count, total);
}

spx_status sort_pairs(struct context *context, struct sort sort)
{
    SPX_TRY(context_check(context));
    sort.bits = SPX_MAX_OF(sort.bits, 1);
    return sort.count > 0 ? context->backend->primitives->sort(context, &sort) : SPX_OK;
}

spx_status gather_elements(struct context *context, void *out, const void *in, struct indices map,
                           int64_t count, size_t element_size)
{
    const struct gather_by_map_step step = {.out = out, .in = in, .map = map, .size = element_size};

    return context->backend->run_step(context, STEP_gather_by_map, SPX_F64, &step, &count, 1);
}

spx_status expand_offsets(struct context *context, int32_t *out, const int64_t *offsets, int64_t rows,
                          int64_t count)
{
    SPX_TRY(context_check(context));
    return count > 0 ? context->backend->primitives->expand(context, out, offsets, rows, count) : SPX_OK;
}

static spx_status build_rows(struct context *context, struct plan *plan, void *owner, void *payload)
{
    const struct pattern *pattern = owner;
    int32_t **rows = payload;

    SPX_TRY(PLAN_ALLOCATE(context, plan, *rows, pattern->nnz));
    return expand_offsets(context, *rows, pattern->offsets, pattern->rows, pattern->nnz);
}

spx_status pattern_rows(struct context *context, struct pattern *pattern, const int32_t **out)
{
    static const struct plan_type type = {sizeof(int32_t *), build_rows};
    int32_t **rows;

    SPX_TRY(pattern_plan(context, pattern, PATTERN_ROWS, &type, &rows));
    *out = *rows;
    return SPX_OK;
}

spx_status offsets_of_keys(struct context *context, int64_t *offsets, int64_t rows, struct sorted_keys sorted)
{
    SPX_TRY(context_zero(context, offsets, (size_t)(rows + 1) * sizeof *offsets));
    SPX_TRY(RUN_STEP(context, end_rows, sorted.count, .offsets = offsets, .sorted = sorted));
    return RUN_STEP(context, end_empty_rows, rows, .offsets = offsets, .sorted = sorted);
}
