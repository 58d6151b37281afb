/* The plan cache. A plan is whatever is worked out from a pattern, a matrix or a snapshot and worth
 * keeping. It hangs in a slot of its owner, is built once, on a lane, and is dropped when memory runs short
 * and no job holds it. For any thread. */
#pragma once

#include "kernels/context.h"

struct plan;

struct plan_type {
    size_t size; /* of the payload, which starts as zeros */

    /* What it gets through `context` lasts until it returns; what the plan keeps comes from the calls below.
     */
    spx_status (*build)(struct context *context, struct plan *plan, void *owner, void *payload);
};

/* Finds or builds the plan in `slot`, charging `account`. `out` is the address of a pointer to the payload.
 */
spx_status plan_get(struct context *context, struct plan **slot, const struct plan_type *type, void *owner,
                    struct account *account, void *out);

/* For builders: device memory that the plan keeps; and a reference that it takes over, worth so many bytes.
 * A plan must not hold its own owner. */
spx_status plan_allocate(struct context *context, struct plan *plan, int64_t count, size_t element_size,
                         void *out);
#define PLAN_ALLOCATE(context, plan, pointer, count)                                                         \
    plan_allocate(context, plan, count, sizeof *(pointer), &(pointer))
spx_status plan_keep(struct plan *plan, void (*drop)(void *), void *item, size_t size_bytes);

/* Keeps another plan, given by its payload, for as long as this one. */
spx_status plan_depend(struct plan *plan, const void *payload);

/* For an owner that is being destroyed. */
void plan_drop_all(struct plan **slots, size_t count);

bool plan_is_ready(struct plan *const *slot);

/* Drops the device's longest-idle plan, of `user` unless that is NULL. False if there is none. */
bool plan_evict(struct device *device, const struct account *user);
