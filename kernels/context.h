/* What a kernel works with: a stream, memory, and cancellation.
 *
 * Whatever a kernel gets through its context is held until the job's fence and then dropped, on every
 * path. So kernels are straight lines of SPX_TRY, and never clean up. */
#pragma once

#include "kernels/device.h"
#include "protocol/error.h"

/* References to drop together. All zeros is an empty list. */
struct holds {
    struct hold {
        void (*drop)(void *);
        void *item;
    } * items;
    size_t count, capacity;
};

/* Takes over one reference, which is dropped at once on failure. */
spx_status holds_add(struct holds *holds, void (*drop)(void *), void *item);
spx_status holds_add_buffer(struct holds *holds, struct buffer *buffer);
void holds_drop_to(struct holds *holds, size_t count);
void holds_fini(struct holds *holds);

/* Why a job should stop early. */
struct interrupt {
    bool cancelled;      /* atomic */
    int64_t deadline_ns; /* 0: none */
};

struct context {
    const struct backend *backend;
    struct device *device;
    struct stream *stream;
    struct account *account;
    struct holds *holds;
    const struct interrupt *interrupt; /* may be NULL */
    volatile bool *alarm; /* may be NULL; a wait sets it when the job should stop, for kernels that look */

    /* True on a lane. On the actor, whatever would wait returns SPX_ERR_AGAIN, and the job starts afresh on
     * a lane. A lane that meets a plan which another is building does the same, and the job waits its turn:
     * so ask for plans before writing to an output. */
    bool may_wait;

    /* Known of the tasks being launched: none since the last fence writes to one, and the next is not due. */
    bool writes_no_region, has_more_launches;
    bool is_in_streak; /* the device has lately had a steady flow of tasks like these, and nothing else */
};

spx_status context_buffer(struct context *context, size_t size, struct buffer **out);

/* Room for `count` elements; `out` is the address of a pointer of any type. */
spx_status context_scratch(struct context *context, int64_t count, size_t element_size, void *out);
#define SCRATCH(context, pointer, count) context_scratch(context, count, sizeof *(pointer), &(pointer))

/* Host memory, zeroed. */
spx_status context_host_scratch(struct context *context, size_t size, void *out);

/* Waits for the stream, then drops what was got since the mark. Bounds the peak of a long job. */
size_t context_mark(const struct context *context);
spx_status context_drop_to(struct context *context, size_t mark);

/* SPX_ERR_CANCELLED or SPX_ERR_DEADLINE when the job should stop. Every step checks this. */
spx_status context_check(const struct context *context);

static inline bool context_has_reached(const struct context *context, uint64_t fence)
{
    return __atomic_load_n(context->backend->fence_counter(context->stream), __ATOMIC_ACQUIRE) >= fence;
}

/* Waits for all that is queued on the stream. */
spx_status context_wait(struct context *context);

spx_status context_copy(struct context *context, void *to, const void *from, size_t size);
spx_status context_zero(struct context *context, void *to, size_t size);

/* Between the device and ordinary host memory, either way. Waits. */
spx_status context_copy_host(struct context *context, void *to, const void *from, size_t size);

#define fail_host_memory() spx_fail(SPX_ERR_NO_MEMORY, "the daemon is out of host memory")
