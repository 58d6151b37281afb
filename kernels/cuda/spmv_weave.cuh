/* Fused products on a matrix with scattered columns. Their vectors are first woven into one array, element by
 * element, so that an entry fetches one line for all of them. Four lanes read that line together, and
 * meanwhile keep each other's sums, which are still formed in the same order. */
#pragma once

#include "kernels/cuda/spmv.cuh"

constexpr int LEAST_WOVEN = 4; /* vectors; fewer are quicker one by one */

constexpr int fused_vectors(size_t value_bytes)
{
    return value_bytes == 16 ? 4 : 8;
}

template <class T>
constexpr int FUSED_VECTORS = fused_vectors(sizeof(T));

/* Any task may come to lead a pass. One for which there is no room does without. */
inline spx_status take_room_to_weave(context *context, task *task)
{
    const size_t size = spx_dtype_size(task->dtype),
                 bytes = task->operands[1].matrix->pattern->cols * fused_vectors(size) * size;

    return allocator_has_room(&context->device->allocator, context->account, bytes)
               ? context_scratch(context, 1, bytes, &task->room)
               : SPX_OK;
}

template <class T, int VECTORS>
class Weave
{
    using V = Value<T>;
    using wide = typename V::wide;
    static constexpr int TEAM_LANES = 4, EACH = VECTORS / TEAM_LANES, THREADS = 256;

  public:
    struct Job {
        T *woven;
        const T *vectors[VECTORS]; /* NULL past the last */
        int64_t length;
    };

    /* Every lane brings an entry, or the column -1. A lane's sums are for its own vectors and the team's
     * rows. */
    STEP void add(wide (&sums)[VECTORS], const T *woven, wide value, int column)
    {
        const T *from = settled_global(woven + threadIdx.x % TEAM_LANES * EACH);
        int columns[TEAM_LANES];
        Run<T, EACH> x[TEAM_LANES];

#pragma unroll
        for (int j = 0; j < TEAM_LANES; j++) {
            columns[j] = __shfl_sync(ALL_LANES, column, j, TEAM_LANES);
            x[j] = Run<T, EACH>::at(from + size_t{static_cast<unsigned>(max(columns[j], 0))} * VECTORS);
        }
#pragma unroll
        for (int j = 0; j < TEAM_LANES; j++) {
            const wide a = V::exchange(value, (threadIdx.x ^ j) % TEAM_LANES);

            for (int e = 0; e < EACH; e++)
                sums[j * EACH + e] =
                    V::choose(columns[j] >= 0, V::multiply_add(a, V::widen(x[j][e]), sums[j * EACH + e]),
                              sums[j * EACH + e]);
        }
    }

    /* Gives each lane the sums of its own row. */
    STEP void hand_back(wide (&sums)[VECTORS])
    {
#pragma unroll
        for (int mask = 1; mask < TEAM_LANES; mask *= 2)
#pragma unroll
            for (int v = 0; v < VECTORS; v++)
                if (!(v / EACH & mask)) {
                    const bool is_upper = threadIdx.x & mask;
                    const wide lower = sums[v], upper = sums[v + mask * EACH];
                    const wide got = V::exchange(V::choose(is_upper, lower, upper), mask);

                    sums[v] = V::choose(is_upper, got, lower);
                    sums[v + mask * EACH] = V::choose(is_upper, upper, got);
                }
    }

    STEP void weave(const Job &job)
    {
        const int64_t column = own_item() / TEAM_LANES;
        const int first = threadIdx.x % TEAM_LANES * EACH;
        T own[EACH];

        if (column >= job.length)
            return;
        for (int e = 0; e < EACH; e++)
            own[e] = job.vectors[first + e] ? job.vectors[first + e][column] : T{};
        *reinterpret_cast<Run<T, EACH> *>(job.woven + column * VECTORS + first) = Run<T, EACH>::of(own);
    }

    static spx_status launch_on(context *context, T *woven, task *const *tasks, int count);
};

template <class T, int VECTORS>
__global__ void weave_kernel(const __grid_constant__ typename Weave<T, VECTORS>::Job job)
{
    let_next_launch_start();
    await_earlier_launch();
    Weave<T, VECTORS>::weave(job);
}

template <class T, int VECTORS>
spx_status Weave<T, VECTORS>::launch_on(context *context, T *woven, task *const *tasks, int count)
{
    Job job{woven, {}, tasks[0]->operands[1].matrix->pattern->cols};
    Grid grid = grid_over(job.length * TEAM_LANES, THREADS);

    for (int t = 0; t < count; t++)
        job.vectors[t] = Vector<T>::of(tasks[t]).x;
    grid.starts_early = true;
    return launch<weave_kernel<T, VECTORS>>(context, grid, job);
}
