/* The parts of the CPU backend. Its primitives and kernels do their work before they return. */
#pragma once

#include "kernels/task.h"

/* What the host has available now, or the room under a cgroup's limit if that is less. */
size_t available_memory_bytes(void);

spx_status cpu_stream_create(struct device *device, enum stream_kind kind, struct stream **out);
void cpu_stream_destroy(struct stream *stream);
void cpu_submit(struct stream *stream, void (*work)(void *), void *argument, size_t cost_bytes);
spx_status cpu_fence(struct stream *stream, uint64_t *out);
const uint64_t *cpu_fence_counter(const struct stream *stream);
spx_status cpu_check(struct stream *stream);

spx_status cpu_run_step(struct context *context, int step, spx_dtype dtype, const void *arguments,
                        const int64_t *items, size_t count);

extern const struct kernel cpu_fold_kernel, cpu_product_kernel;

const struct kernel *cpu_kernel(const struct request *request, spx_kind kind, bool is_batch);
