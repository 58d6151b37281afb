/* Which of the CUDA backend's own kernels serves a request. */
#include "kernels/cuda/table.cuh"

extern "C" {
#include "kernels/spgemm.h"
}

const kernel *cuda_kernel(const request *request, spx_kind, bool is_batch)
{
    switch (request->op) {
    case OP_SPMV:
        return is_batch ? &cuda_spmm_kernel : request->vendor ? &cuda_vendor_spmv_kernel : &cuda_spmv_kernel;
    case OP_SPMM:
        return &cuda_spmm_kernel;
    case OP_SDDMM:
        return &cuda_sddmm_kernel;
    case OP_SPGEMM:
        return request->ids[SPGEMM_STRUCTURE] ? &cuda_known_spgemm_kernel : nullptr;
    case OP_DOT:
    case OP_REDUCE:
        return &cuda_fold_kernel;
    default:
        return nullptr;
    }
}
