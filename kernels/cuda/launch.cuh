/* Launching kernels: alone, or on a list of jobs that travels in the kernel's parameters. */
#pragma once

#include "kernels/cuda/stream.cuh"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;

template <class A, class B>
__host__ __device__ constexpr A ceil_div(A a, B b)
{
    return (a + b - 1) / b;
}

/* Every kernel that is launched below is loaded when a device opens, since loading stalls all streams. */
bool preload_later(const void *kernel);

template <auto Kernel>
inline const bool is_preloaded = preload_later(reinterpret_cast<const void *>(Kernel));

struct Grid {
    int64_t blocks; /* none is fine */
    int threads;
    size_t shared_bytes = 0; /* up to cuda_device::shared_memory_bytes, less the kernel's static part */
    bool starts_early =
        false; /* the kernel calls await_earlier_launch, so it need not wait for the one before */
};

/* Together, these hide the gap between two launches on a stream. Before the wait, a kernel may read only
 * plans, and after it nothing through __restrict__ or __ldg, since the compiler moves those loads up. */
__device__ inline void let_next_launch_start()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void await_earlier_launch()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <auto Kernel, class... Arguments>
spx_status launch(context *context, Grid grid, const Arguments &...arguments)
{
    if (grid.blocks == 0 || !is_preloaded<Kernel>)
        return SPX_OK;

    cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{static_cast<unsigned>(grid.blocks),
                                    static_cast<unsigned>(grid.threads),
                                    grid.shared_bytes,
                                    queue_of(context),
                                    &early,
                                    grid.starts_early && device_of(context).overlaps_launches};
    CUDA_TRY(cudaLaunchKernelEx(&config, Kernel, arguments...));
    return SPX_OK;
}

/* Lets a short launch be its own fence, which is seen sooner than one queued behind it. */
struct Signal {
    unsigned *blocks_done;
    uint64_t *reached;
    uint64_t fence;

    /* Every thread of the grid calls this last. */
    __device__ void raise() const
    {
        if (!reached)
            return;
        __syncthreads();
        if (threadIdx.x != 0)
            return;
        __threadfence();
        if (atomicInc(blocks_done, gridDim.x - 1) != gridDim.x - 1)
            return;
        __threadfence_system();
        *static_cast<volatile uint64_t *>(reached) = fence;
    }
};

/* Up to CAPACITY jobs, each with a run of blocks. A kernel takes it as `const __grid_constant__`. */
template <class Job, int CAPACITY>
struct Group {
    Signal signal;
    int count;
    unsigned ends[CAPACITY];
    Job jobs[CAPACITY];

    struct Share {
        const Job &job;
        unsigned block, blocks; /* this block's place among the job's */
    };

    __device__ Share share() const
    {
        int j = 0;

        while (CAPACITY > 1 && blockIdx.x >= ends[j])
            j++;

        const unsigned first = j ? ends[j - 1] : 0;
        return {jobs[j], blockIdx.x - first, ends[j] - first};
    }
};

/* Gathers jobs for a kernel whose one parameter is a Group, and launches whenever that is full. */
template <auto Kernel>
class GroupLauncher;

template <class Job, int CAPACITY, void (*Kernel)(Group<Job, CAPACITY>)>
class GroupLauncher<Kernel>
{
  public:
    GroupLauncher(context *owner, int block_threads, bool starts_early = false)
        : context_(owner), threads_(block_threads), starts_early_(starts_early)
    {
        group_.count = 0;
    }

    spx_status add(const Job &job, int64_t job_blocks)
    {
        if (job_blocks == 0)
            return SPX_OK;
        if (group_.count == CAPACITY || blocks() + job_blocks > INT32_MAX)
            SPX_TRY(flush(false));
        group_.jobs[group_.count] = job;
        group_.ends[group_.count] = static_cast<unsigned>(blocks() + job_blocks);
        group_.count++;
        return SPX_OK;
    }

    /* `is_last`: a fence will probably follow. */
    spx_status flush(bool is_last = true)
    {
        constexpr int64_t MOST_SIGNALLING_BLOCKS = 2048;
        stream *stream = context_->stream;
        const bool signals = is_last && blocks() > 0 && blocks() <= MOST_SIGNALLING_BLOCKS;

        group_.signal =
            signals ? Signal{stream->blocks_done, &stream->pinned->reached, ++stream->issued} : Signal{};
        SPX_TRY(launch<Kernel>(context_, {blocks(), threads_, 0, starts_early_}, group_));
        stream->is_fenced |= signals;
        group_.count = 0;
        return SPX_OK;
    }

  private:
    int64_t blocks() const
    {
        return group_.count ? group_.ends[group_.count - 1] : 0;
    }

    context *context_;
    int threads_;
    bool starts_early_;
    Group<Job, CAPACITY> group_;
};
