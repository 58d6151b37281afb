/* The CUDA backend's own kernels. */
#pragma once

#include "kernels/cuda/stream.cuh"

extern const kernel cuda_fold_kernel, cuda_spmm_kernel, cuda_sddmm_kernel, cuda_known_spgemm_kernel;
extern const kernel cuda_spmv_kernel, cuda_vendor_spmv_kernel;

const kernel *cuda_kernel(const request *request, spx_kind kind, bool is_batch);
