/* y = alpha A x + beta y, on the layout of spmv_layout.cuh, for a list of jobs in one launch. A job may have
 * several vectors, which share its pass over the matrix. Each sum is formed in the same order regardless. */
#include "kernels/cuda/spmv_layout.cuh"
#include "kernels/cuda/table.cuh"
#include "kernels/cuda/value.cuh"

#include <algorithm>
#include <cuda/std/bit>

namespace
{

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int FEW_JOBS = 6, MANY_JOBS = 23; /* the launch of a long list takes a microsecond more */
constexpr size_t FUSED_BYTES =
    4 << 20; /* a smaller matrix stays in cache, and wants its vectors in parallel */

/* On a multiprocessor, which bounds the registers. */
template <class T, int VECTORS>
constexpr int LEAST_BLOCKS = VECTORS > 1       ? 4
                             : sizeof(T) == 16 ? 4
                             : sizeof(T) == 8  ? 6
                                               : 8;

template <class T>
constexpr int FUSED_VECTORS = sizeof(T) == 16 ? 4 : 8;

template <class T>
using Word = std::conditional_t<
    sizeof(T) == 2, unsigned short,
    std::conditional_t<sizeof(T) == 4, unsigned, std::conditional_t<sizeof(T) == 8, double, double2>>>;

/* Past the caches where it can, so that x stays in them. */
template <class T>
__device__ T stream_in(const T *address)
{
    return cuda::std::bit_cast<T>(__ldcs(reinterpret_cast<const Word<T> *>(address)));
}

/* Keeps a pointer in registers. The compiler would otherwise work it out again for every load. */
template <class T>
__device__ const T *settled(const T *pointer)
{
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

template <class T>
struct Vector {
    using V = Value<T>;

    const T *x;
    T *y;
    typename V::wide *pieces; /* a sum for each block tile, if any row is split */
    scalar alpha, beta;

    __device__ void finish(int64_t row, typename V::wide sum) const
    {
        y[row] = V::blend(V::scalar_value(alpha), sum, V::scalar_value(beta), &y[row]);
    }
};

template <class T, int VECTORS>
struct Job {
    SliceLayout layout;
    const T *slice_values, *csr_values;
    const int32_t *csr_columns;
    int vector_count;
    Vector<T> vectors[VECTORS];
};

/* One lane's sums. */
template <class T, int VECTORS>
class Sums
{
    using V = Value<T>;
    using wide = typename V::wide;
    static constexpr int STEPS = 4;

    /* Where a lane has none, these are still safe to load through. That keeps the loops free of branches. */
    struct Entry {
        T value;
        int column;
    };

  public:
    __device__ explicit Sums(const Job<T, VECTORS> &job) : job_(job)
    {
    }

    __device__ void add_slice(unsigned index)
    {
        const SliceLayout &layout = job_.layout;
        const uint16_t *own_counts =
            reinterpret_cast<const uint16_t *>(layout.counts) + size_t{index} * WARP + lane_index();
        const Slice slice = stream_in(&layout.slices[index]);
        unsigned counts = layout.is_mostly_diagonal ? 0 : stream_in(own_counts);
        const unsigned row = (index << (5 - layout.lanes_log2)) + (lane_index() >> layout.lanes_log2);

        await_earlier_launch();
        if (slice.diagonals) {
            add_diagonals(slice, static_cast<int>(row));
        } else {
            counts = layout.is_mostly_diagonal ? stream_in(own_counts) : counts;
            add_near_and_far(slice, counts == LaneCounts::IN_TILES ? 0 : counts);
            reduce(1 << layout.lanes_log2);
        }
        if (lane_index() % (1U << layout.lanes_log2) == 0 && row < layout.rows &&
            counts != LaneCounts::IN_TILES)
            for_each_vector([&](const Vector<T> &vector, wide &sum) { vector.finish(row, sum); });
    }

    __device__ void add_warp_tile(unsigned index)
    {
        const Tile tile = stream_in(&job_.layout.tiles[index]);

        add_tile(tile, lane_index(), WARP);
        if (lane_index() == 0)
            for_each_vector([&](const Vector<T> &vector, wide &sum) { vector.finish(tile.row, sum); });
    }

    __device__ void add_block_tile(unsigned index)
    {
        __shared__ alignas(wide) char room[VECTORS * WARPS * sizeof(wide)];
        const Tile tile = stream_in(&job_.layout.tiles[index]);
        auto *of_warps = reinterpret_cast<wide(*)[WARPS]>(room);
        int v = 0;

        add_tile(tile, threadIdx.x, THREADS);
        if (lane_index() == 0)
            for_each_vector([&](const Vector<T> &, wide &sum) { of_warps[v++][warp_index()] = sum; });
        __syncthreads();
        if (threadIdx.x >= job_.vector_count)
            return;

        wide sum{};
        for (int warp = 0; warp < WARPS; warp++)
            sum += of_warps[threadIdx.x][warp];
        if (tile.is_piece)
            job_.vectors[threadIdx.x].pieces[index] = sum;
        else
            job_.vectors[threadIdx.x].finish(tile.row, sum);
    }

  private:
    template <class Visit>
    __device__ void for_each_vector(Visit visit)
    {
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            if (VECTORS == 1 || v < job_.vector_count)
                visit(job_.vectors[v], sums_[v]);
    }

    /* Adds the entries for which exists(k) holds, with all their loads in flight together. */
    template <class Fetch, class Exists>
    __device__ void add_some(int base, Fetch fetch, Exists exists)
    {
        Entry entries[STEPS];

#pragma unroll
        for (int k = 0; k < STEPS; k++)
            entries[k] = fetch(k);
        __syncwarp(); /* or the assembler puts some of those loads behind the first wait */
        for_each_vector([&](const Vector<T> &vector, wide &sum) {
            const T *from = settled(vector.x + base);
            T x[STEPS];

#pragma unroll
            for (int k = 0; k < STEPS; k++)
                x[k] = from[exists(k) ? entries[k].column : 0];
#pragma unroll
            for (int k = 0; k < STEPS; k++)
                sum = exists(k) ? V::multiply_add(V::widen(entries[k].value), V::widen(x[k]), sum) : sum;
        });
    }

    __device__ void add_diagonals(const Slice &slice, int row)
    {
        const int steps = slice.diagonals;
        const T *values = settled(job_.slice_values + slice.values_at + lane_index());
        const auto *diagonals = reinterpret_cast<const Diagonal *>(job_.layout.indices + slice.indices_at);
        const Diagonal own = stream_in(&diagonals[min(lane_index(), steps - 1)]);
        const unsigned own_lanes = lane_index() < steps ? own.lanes : 0, me = 1U << lane_index();

#pragma unroll 1
        for (int step = 0; step < steps; step += STEPS) {
            unsigned lanes[STEPS];

            add_some(
                0,
                [&](int k) {
                    const T value = stream_in(&values[min(step + k, steps - 1) * WARP]);

                    lanes[k] = __shfl_sync(ALL_LANES, own_lanes, step + k);
                    return Entry{value, row + __shfl_sync(ALL_LANES, own.offset, step + k)};
                },
                [&](int k) { return lanes[k] & me; });
        }
    }

    /* Gives the number of entries in the run. */
    template <class Index>
    __device__ unsigned add_packed(const T *values, const Index *indices, int base, int count)
    {
        unsigned next = 0;

#pragma unroll 1
        for (; __any_sync(ALL_LANES, count > 0); count -= STEPS)
            add_some(
                base,
                [&](int k) {
                    const unsigned place = claim_places(__ballot_sync(ALL_LANES, k < count), next);

                    return Entry{stream_in(&values[place]), stream_in(&indices[place])};
                },
                [&](int k) { return k < count; });
        return next;
    }

    __device__ void add_near_and_far(const Slice &slice, unsigned counts)
    {
        const T *values = settled(job_.slice_values + slice.values_at);
        const uint2 *indices = settled(job_.layout.indices + slice.indices_at);
        const unsigned near = add_packed(values, reinterpret_cast<const uint16_t *>(indices),
                                         slice.base * Slice::BASE_UNIT, counts & 0xff);

        add_packed(settled(values + near),
                   settled(reinterpret_cast<const int32_t *>(indices) + far_start(near)), 0, counts >> 8);
    }

    /* Leaves each warp's sum in its lanes. */
    __device__ void add_tile(const Tile &tile, int thread, int threads)
    {
        const T *values = settled(job_.csr_values + tile.begin);
        const int32_t *columns = settled(job_.csr_columns + tile.begin);

        await_earlier_launch();
#pragma unroll 1
        for (int first = thread; first - lane_index() < tile.count; first += STEPS * threads)
            add_some(
                0,
                [&](int k) {
                    const int p = min(first + k * threads, tile.count - 1);

                    return Entry{stream_in(&values[p]), stream_in(&columns[p])};
                },
                [&](int k) { return first + k * threads < tile.count; });
        reduce(WARP);
    }

    __device__ void reduce(int lanes)
    {
        for_each_vector([&](const Vector<T> &, wide &sum) { sum = V::warp_sum(sum, lanes); });
    }

    const Job<T, VECTORS> &job_;
    wide sums_[VECTORS] = {};
};

/* The longest pieces of work go first. */
template <class T, int VECTORS, int JOBS>
__global__ void __launch_bounds__(THREADS, LEAST_BLOCKS<T, VECTORS>)
    spmv_kernel(const __grid_constant__ Group<Job<T, VECTORS>, JOBS> group)
{
    const auto share = group.share();
    const SliceLayout &layout = share.job.layout;
    const unsigned warp = (share.block - layout.block_tiles) * WARPS + warp_index();
    Sums<T, VECTORS> sums(share.job);

    let_next_launch_start();
    if (share.block < layout.block_tiles)
        sums.add_block_tile(share.block);
    else if (warp < layout.warp_tiles)
        sums.add_warp_tile(layout.block_tiles + warp);
    else if (warp - layout.warp_tiles < layout.slice_count)
        sums.add_slice(warp - layout.warp_tiles);
    group.signal.raise();
}

template <class T>
struct JoinJob {
    Vector<T> vector;
    const SplitRow *rows;
    int row_count;
};

/* A warp adds up the pieces of a split row. */
template <class T>
__global__ void __launch_bounds__(THREADS) join_kernel(const __grid_constant__ Group<JoinJob<T>, 8> group)
{
    const auto [job, block, blocks] = group.share();
    const int64_t index = int64_t{block} * WARPS + warp_index();

    if (index < job.row_count) {
        const SplitRow row = job.rows[index];
        typename Value<T>::wide sum{};

#pragma unroll 4
        for (int t = lane_index(); t < row.tiles; t += WARP)
            sum += job.vector.pieces[row.first_tile + t];
        sum = Value<T>::warp_sum(sum);
        if (lane_index() == 0)
            job.vector.finish(row.row, sum);
    }
    group.signal.raise();
}

const SpmvMatrix &plan_of(const task *task)
{
    return *static_cast<const SpmvMatrix *>(task->plan);
}

template <class T>
Vector<T> vector_of(const task *task)
{
    return {static_cast<const T *>(task->operands[2].data), static_cast<T *>(task->operands[0].data),
            static_cast<typename Value<T>::wide *>(task->scratch), task_scalar(task, SLOT_ALPHA),
            task_scalar(task, SLOT_BETA)};
}

/* Adds one job for `count` tasks on one matrix. */
template <class T, int VECTORS, class Launcher>
spx_status add_job(Launcher &launcher, task *const *tasks, size_t count)
{
    const matrix &a = *tasks[0]->operands[1].matrix;
    const SliceLayout &layout = plan_of(tasks[0]).pattern->layout;
    Job<T, VECTORS> job{layout, static_cast<const T *>(plan_of(tasks[0]).values),
                        static_cast<const T *>(a.values), a.pattern->columns, static_cast<int>(count)};

    std::transform(tasks, tasks + count, job.vectors, vector_of<T>);
    return launcher.add(job, layout.block_tiles +
                                 ceil_div(int64_t{layout.warp_tiles} + layout.slice_count, WARPS));
}

template <class T, int JOBS>
spx_status launch_typed(context *context, task *const *given, size_t count)
{
    GroupLauncher<spmv_kernel<T, 1, JOBS>> singles(context, THREADS, true);
    GroupLauncher<spmv_kernel<T, FUSED_VECTORS<T>, 2>> fused(context, THREADS, true);
    GroupLauncher<join_kernel<T>> joins(context, THREADS);
    task *tasks[MAX_GROUP];

    std::copy_n(given, count, tasks);
    for (task **first = tasks, **end = tasks + count, **last; first < end; first = last) {
        const void *key = (*first)->fusion_key;

        last = key ? std::partition(first + 1, end, [&](const task *t) { return t->fusion_key == key; })
                   : first + 1;
        last = std::min(last, first + FUSED_VECTORS<T>);
        SPX_TRY((last - first > 1 ? add_job<T, FUSED_VECTORS<T>>(fused, first, last - first)
                                  : add_job<T, 1>(singles, first, 1)));
    }
    SPX_TRY(fused.flush());
    SPX_TRY(singles.flush());
    for (size_t t = 0; t < count; t++) {
        const SpmvPattern &pattern = *plan_of(tasks[t]).pattern;

        if (pattern.split_row_count > 0)
            SPX_TRY(joins.add({vector_of<T>(tasks[t]), pattern.split_rows, pattern.split_row_count},
                              ceil_div(pattern.split_row_count, WARPS)));
    }
    return joins.flush();
}

spx_status prepare(context *context, task *task)
{
    const SpmvMatrix *plan;

    SPX_TRY(spmv_plan(context, task->operands[1].matrix, &plan));
    task->plan = plan;
    task->fusion_key = task->cost_bytes >= FUSED_BYTES ? plan : nullptr;
    if (plan->pattern->split_row_count == 0)
        return SPX_OK;
    return context_scratch(context, plan->pattern->layout.block_tiles,
                           spx_dtype_size(dtype_wide(task->dtype)), &task->scratch);
}

spx_status launch_tasks(context *context, task *const *tasks, size_t count)
{
    return with_type(tasks[0]->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        return (count <= FEW_JOBS ? launch_typed<T, FEW_JOBS> : launch_typed<T, MANY_JOBS>)(context, tasks,
                                                                                            count);
    });
}

} // namespace

const kernel cuda_spmv_kernel = {.prepare = prepare, .launch = launch_tasks};
