/* The CUDA backend's solves and factorisations. */
#pragma once

#include "kernels/cuda/value.cuh"

extern "C" {
#include "kernels/solve/krylov.h"
#include "kernels/solve/solving.h"
}

extern const solving cuda_solving;

spx_status cuda_plan_substitution(context *context, substitution *job);
spx_status cuda_substitute(context *context, const substitution *job);
spx_status cuda_substitute_spread(context *context, const substitution *job);
spx_status cuda_substitute_wide(context *context, const substitution *job);
spx_status cuda_eliminate(context *context, const elimination *job);
spx_status cuda_divide_whole(context *context, pattern *a, krylov *k); /* leaves `k` if it does not fit */
spx_status cuda_run_phase(context *context, const krylov *k, int stage, int phase);
spx_status cuda_run_whole(context *context, const krylov *k, int iterations);

/* with_type, for the types that solve. */
template <class Body>
spx_status with_full_type(spx_dtype dtype, Body body)
{
    return with_type(dtype, [&](auto tag) {
        if constexpr (sizeof(typename decltype(tag)::type) > 2)
            return body(tag);
        else
            return spx_fail(SPX_ERR_INTERNAL, "%s has no solves", spx_dtype_name(dtype));
    });
}
