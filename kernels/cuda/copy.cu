/* Copies. Small ones share one kernel, which reaches pinned regions sooner than the copy engines start. */
#include "kernels/cuda/cuda.cuh"
#include "kernels/cuda/launch.cuh"

#include <cstring>

namespace
{

constexpr int THREADS = 256;
constexpr size_t SMALL_BYTES = 512 << 10;

template <class Word>
__device__ void copy_words(const copy &job, size_t first, size_t stride)
{
    const size_t words = job.size / sizeof(Word);

    for (size_t i = first; i < words; i += stride)
        static_cast<Word *>(job.to)[i] = job.from ? static_cast<const Word *>(job.from)[i] : Word{};
    for (size_t i = words * sizeof(Word) + first; i < job.size; i += stride)
        static_cast<char *>(job.to)[i] = job.from ? static_cast<const char *>(job.from)[i] : 0;
}

__global__ void copy_kernel(const __grid_constant__ Group<copy, 32> group)
{
    const auto [job, block, blocks] = group.share();
    const size_t first = size_t{block} * THREADS + threadIdx.x, stride = size_t{blocks} * THREADS;

    let_next_launch_start();
    await_earlier_launch();
    if ((reinterpret_cast<uintptr_t>(job.to) | reinterpret_cast<uintptr_t>(job.from)) % sizeof(uint4) == 0)
        copy_words<uint4>(job, first, stride);
    else
        copy_words<char>(job, first, stride);
    group.signal.raise();
}

} // namespace

spx_status cuda_copy(context *context, const copy *copies, size_t count)
{
    GroupLauncher<copy_kernel> small(context, THREADS, true);

    for (const copy *job = copies; job < copies + count; job++) {
        if (job->size <= SMALL_BYTES)
            SPX_TRY(small.add(*job, static_cast<int64_t>(ceil_div(job->size, THREADS * sizeof(uint4)))));
        else if (job->from)
            CUDA_TRY(cudaMemcpyAsync(job->to, job->from, job->size, cudaMemcpyDefault, queue_of(context)));
        else
            CUDA_TRY(cudaMemsetAsync(job->to, 0, job->size, queue_of(context)));
    }
    return small.flush();
}

/* The GPU that holds an address, or -1 for host memory. */
static int holder_of(const void *address)
{
    cudaPointerAttributes attributes{};
    const bool known = cudaPointerGetAttributes(&attributes, address) == cudaSuccess;

    return known && attributes.type == cudaMemoryTypeDevice ? attributes.device : -1;
}

/* The driver's own staging of pageable memory holds a lock while it waits for the stream, so wait first. */
spx_status cuda_copy_host(context *context, void *to, const void *from, size_t size)
{
    char *bounce = context->stream->pinned->bounce;
    const bool bounces =
        size > 0 && size <= BOUNCE_BYTES && holder_of(from) == context->device->ordinal && holder_of(to) < 0;

    if (bounces)
        SPX_TRY(context_copy(context, bounce, from, size));
    SPX_TRY(context_wait(context));
    if (bounces)
        memcpy(to, bounce, size);
    else if (size > 0)
        CUDA_TRY(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, queue_of(context)));
    return context_wait(context);
}
