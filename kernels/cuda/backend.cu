/* The CUDA backend: devices and their memory. A module, loaded only where there is a GPU. */
#include "kernels/cuda/cuda.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/primitives.cuh"
#include "kernels/cuda/solving.cuh"
#include "kernels/cuda/table.cuh"

#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>
#include <sys/prctl.h>
#include <vector>

static std::vector<const void *> &kernels_to_preload()
{
    static std::vector<const void *> kernels;

    return kernels;
}

bool preload_later(const void *kernel)
{
    kernels_to_preload().push_back(kernel);
    return true;
}

/* Loads each kernel, and lets it have all the shared memory that there is. */
static spx_status preload_kernels(cuda_device &state)
{
    for (const void *kernel : kernels_to_preload()) {
        cudaFuncAttributes attributes{};

        CUDA_TRY(cudaFuncGetAttributes(&attributes, kernel));
        state.overlaps_launches = attributes.ptxVersion >= 90;
        CUDA_TRY(
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 state.shared_memory_bytes - static_cast<int>(attributes.sharedSizeBytes)));
    }
    return SPX_OK;
}

static spx_status count_devices(int *out)
{
    const cudaError_t error = cudaGetDeviceCount(out);

    if (error == cudaErrorNoDevice)
        *out = 0;
    else if (error != cudaSuccess)
        return spx_fail(SPX_ERR_UNSUPPORTED, "%s", cudaGetErrorString(error));
    return SPX_OK;
}

static cuda_device &state_of(device *device)
{
    return *static_cast<cuda_device *>(device->state);
}

static spx_status attach(device *device)
{
    CUDA_TRY(cudaSetDevice(device->ordinal));
    return SPX_OK;
}

/* Unlike cudaFree, a pool never waits for the whole device. It keeps what it has until it is trimmed. */
static spx_status create_pool(int ordinal, cuda_device &state)
{
    cudaMemPoolProps properties{};
    uint64_t threshold = UINT64_MAX;

    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, ordinal};
    CUDA_TRY(cudaMemPoolCreate(&state.pool, &properties));
    CUDA_TRY(cudaMemPoolSetAttribute(state.pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    CUDA_TRY(cudaStreamCreateWithFlags(&state.pool_stream, cudaStreamNonBlocking));
    return SPX_OK;
}

/* A context comes with a thread of the driver's, which wakes ten times a second when it has nothing to do. It
 * inherits this slack, so Linux may put off its timeouts. Events from the GPU still wake it at once.
 * But racecheck relies on such timeouts, and would take a second for each kernel. */
static spx_status create_context(device *device)
{
    constexpr unsigned long SLACK_NS = 900'000'000, DEFAULT_SLACK = 0;

    prctl(PR_SET_TIMERSLACK, getenv("NV_SANITIZER_INJECTION_PORT_BASE") ? DEFAULT_SLACK : SLACK_NS);
    const spx_status status = attach(device);
    prctl(PR_SET_TIMERSLACK, DEFAULT_SLACK);
    return status;
}

static spx_status open_device(device *device)
{
    cudaDeviceProp properties{};
    size_t total_bytes;

    SPX_TRY(create_context(device));
    CUDA_TRY(cudaGetDeviceProperties(&properties, device->ordinal));
    snprintf(device->name, sizeof device->name, "%.127s", properties.name);
    device->state = calloc(1, sizeof(cuda_device));
    if (!device->state)
        return fail_host_memory();
    state_of(device).multiprocessors = properties.multiProcessorCount;
    state_of(device).shared_memory_bytes = static_cast<int>(properties.sharedMemPerBlockOptin);
    SPX_TRY(create_pool(device->ordinal, state_of(device)));
    SPX_TRY(preload_kernels(state_of(device)));
    SPX_TRY(cuda_load_cub(state_of(device).pool_stream));
    CUDA_TRY(cudaMemGetInfo(&device->memory_bytes, &total_bytes));
    return SPX_OK;
}

static void close_device(device *device)
{
    cudaStreamDestroy(state_of(device).pool_stream);
    cudaMemPoolDestroy(state_of(device).pool);
    free(device->state);
}

static spx_status allocate(device *device, size_t size, void **out)
{
    const cudaError_t error =
        cudaMallocFromPoolAsync(out, size, state_of(device).pool, state_of(device).pool_stream);

    if (error == cudaErrorMemoryAllocation && cudaGetLastError() != cudaSuccess)
        return spx_fail(SPX_ERR_NO_MEMORY, "%zu bytes of device memory are needed, and the GPU is full",
                        size);
    CUDA_TRY(error);
    CUDA_TRY(cudaStreamSynchronize(state_of(device).pool_stream));
    return SPX_OK;
}

/* These three fail only on a lost device, which the next fence reports. */
static void release(device *device, void *memory, size_t)
{
    cudaFreeAsync(memory, state_of(device).pool_stream);
}

static void trim(device *device)
{
    cudaStreamSynchronize(state_of(device).pool_stream);
    cudaMemPoolTrimTo(state_of(device).pool, 0);
}

static void unpin(device *, void *host)
{
    cudaHostUnregister(host);
}

static spx_status pin(device *device, void *host, size_t size, void **device_address)
{
    CUDA_TRY(cudaHostRegister(host, size, cudaHostRegisterMapped));

    const cudaError_t error = cudaHostGetDevicePointer(device_address, host, 0);
    if (error != cudaSuccess)
        unpin(device, host);
    CUDA_TRY(error);
    return SPX_OK;
}

static void submit(stream *, void (*queue_work)(void *), void *argument, size_t)
{
    queue_work(argument);
}

const backend *spx_cuda_backend(void)
{
    static const backend cuda = {
        .name = "cuda",
        .count_devices = count_devices,
        .open = open_device,
        .close = close_device,
        .attach = attach,
        .allocate = allocate,
        .release = release,
        .trim = trim,
        .pin = pin,
        .unpin = unpin,
        .stream_create = cuda_stream_create,
        .stream_destroy = cuda_stream_destroy,
        .submit = submit,
        .fence = cuda_fence,
        .fence_counter = cuda_fence_counter,
        .check = cuda_check,
        .announces_fences = false,
        .copy = cuda_copy,
        .copy_host = cuda_copy_host,
        .run_step = cuda_run_step,
        .primitives = &cuda_primitives,
        .solving = &cuda_solving,
        .kernel = cuda_kernel,
        .range_begin = [](const char *name) { nvtxRangePushA(name); },
        .range_end = [] { nvtxRangePop(); },
    };

    return &cuda;
}
