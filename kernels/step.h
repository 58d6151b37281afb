/* Steps: data-parallel loops whose body is written once, for every backend.
 *
 * A step `name` is a `struct name_step` of arguments, a body `STEP void name(const struct name_step *s,
 * int64_t i)`, and a line in steps/list.h. The backend calls the body for each i under `items`, in any
 * order and at once. A body is both C and CUDA C++.
 *
 * A typed step's body is compiled once for each value type, and so lies in a *_typed.h of its own. It has:
 *   value, wide, real      the stored type, the one to compute in, and the real counterpart of `wide`
 *   IS_COMPLEX
 *   widen(value), narrow(wide), make_wide(re, im), real_part(wide), imag_part(wide)
 *   conjugate(wide), magnitude(wide), multiply(a, b), multiply_add(a, b, c)
 *   round_once(re, im)     a value from doubles, correctly rounded
 * and what steps/operators_typed.h and steps/scalar_typed.h add.
 *
 * A packed step is a typed one that streams arrays. Its body, `name(s, int64_t first, int n)`, takes n items
 * at once; see steps/pack.h. */
#pragma once

#include "kernels/context.h"
#include "kernels/steps/list.h"

#define STEP_ID(name, group) STEP_##name,
enum step { PLAIN_STEPS(STEP_ID) TYPED_STEPS(STEP_ID) PACKED_STEPS(STEP_ID) };
#undef STEP_ID

static inline spx_status run_step(struct context *context, enum step step, spx_dtype dtype,
                                  const void *arguments, int64_t items)
{
    SPX_TRY(context_check(context));
    return context->backend->run_step(context, step, dtype, arguments, &items, 1);
}

/* RUN_STEP(context, name, items, .member = ..., ...) */
#define RUN_TYPED_STEP(context, name, dtype, items, ...)                                                     \
    run_step(context, STEP_##name, dtype, &(struct name##_step){__VA_ARGS__}, items)
#define RUN_STEP(context, name, items, ...) RUN_TYPED_STEP(context, name, SPX_F64, items, __VA_ARGS__)
