/* The peer's stream and its pool of device memory. */
#include "tests/bench/peer/run.h"
#include "tests/bench/timing.h"

#define KEPT_POOL_BYTES ((size_t)6 << 30)
#define COPY_BYTES ((size_t)1 << 30)

cusparseHandle_t peer_handle;
cudaStream_t peer_stream;
static cudaMemPool_t pool;

spx_status cuda_status(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return SPX_OK;
    cudaGetLastError(); /* or cuSPARSE would report it again */
    return spx_fail(SPX_ERR_INTERNAL, "%.*s: %s", (int)strcspn(call, "("), call, cudaGetErrorString(error));
}

spx_status cusparse_status(cusparseStatus_t status, const char *call)
{
    if (status == CUSPARSE_STATUS_SUCCESS)
        return SPX_OK;
    cudaGetLastError();
    return spx_fail(SPX_ERR_INTERNAL, "%.*s: %s", (int)strcspn(call, "("), call,
                    cusparseGetErrorString(status));
}

spx_status peer_start(void)
{
    uint64_t keep_all = UINT64_MAX;

    CUDA_TRY(cudaStreamCreateWithFlags(&peer_stream, cudaStreamNonBlocking));
    CUDA_TRY(cudaDeviceGetDefaultMemPool(&pool, 0));
    CUDA_TRY(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    CUSPARSE_TRY(cusparseCreate(&peer_handle));
    CUSPARSE_TRY(cusparseSetStream(peer_handle, peer_stream));
    return SPX_OK;
}

spx_status arena_allocate(struct arena *arena, size_t bytes, void *out)
{
    if (arena->count == MAX_BLOCKS)
        return spx_fail(SPX_ERR_LIMIT, "an arena holds at most %d blocks", MAX_BLOCKS);
    CUDA_TRY(cudaMallocAsync(&arena->blocks[arena->count], SPX_MAX_OF(bytes, 16), peer_stream));
    memcpy(out, &arena->blocks[arena->count++], sizeof(void *));
    return SPX_OK;
}

spx_status arena_upload(struct arena *arena, const void *host, size_t bytes, void *out)
{
    SPX_TRY(arena_allocate(arena, bytes, out));
    SPX_TRY(device_copy(arena->blocks[arena->count - 1], host, bytes));
    return device_wait();
}

/* A random array crosses the bus for one period, and is then doubled on the device. */
spx_status arena_upload_dense(struct arena *arena, const struct operand *operand, void *out)
{
    const spx_meta meta = dense_meta(&operand->dense);
    const size_t bytes = meta_bytes(&meta), period = RANDOM_PERIOD * spx_dtype_size(meta.dtype);
    size_t done = operand->is_random ? SPX_MIN_OF(bytes, period) : bytes;

    SPX_TRY(arena_allocate(arena, bytes, out));

    char *block = arena->blocks[arena->count - 1];

    SPX_TRY(device_copy(block, operand->dense.data, done));
    for (; done < bytes; done *= 2)
        SPX_TRY(device_copy(block + done, block, SPX_MIN_OF(done, bytes - done)));
    return device_wait();
}

void arena_fini(struct arena *arena)
{
    while (arena->count > 0)
        cuda_status(cudaFreeAsync(arena->blocks[--arena->count], peer_stream), "cudaFreeAsync");
}

spx_status device_copy(void *to, const void *from, size_t bytes)
{
    return cuda_status(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, peer_stream), "cudaMemcpyAsync");
}

spx_status device_download(void *host, const void *from, size_t bytes)
{
    SPX_TRY(device_copy(host, from, bytes));
    return device_wait();
}

/* A huge number in every value type. A NaN would survive an algorithm that multiplies it by a beta of zero.
 */
spx_status device_poison(void *values, size_t bytes)
{
    return cuda_status(cudaMemsetAsync(values, 0x7b, bytes, peer_stream), "cudaMemsetAsync");
}

spx_status device_wait(void)
{
    return cuda_status(cudaStreamSynchronize(peer_stream), "cudaStreamSynchronize");
}

/* Leaves the device's memory to the daemon. */
void device_trim(void)
{
    device_wait();
    cuda_status(cudaMemPoolTrimTo(pool, KEPT_POOL_BYTES), "cudaMemPoolTrimTo");
}

bool peer_is_crowded(void)
{
    size_t free_bytes, total_bytes;

    return cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess &&
           free_bytes + KEPT_POOL_BYTES < total_bytes / 10 * 9;
}

static spx_status submit_copy(void *context)
{
    return device_copy((char *)context + COPY_BYTES, context, COPY_BYTES);
}

static spx_status wait_for_copy(void *context)
{
    (void)context;
    return device_wait();
}

spx_status peer_bandwidth(double *bytes_per_s)
{
    struct arena arena = {0};
    struct timed timed = {.submit = submit_copy, .wait = wait_for_copy};
    struct timing timing;

    SPX_TRY(arena_allocate(&arena, 2 * COPY_BYTES, &timed.context));

    const spx_status status = time_calls(&timed, 0.05, INFINITY, &timing);

    arena_fini(&arena);
    if (status == SPX_OK)
        *bytes_per_s = 2.0 * COPY_BYTES / timing.pipelined_s;
    return status;
}
