/* y = alpha A x + beta y: choosing a layout for the matrix, and handing tasks to that layout's kernel. */
#include "kernels/cuda/spmv_slices.cuh"
#include "kernels/cuda/spmv_sweeps.cuh"
#include "kernels/cuda/table.cuh"

namespace
{

/* A smaller matrix stays in cache, and wants its vectors in parallel. */
constexpr size_t FUSED_BYTES = 4 << 20;

spx_status build_plan(context *context, plan *plan, void *owner, void *payload)
{
    const auto &a = *static_cast<const matrix *>(owner);
    auto &out = *static_cast<SpmvPlan *>(payload);

    SPX_TRY(sweeps_plan(context, a, &out.sweeps));
    if (!out.sweeps)
        SPX_TRY(slices_plan(context, a.pattern, &out.slices));
    SPX_TRY(out.sweeps ? plan_depend(plan, out.sweeps) : plan_depend(plan, out.slices));
    SPX_TRY(store_values(context, plan, a, &out.values));
    return (out.sweeps ? sweeps_pack : slices_pack)(context, plan, *a.pattern, out);
}

spx_status prepare(context *context, task *task)
{
    static const plan_type type = {sizeof(SpmvPlan), build_plan};
    const SpmvPlan *plan;

    SPX_TRY(matrix_plan(context, task->operands[1].matrix, MATRIX_SPMV, &type, &plan));
    task->plan = plan;
    task->variant = (plan->sweeps ? 2 : 0) + (plan->values.dictionary ? 1 : 0);
    task->fusion_key = task->cost_bytes >= FUSED_BYTES ? plan : nullptr;
    return (plan->sweeps ? sweeps_prepare : slices_prepare)(context, task);
}

spx_status launch_tasks(context *context, task *const *given, size_t count)
{
    task *tasks[MAX_GROUP];

    std::copy_n(given, count, tasks);
    return (plan_of(tasks[0]).sweeps ? sweeps_launch : slices_launch)(context, tasks, count);
}

} // namespace

const kernel cuda_spmv_kernel = {.prepare = prepare, .launch = launch_tasks};
