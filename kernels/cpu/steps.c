/* The plain steps as OpenMP loops. */
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/typed.h"
#include "kernels/cpu/weight.h"
#include "kernels/step.h"

spx_status cpu_run_step(struct context *context, int step, spx_dtype dtype, const void *arguments,
                        const int64_t *items, size_t count)
{
    static step_fn *const typed[] = TYPED_TABLE(cpu_typed_steps);

    (void)context;
    switch (step) {
        PLAIN_STEPS(STEP_CASE)
    default:
        typed[dtype](step, arguments, items, count);
    }
    return SPX_OK;
}
