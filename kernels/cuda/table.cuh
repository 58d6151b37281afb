/* The CUDA backend's own kernels. */
#pragma once

#include "kernels/cuda/stream.cuh"

const kernel *cuda_kernel(const request *request, spx_kind kind, bool is_batch);
