/* What a backend gives: memory, streams, a few primitives, and the kernels that are its own.
 * Calls that take a context queue their work on its stream, unless they say that they wait. */
#pragma once

#include "protocol/request.h"

struct context;
struct device;
struct kernel;
struct primitives;
struct solving;
struct stream; /* each backend defines its own */

/* Between device memory and pinned regions, at their device addresses. A NULL source gives zeros. */
struct copy {
    void *to;
    const void *from;
    size_t size;
};

enum stream_kind {
    STREAM_URGENT,  /* the actor's, for short jobs */
    STREAM_REGULAR, /* the actor's, for long ones */
    STREAM_LANE,
};

struct backend {
    const char *name;

    spx_status (*count_devices)(int *out);
    spx_status (*open)(struct device *device); /* sets its name, memory_bytes and state */
    void (*close)(struct device *device);
    spx_status (*attach)(struct device *device); /* each thread calls this before anything below */

    /* These may block, so only lanes call them. Memory is aligned to 256 bytes. */
    spx_status (*allocate)(struct device *device, size_t size, void **out);
    void (*release)(struct device *device, void *memory, size_t size);
    void (*trim)(struct device *device); /* gives released memory back to the system */
    spx_status (*pin)(struct device *device, void *host, size_t size, void **device_address);
    void (*unpin)(struct device *device, void *host);

    spx_status (*stream_create)(struct device *device, enum stream_kind kind, struct stream **out);
    void (*stream_destroy)(struct stream *stream); /* waits for its work */
    /* Has `queue_work` called where work may be queued on the stream, without waiting for that work
     * unless `cost_bytes` shows it to be as brief as a launch. */
    void (*submit)(struct stream *stream, void (*queue_work)(void *), void *argument, size_t cost_bytes);
    /* Fences are rising numbers. The stream stores each in its counter on reaching it, unless it fails. */
    spx_status (*fence)(struct stream *stream, uint64_t *out);
    const uint64_t *(*fence_counter)(const struct stream *stream);
    spx_status (*check)(struct stream *stream); /* whether it has failed; takes a microsecond or so */
    bool announces_fences;                      /* through device->wake, so that nobody needs to poll */

    spx_status (*copy)(struct context *context, const struct copy *copies, size_t count);
    /* To or from ordinary host memory. Waits for the stream, and for the copy. */
    spx_status (*copy_host)(struct context *context, void *to, const void *from, size_t size);
    /* See step.h. `arguments` is an array of the step's struct, one for each of `count` jobs. */
    spx_status (*run_step)(struct context *context, int step, spx_dtype dtype, const void *arguments,
                           const int64_t *items, size_t count);
    const struct primitives *primitives;
    const struct solving *solving;

    /* The backend's own kernel for a request whose first input is of `kind`, or NULL to use a shared one. */
    const struct kernel *(*kernel)(const struct request *request, spx_kind kind, bool is_batch);

    /* Bracket a span of the calling thread's work, for profilers. */
    void (*range_begin)(const char *name);
    void (*range_end)(void);
};

extern const struct backend cpu_backend;

/* The CUDA module's one symbol. */
SPX_API const struct backend *spx_cuda_backend(void);
