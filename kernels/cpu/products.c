/* spmm, batched spmv and sddmm on the CPU. */
#include "kernels/products.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/typed.h"

static spx_status prepare_product(struct context *context, struct task *task)
{
    const struct repack_policy policy = {.least_products = 1 << 10};
    struct product *product;

    SPX_TRY(context_host_scratch(context, sizeof *product, &product));
    task->plan = product;
    return task->request->op == OP_SDDMM ? product_describe_sddmm(context, task, policy, product)
                                         : product_describe_spmm(context, task, policy, product);
}

static spx_status launch_products(struct context *context, struct task *const *tasks, size_t count)
{
    static task_fn *const spmm[] = TYPED_TABLE(cpu_spmm), *const sddmm[] = TYPED_TABLE(cpu_sddmm);

    for (size_t t = 0; t < count; t++) {
        const struct task *task = tasks[t];

        SPX_TRY(product_stage(context, task->dtype, task->plan));
        (task->request->op == OP_SDDMM ? sddmm : spmm)[task->dtype](task);
    }
    return SPX_OK;
}

const struct kernel cpu_product_kernel = {.prepare = prepare_product, .launch = launch_products};
