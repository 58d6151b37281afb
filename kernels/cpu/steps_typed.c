/* The typed steps as OpenMP loops. Compiled once for each value type. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"
#include "kernels/cpu/weight.h"
#include "kernels/step.h"

/* glibc has vector forms of these, but declares them only under -ffast-math. */
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC_PREREQ(2, 35)
__attribute__((simd("notinbranch"))) float log1pf(float), expm1f(float), powf(float, float);
__attribute__((simd("notinbranch"))) double(log1p)(double), (expm1)(double), (pow)(double, double);
#endif

#include "kernels/steps/list_typed.h"

#define PACKED_LOOP(name, group)                                                                             \
    VECTORISED static void name##_pack(const struct name##_step *s, int64_t first, int n)                    \
    {                                                                                                        \
        name(s, first, n);                                                                                   \
    }                                                                                                        \
    static void name##_loop(const struct name##_step *s, int64_t n)                                          \
    {                                                                                                        \
        PRAGMA(omp parallel for schedule(guided, 8) if (n >= 4 * PARALLEL_ITEMS))                            \
        for (int64_t i = 0; i < n; i += PACK)                                                                \
            name##_pack(s, i, (int)SPX_MIN_OF(n - i, PACK));                                                 \
    }
PACKED_STEPS(PACKED_LOOP)

#define PACKED_CASE(name, group)                                                                             \
    case STEP_##name:                                                                                        \
        for (size_t job = 0; job < count; job++)                                                             \
            name##_loop((const struct name##_step *)arguments + job, items[job]);                            \
        break;

void TYPED(cpu_typed_steps)(int step, const void *arguments, const int64_t *items, size_t count)
{
    switch (step) {
        TYPED_STEPS(STEP_CASE)
        PACKED_STEPS(PACKED_CASE)
    default:
        break;
    }
}
