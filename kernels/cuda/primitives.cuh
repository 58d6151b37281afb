/* The CUDA backend's primitives. */
#pragma once

#include "kernels/cuda/stream.cuh"

extern "C" {
#include "kernels/primitives.h"
}

extern const primitives cuda_primitives;

spx_status cuda_scan(context *context, int64_t *items, int64_t count);
spx_status cuda_sort(context *context, const sort *sort);
spx_status cuda_top_positions(context *context, const top_positions *top);
spx_status cuda_top_entries(context *context, const top_entries *entries);
spx_status cuda_transpose(context *context, const transposing *given);
spx_status cuda_spread(context *context, const matrix *in, void *out);
spx_status cuda_sift(context *context, const sifting *source, matrix **out);
spx_status cuda_merge(context *context, op operation, const matrix *a, const matrix *b, matrix **out);
spx_status cuda_spgemm(context *context, const spgemm *operands, matrix **out);

/* Runs each of CUB's kernels once, since loading one later would stall every stream. */
spx_status cuda_load_cub(cudaStream_t queue);
