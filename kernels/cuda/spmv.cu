/* y = alpha A x + beta y: choosing a layout for the matrix, and handing tasks to that layout's kernel. */
#include "kernels/cuda/spmv_slices.cuh"
#include "kernels/cuda/spmv_stencil.cuh"
#include "kernels/cuda/spmv_sweeps.cuh"
#include "kernels/cuda/table.cuh"

#include <utility>

namespace
{

/* A smaller matrix stays in cache, and wants its vectors in parallel. */
constexpr size_t FUSED_BYTES = 4 << 20;

spx_status build_plan(context *context, plan *plan, void *owner, void *payload)
{
    const auto &a = *static_cast<const matrix *>(owner);
    auto &out = *static_cast<SpmvPlan *>(payload);

    SPX_TRY(store_values(context, plan, a, &out.values));
    if (out.values.dictionary)
        SPX_TRY(stencil_plan(context, plan, a, out));
    if (out.stencil.masks)
        return SPX_OK;
    SPX_TRY(sweeps_plan(context, a, &out.sweeps));
    if (!out.sweeps)
        SPX_TRY(slices_plan(context, a.pattern, &out.slices));
    SPX_TRY(out.sweeps ? plan_depend(plan, out.sweeps) : plan_depend(plan, out.slices));
    return (out.sweeps ? sweeps_pack : slices_pack)(context, plan, *a.pattern, out);
}

/* Only a second product repays packing new values. Leaves `out` alone where the first one's bits would
 * differ. */
spx_status plan_first_product(context *context, const matrix &a, const SpmvPlan **out)
{
    const SweepLayout *sweeps;
    const SliceLayout *slices;
    SpmvPlan *plan;

    if (plan_is_ready(&a.plans[MATRIX_SPMV]) || !plan_is_ready(&a.pattern->plans[PATTERN_SLICES]))
        return SPX_OK;
    SPX_TRY(sweeps_plan(context, a, &sweeps));
    SPX_TRY(slices_plan(context, a.pattern, &slices));
    if (sweeps || (may_be_coded(a) && slices->may_differ_from_stencil))
        return SPX_OK;
    SPX_TRY(context_host_scratch(context, sizeof *plan, &plan));
    plan->slices = slices;
    plan->values = {a.values, nullptr, spx_dtype_size(a.dtype)};
    *out = plan;
    return SPX_OK;
}

int variant_of(const SpmvPlan &plan)
{
    if (plan.slices && !plan.packed)
        return 6;
    return (plan.slices ? 0 : plan.sweeps ? 2 : 4) + (plan.values.dictionary ? 1 : 0);
}

spx_status prepare(context *context, task *task)
{
    static const plan_type type = {sizeof(SpmvPlan), build_plan};
    matrix &a = *task->operands[1].matrix;
    const SpmvPlan *plan = nullptr;

    if (!context->may_wait && !std::exchange(a.was_multiplied, true))
        SPX_TRY(plan_first_product(context, a, &plan));
    if (!plan) {
        SPX_TRY(matrix_plan(context, &a, MATRIX_SPMV, &type, &plan));
        task->fusion_key = task->cost_bytes >= FUSED_BYTES ? plan : nullptr;
    }
    task->plan = plan;
    task->variant = variant_of(*plan);
    return plan->slices   ? slices_prepare(context, task)
           : plan->sweeps ? sweeps_prepare(context, task)
                          : SPX_OK;
}

spx_status launch_tasks(context *context, task *const *given, size_t count)
{
    task *tasks[MAX_GROUP];

    std::copy_n(given, count, tasks);

    const SpmvPlan &plan = plan_of(tasks[0]);
    return (plan.slices   ? slices_launch
            : plan.sweeps ? sweeps_launch
                          : stencil_launch)(context, tasks, count);
}

spx_status launch_chain(context *context, task *const *tasks, size_t count)
{
    const bool has_more_launches = context->has_more_launches;

    if (std::all_of(tasks, tasks + count, slices_suit_chain))
        return slices_launch_chain(context, tasks, count);
    for (size_t t = 0; t < count; t++) {
        context->has_more_launches = has_more_launches || t + 1 < count;
        SPX_TRY(launch_tasks(context, tasks + t, 1));
    }
    return SPX_OK;
}

} // namespace

const kernel cuda_spmv_kernel = {.prepare = prepare, .launch = launch_tasks, .launch_chain = launch_chain};
