/* The typed steps as OpenMP loops. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/cpu/weight.h"
#include "kernels/step.h"

#include "kernels/steps/list_typed.h"

void TYPED(cpu_typed_steps)(int step, const void *arguments, const int64_t *items, size_t count)
{
    switch (step) {
        TYPED_STEPS(STEP_CASE)
    default:
        break;
    }
}
