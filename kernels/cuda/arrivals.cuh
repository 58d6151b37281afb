/* Finishing a split sum within its own launch. Each party writes its partial result and arrives at a counter;
 * the last one adds them all up, in a fixed order. Nobody waits. */
#pragma once

#include <cuda/atomic>

#include "kernels/cuda/warp.cuh"

/* For one thread, after a barrier with those that wrote; another barrier lets them read. It leaves the
 * counter at zero. Only the last party acquires, because that empties the multiprocessor's L1 cache. */
__device__ inline bool arrives_last(unsigned *counter, unsigned parties)
{
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> arrived(*counter);

    if (arrived.fetch_add(1, cuda::memory_order_release) != parties - 1)
        return false;
    __threadfence();
    arrived.store(0, cuda::memory_order_relaxed);
    return true;
}

/* The same for a whole warp. */
__device__ inline bool warp_arrives_last(unsigned *counter, unsigned parties)
{
    __syncwarp();

    const bool is_last = __any_sync(ALL_LANES, lane_index() == 0 && arrives_last(counter, parties));
    __syncwarp();
    return is_last;
}

/* For `prepare`. The stream's counters are zero already, which spares a short task a launch. */
inline spx_status reserve_counters(context *context, task *task, int64_t count)
{
    if (count <= TASK_COUNTERS)
        return SPX_OK;
    SPX_TRY(SCRATCH(context, task->counters, count));
    return task_copy(context, task, {task->counters, nullptr, count * sizeof(unsigned)});
}

/* For `launch`: the counters of tasks[t]. */
inline unsigned *counters_of(const context *context, task *const *tasks, size_t t)
{
    return tasks[t]->counters ? tasks[t]->counters : context->stream->counters + t * TASK_COUNTERS;
}
