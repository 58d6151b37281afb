/* A kernel's memory and waits. */
#include "kernels/context.h"

#include "protocol/polling.h"

#include <stdlib.h>
#include <string.h>

#define POLL_NS (2 * NS_PER_MS)

spx_status holds_add(struct holds *holds, void (*drop)(void *), void *item)
{
    if (holds->count == holds->capacity) {
        const size_t capacity = 2 * holds->capacity + 4;
        struct hold *items = realloc(holds->items, capacity * sizeof *items);

        if (!items) {
            drop(item);
            return fail_host_memory();
        }
        holds->items = items;
        holds->capacity = capacity;
    }
    holds->items[holds->count++] = (struct hold){drop, item};
    return SPX_OK;
}

static void drop_buffer(void *buffer)
{
    buffer_unref(buffer);
}

spx_status holds_add_buffer(struct holds *holds, struct buffer *buffer)
{
    return holds_add(holds, drop_buffer, buffer);
}

void holds_drop_to(struct holds *holds, size_t count)
{
    while (holds->count > count) {
        const struct hold hold = holds->items[--holds->count];

        hold.drop(hold.item);
    }
}

void holds_fini(struct holds *holds)
{
    holds_drop_to(holds, 0);
    free(holds->items);
    *holds = (struct holds){0};
}

spx_status context_buffer(struct context *context, size_t size, struct buffer **out)
{
    SPX_TRY(allocator_take(&context->device->allocator, context->account, size, context->may_wait, out));
    return holds_add_buffer(context->holds, *out);
}

spx_status context_scratch(struct context *context, int64_t count, size_t element_size, void *out)
{
    struct buffer *buffer;
    size_t size;

    if (__builtin_mul_overflow(count, element_size, &size))
        size = SIZE_MAX;
    SPX_TRY(context_buffer(context, size, &buffer));
    memcpy(out, &buffer->data, sizeof buffer->data);
    return SPX_OK;
}

spx_status context_host_scratch(struct context *context, size_t size, void *out)
{
    void *memory = calloc(SPX_MAX_OF(size, 1), 1);

    if (!memory)
        return fail_host_memory();
    memcpy(out, &memory, sizeof memory);
    return holds_add(context->holds, free, memory);
}

size_t context_mark(const struct context *context)
{
    return context->holds->count;
}

spx_status context_drop_to(struct context *context, size_t mark)
{
    SPX_TRY(context_wait(context));
    holds_drop_to(context->holds, mark);
    return SPX_OK;
}

spx_status context_check(const struct context *context)
{
    const struct interrupt *interrupt = context->interrupt;

    if (interrupt && __atomic_load_n(&interrupt->cancelled, __ATOMIC_RELAXED))
        return spx_fail(SPX_ERR_CANCELLED, "it was cancelled");
    if (interrupt && interrupt->deadline_ns && clock_ns() > interrupt->deadline_ns)
        return spx_fail(SPX_ERR_DEADLINE, "its deadline passed");
    return SPX_OK;
}

/* Polls at first, since most waits are short, then naps for a small part of the time waited. */
spx_status context_wait(struct context *context)
{
    const int64_t start_ns = clock_ns(), patience_ns = context->alarm ? context->device->patience_ns : 0;
    bool is_overdue = false;
    uint64_t fence;

    SPX_TRY(context->backend->fence(context->stream, &fence));
    while (!context_has_reached(context, fence)) {
        const int64_t waited_ns = clock_ns() - start_ns;

        if (waited_ns < POLL_NS && poll_pays()) {
            poll_pause(waited_ns);
            continue;
        }
        SPX_TRY(context->backend->check(context->stream));
        is_overdue = patience_ns > 0 && waited_ns > patience_ns;
        if (is_overdue || (context->alarm && context_check(context) != SPX_OK))
            *context->alarm = true;
        nanosleep(&(struct timespec){.tv_nsec = SPX_MIN_OF(waited_ns / 32, NS_PER_MS)}, NULL);
    }
    if (is_overdue)
        return spx_fail(SPX_ERR_LIMIT,
                        "a kernel was stopped after %g s, which is half of the daemon's stall-timeout",
                        (double)patience_ns / NS_PER_S);
    return SPX_OK;
}

spx_status context_copy(struct context *context, void *to, const void *from, size_t size)
{
    return context->backend->copy(context, &(struct copy){to, from, size}, 1);
}

spx_status context_zero(struct context *context, void *to, size_t size)
{
    return context_copy(context, to, NULL, size);
}

spx_status context_copy_host(struct context *context, void *to, const void *from, size_t size)
{
    return context->backend->copy_host(context, to, from, size);
}
