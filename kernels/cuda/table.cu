/* Which of the CUDA backend's own kernels serves a request. */
#include "kernels/cuda/table.cuh"

const kernel *cuda_kernel(const request *request, spx_kind, bool)
{
    switch (request->op) {
    default:
        return nullptr;
    }
}
