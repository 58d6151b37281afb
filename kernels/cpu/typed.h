/* Reaching, from plain C, what is compiled once for each value type. */
#pragma once

#include "kernels/task.h"

#define DECLARE_TYPED(type, name)                                                                            \
    type name##_f32, name##_f64, name##_c64, name##_c128, name##_f16, name##_bf16

/* An initialiser for an array indexed by spx_dtype. */
#define TYPED_TABLE(name)                                                                                    \
    {                                                                                                        \
        name##_f32, name##_f64, name##_c64, name##_c128, name##_f16, name##_bf16                             \
    }

typedef void step_fn(int step, const void *arguments, const int64_t *items, size_t count);
typedef void task_fn(const struct task *task);
typedef spx_status merge_fn(struct context *context, enum op op, const struct matrix *a,
                            const struct matrix *b, struct matrix **out);

DECLARE_TYPED(step_fn, cpu_typed_steps);
DECLARE_TYPED(merge_fn, cpu_merge);
DECLARE_TYPED(task_fn, cpu_fold);
DECLARE_TYPED(task_fn, cpu_sddmm);
DECLARE_TYPED(task_fn, cpu_spmm);
DECLARE_TYPED(task_fn, cpu_spmv);
