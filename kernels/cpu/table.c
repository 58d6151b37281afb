/* The CPU backend's own kernels. */
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/typed.h"

static spx_status prepare_spmv(struct context *context, struct task *task)
{
    (void)context;
    task->fusion_key = task->operands[1].matrix; /* run back to back, while it is in cache */
    return SPX_OK;
}

static spx_status launch_spmv(struct context *context, struct task *const *tasks, size_t count)
{
    static task_fn *const typed[] = TYPED_TABLE(cpu_spmv);

    (void)context;
    for (size_t t = 0; t < count; t++)
        typed[tasks[t]->dtype](tasks[t]);
    return SPX_OK;
}

static const struct kernel spmv_kernel = {.prepare = prepare_spmv, .launch = launch_spmv};

const struct kernel *cpu_kernel(const struct request *request, spx_kind kind, bool is_batch)
{
    (void)kind;
    switch (request->op) {
    case OP_DOT:
    case OP_REDUCE:
        return &cpu_fold_kernel;
    case OP_SPMV:
        return is_batch ? &cpu_product_kernel : &spmv_kernel;
    case OP_SPMM:
    case OP_SDDMM:
        return &cpu_product_kernel;
    default:
        return NULL;
    }
}
