/* Which of the CUDA backend's own kernels serves a request. */
#include "kernels/cuda/table.cuh"

const kernel *cuda_kernel(const request *request, spx_kind, bool is_batch)
{
    switch (request->op) {
    case OP_SPMV:
        return is_batch ? nullptr : request->vendor ? &cuda_vendor_spmv_kernel : &cuda_spmv_kernel;
    default:
        return nullptr;
    }
}
