/* One device of a backend, with its allocator. */
#pragma once

#include "kernels/allocator.h"
#include "kernels/backend.h"

struct device {
    const struct backend *backend;
    int index;   /* among the daemon's devices */
    int ordinal; /* among the backend's */
    char name[128];
    size_t memory_bytes; /* free when it was opened */
    int64_t patience_ns; /* a kernel that can be stopped is, after so long; 0: never */
    void *state;         /* the backend's */
    struct allocator allocator;
    size_t plan_bytes;                               /* atomic */
    uint64_t plans_finished;                         /* atomic; rises whenever a plan stops being built */
    uint64_t plan_hits, plan_builds, plan_evictions; /* atomic */

    /* Any thread calls this when there is news for the actor: a fence, a plan, memory to collect. */
    void (*wake)(void *argument);
    void *wake_argument;
};

/* `name` is "cpu", "cuda", or "auto" for CUDA wherever a GPU is present. */
spx_status backend_load(const char *name, const struct backend **out);

/* Takes a device whose backend, index, ordinal and wake are set. */
spx_status device_open(struct device *device, struct memory_policy policy);
void device_close(struct device *device);

static inline void device_wake(struct device *device)
{
    device->wake(device->wake_argument);
}
