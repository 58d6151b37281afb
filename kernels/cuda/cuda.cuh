/* The parts of the CUDA backend. */
#pragma once

#include "kernels/cuda/stream.cuh"

spx_status cuda_stream_create(device *device, stream_kind kind, stream **out);
void cuda_stream_destroy(stream *stream);
spx_status cuda_fence(stream *stream, uint64_t *out);
const uint64_t *cuda_fence_counter(const stream *stream);
spx_status cuda_check(stream *stream);

spx_status cuda_copy(context *context, const copy *copies, size_t count);
spx_status cuda_copy_host(context *context, void *to, const void *from, size_t size);
spx_status cuda_run_step(context *context, int step, spx_dtype dtype, const void *arguments,
                         const int64_t *items, size_t count);
