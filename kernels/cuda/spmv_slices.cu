/* y = alpha A x + beta y, on the layout of spmv_slices.cuh, for a list of jobs in one launch. A job may have
 * several vectors, which share its pass over the matrix. Each sum is formed in the same order regardless. */
#include "kernels/cuda/spmv_slices.cuh"

#include "kernels/cuda/arrivals.cuh"
#include "kernels/cuda/resident.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int FEW_JOBS = 6, MANY_JOBS = 20; /* the launch of a long list takes a microsecond more */

/* On a multiprocessor, which bounds the registers. */
template <class T, int VECTORS>
constexpr int LEAST_BLOCKS = VECTORS > 1       ? 4
                             : sizeof(T) == 16 ? 4
                             : sizeof(T) == 8  ? 6
                                               : 8;

template <class T>
constexpr int FUSED_VECTORS = sizeof(T) == 16 ? 4 : 8;

template <class T, int VECTORS>
struct Job {
    SliceLayout layout;
    const void *slice_values, *csr_values;
    const T *dictionary;
    const int32_t *csr_columns;
    unsigned *counters; /* for the pieces of a row, at half of its first tile's number */
    uint8_t vector_count;
    uint8_t warp_slices; /* that each warp takes, one after the other */
    bool prefetches;
    Vector<T> vectors[VECTORS];
};

/* One lane's sums. */
template <class T, class Stored, int VECTORS>
class Sums
{
    using V = Value<T>;
    using wide = typename V::wide;
    static constexpr int STEPS = 4;

    /* Where a lane has none, these are still safe to load through. That keeps the loops free of branches. */
    struct Entry {
        Stored value;
        int column;
    };

  public:
    __device__ explicit Sums(const Job<T, VECTORS> &job) : job_(job)
    {
    }

    __device__ void add_slice(unsigned index)
    {
        const SliceLayout &layout = job_.layout;
        const LaneCounts *own_counts = layout.counts + size_t{index} * WARP + lane_index();
        const Slice slice = stream_in(&layout.slices[index]);
        LaneCounts counts = layout.is_mostly_diagonal ? LaneCounts{} : stream_in(own_counts);
        const unsigned row = (index << (5 - layout.lanes_log2)) + (lane_index() >> layout.lanes_log2);

        await_earlier_launch();
        if (slice.diagonals) {
            add_diagonals(slice, static_cast<int>(row));
        } else {
            counts = layout.is_mostly_diagonal ? stream_in(own_counts) : counts;
            if (__any_sync(ALL_LANES, counts.is_twin))
                add_near_and_far<true>(slice, counts);
            else
                add_near_and_far<false>(slice, counts);
            reduce(1 << layout.lanes_log2);
        }
        if (lane_index() % (1U << layout.lanes_log2) == 0 && row < layout.rows &&
            counts.near != LaneCounts::IN_TILES)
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
        if (threadIdx.x < job_.vector_count) {
            wide sum{};

            for (int warp = 0; warp < WARPS; warp++)
                sum += of_warps[threadIdx.x][warp];
            if (tile.last_piece > 0)
                job_.vectors[threadIdx.x].partials[index] = sum;
            else
                job_.vectors[threadIdx.x].finish(tile.row, sum);
        }
        if (tile.last_piece > 0)
            join_pieces(tile, index - tile.piece);
    }

  private:
    __device__ const Stored *values_of(const Slice &slice) const
    {
        return static_cast<const Stored *>(job_.slice_values) + slice.values_at;
    }

    /* The last of a row's blocks to finish adds up the pieces, with a warp for each vector. */
    __device__ void join_pieces(const Tile &tile, unsigned first) const
    {
        __syncthreads();
        if (!__syncthreads_or(threadIdx.x == 0 &&
                              arrives_last(job_.counters + first / 2, tile.last_piece + 1)) ||
            warp_index() >= job_.vector_count)
            return;

        const Vector<T> &vector = job_.vectors[warp_index()];
        wide sum{};

#pragma unroll 4
        for (unsigned piece = lane_index(); piece <= tile.last_piece; piece += WARP)
            sum += vector.partials[first + piece];
        sum = V::warp_sum(sum);
        if (lane_index() == 0)
            vector.finish(tile.row, sum);
    }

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
            const T *from = settled_global(vector.x + base);
            T x[STEPS];

#pragma unroll
            for (int k = 0; k < STEPS; k++)
                x[k] = from[exists(k) ? entries[k].column : 0];
#pragma unroll
            for (int k = 0; k < STEPS; k++)
                sum = exists(k)
                          ? V::multiply_add(decode(job_.dictionary, entries[k].value), V::widen(x[k]), sum)
                          : sum;
        });
    }

    __device__ void add_diagonals(const Slice &slice, int row)
    {
        const int steps = slice.diagonals;
        const Stored *values = settled_global(values_of(slice) + lane_index());
        const auto *diagonals = reinterpret_cast<const Diagonal *>(job_.layout.indices + slice.indices_at);
        const Diagonal own = stream_in(&diagonals[min(lane_index(), steps - 1)]);
        const unsigned own_lanes = lane_index() < steps ? own.lanes : 0, me = 1U << lane_index();

#pragma unroll 1
        for (int step = 0; step < steps; step += STEPS) {
            unsigned lanes[STEPS];

            add_some(
                0,
                [&](int k) {
                    const Stored value = stream_in(&values[min(step + k, steps - 1) * WARP]);

                    lanes[k] = __shfl_sync(ALL_LANES, own_lanes, step + k);
                    return Entry{value, row + __shfl_sync(ALL_LANES, own.offset, step + k)};
                },
                [&](int k) { return lanes[k] & me; });
        }
    }

    template <class Index, class Cursor>
    __device__ void add_packed(const Stored *values, const Index *indices, int base, int count,
                               Cursor &cursor)
    {
#pragma unroll 1
        for (; __any_sync(ALL_LANES, count > 0); count -= STEPS)
            add_some(
                base,
                [&](int k) {
                    const auto places = cursor.claim(__ballot_sync(ALL_LANES, k < count));

                    return Entry{stream_in(&values[places.value]), stream_in(&indices[places.index])};
                },
                [&](int k) { return k < count; });
    }

    template <bool HAS_TWINS>
    __device__ void add_near_and_far(const Slice &slice, LaneCounts counts)
    {
        const Stored *values = settled_global(values_of(slice));
        const uint2 *indices = settled_global(job_.layout.indices + slice.indices_at);
        Cursor<HAS_TWINS> cursor(counts.is_twin, job_.layout.lanes_log2);

        add_packed(values, reinterpret_cast<const uint16_t *>(indices), slice.base * Slice::BASE_UNIT,
                   counts.near == LaneCounts::IN_TILES ? 0 : counts.near, cursor);

        const auto near = cursor.restart();
        add_packed(settled_global(values + near.value),
                   settled_global(reinterpret_cast<const int32_t *>(indices) + far_start(near.index)), 0,
                   counts.far, cursor);
    }

    /* Leaves each warp's sum in its lanes. */
    __device__ void add_tile(const Tile &tile, int thread, int threads)
    {
        const Stored *values = settled_global(static_cast<const Stored *>(job_.csr_values) + tile.begin);
        const int last = tile.last;
        const int32_t *columns = settled_global(job_.csr_columns + tile.begin);

        await_earlier_launch();
#pragma unroll 1
        for (int first = thread; first - lane_index() <= last; first += STEPS * threads)
            add_some(
                0,
                [&](int k) {
                    const int p = min(first + k * threads, last);

                    return Entry{stream_in(&values[p]), stream_in(&columns[p])};
                },
                [&](int k) { return first + k * threads <= last; });
        reduce(WARP);
    }

    __device__ void reduce(int lanes)
    {
        for_each_vector([&](const Vector<T> &, wide &sum) { sum = V::warp_sum(sum, lanes); });
    }

    const Job<T, VECTORS> &job_;
    wide sums_[VECTORS] = {};
};

__device__ void prefetch_lines(const void *begin, const void *end)
{
    constexpr int LINE = 128;

#pragma unroll 1
    for (auto at = reinterpret_cast<uintptr_t>(begin) / LINE * LINE + threadIdx.x * LINE;
         at < reinterpret_cast<uintptr_t>(end); at += THREADS * LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

/* Slices of few bytes would each wait for memory several times over, so a block asks for all of its own at
 * once. */
template <class Stored, class Job>
__device__ void prefetch_slices(const Job &job, unsigned first, unsigned end)
{
    const SliceLayout &layout = job.layout;
    const Slice from = layout.slices[first], to = layout.slices[min(end, layout.slice_count - 1)];
    const auto *values = static_cast<const Stored *>(job.slice_values);

    prefetch_lines(layout.slices + first, layout.slices + end);
    if (!layout.is_mostly_diagonal)
        prefetch_lines(layout.counts + size_t{first} * WARP, layout.counts + size_t{end} * WARP);
    prefetch_lines(layout.indices + from.indices_at, layout.indices + to.indices_at);
    prefetch_lines(values + from.values_at, values + to.values_at);
}

__host__ __device__ unsigned blocks_for_tiles(const SliceLayout &layout)
{
    return layout.block_tiles + ceil_div(layout.warp_tiles, WARPS);
}

/* The longest pieces of work go first. */
template <class T, class Stored, int VECTORS>
__device__ void run_block(const Job<T, VECTORS> &job, unsigned block)
{
    using Own = Sums<T, Stored, VECTORS>;
    const SliceLayout &layout = job.layout;

    if (block < layout.block_tiles)
        return Own(job).add_block_tile(block);
    if (block < blocks_for_tiles(layout)) {
        if (const unsigned tile = (block - layout.block_tiles) * WARPS + warp_index();
            tile < layout.warp_tiles)
            Own(job).add_warp_tile(layout.block_tiles + tile);
        return;
    }

    const unsigned first = (block - blocks_for_tiles(layout)) * WARPS * job.warp_slices,
                   end = min(first + WARPS * job.warp_slices, layout.slice_count);
    if (job.prefetches)
        prefetch_slices<Stored>(job, first, end);
#pragma unroll 1
    for (unsigned slice = first + warp_index(); slice < end; slice += WARPS)
        Own(job).add_slice(slice);
}

template <class T, class Stored, int VECTORS, int JOBS>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(LEAST_BLOCKS<T, VECTORS>, THREADS))
    slices_kernel(const __grid_constant__ Group<Job<T, VECTORS>, JOBS> group)
{
    const auto share = group.share();

    let_next_launch_start();
    run_block<T, Stored>(share.job, share.block);
    group.signal.raise();
}

template <class T>
__global__ void __launch_bounds__(THREADS, 4) resident_kernel(const __grid_constant__ Visit visit)
{
    stay_resident<Job<T, 1>>(visit,
                             [](const Job<T, 1> &job, unsigned block) { run_block<T, T>(job, block); });
}

/* How many of a large matrix's slices make up the bytes that keep a warp busy. 0 for a small matrix. */
int64_t slices_to_busy_warp(const SpmvPlan &plan)
{
    constexpr int64_t MANY_SLICES = 16384, BUSY_BYTES = 1500;
    const SliceLayout &layout = *plan.slices;
    const int64_t bytes =
        layout.sliced_entries * (plan.values.size_bytes + (layout.is_mostly_diagonal ? 0 : 2));

    return layout.slice_count < MANY_SLICES ? 0 : BUSY_BYTES * layout.slice_count / (bytes + 1);
}

int warp_slices_of(const SpmvPlan &plan)
{
    return std::clamp<int64_t>(slices_to_busy_warp(plan), 1, 4);
}

int64_t blocks_of(const SpmvPlan &plan)
{
    return blocks_for_tiles(*plan.slices) + ceil_div(plan.slices->slice_count, WARPS * warp_slices_of(plan));
}

/* Adds one job for `count` tasks on one matrix. */
template <class T, int VECTORS, class Launcher>
spx_status add_job(Launcher &launcher, task *const *tasks, int count, unsigned *counters)
{
    const SpmvPlan &plan = plan_of(tasks[0]);
    Job<T, VECTORS> job{*plan.slices,
                        plan.packed,
                        plan.values.data,
                        static_cast<const T *>(plan.values.dictionary),
                        tasks[0]->operands[1].matrix->pattern->columns,
                        counters,
                        static_cast<uint8_t>(count),
                        static_cast<uint8_t>(warp_slices_of(plan)),
                        slices_to_busy_warp(plan) > 0};

    std::transform(tasks, tasks + count, job.vectors, Vector<T>::of);
    return launcher.add(job, blocks_of(plan));
}

template <class T>
using SlicesPoster = Poster<Job<T, 1>, resident_kernel<T>>;

template <class T>
bool may_post(const context *context, task *const *tasks, size_t count)
{
    int64_t blocks = 0;

    for (size_t t = 0; t < count; t++) {
        if (plan_of(tasks[t]).slices->has_pieces)
            return false; /* posted jobs overlap, so they cannot share the stream's counters */
        blocks += blocks_of(plan_of(tasks[t]));
    }
    return SlicesPoster<T>::takes(context, count, blocks);
}

template <class T>
spx_status post_typed(context *context, task **tasks, size_t count)
{
    SlicesPoster<T> poster;

    for (size_t t = 0; t < count; t++)
        SPX_TRY((add_job<T, 1>(poster, tasks + t, 1, nullptr)));
    return poster.post(context, THREADS);
}

template <class T, class Stored, int JOBS>
spx_status launch_typed(context *context, task **tasks, size_t count)
{
    GroupLauncher<slices_kernel<T, Stored, 1, JOBS>> singles(context, THREADS, true);
    GroupLauncher<slices_kernel<T, Stored, FUSED_VECTORS<T>, 2>> fused(context, THREADS, true);

    for (size_t t = 0; t < count;) {
        const int vectors = take_pass(tasks + t, count - t, FUSED_VECTORS<T>);
        unsigned *counters = counters_of(context, tasks, t);

        SPX_TRY((vectors > 1 ? add_job<T, FUSED_VECTORS<T>>(fused, tasks + t, vectors, counters)
                             : add_job<T, 1>(singles, tasks + t, 1, counters)));
        t += vectors;
    }
    SPX_TRY(fused.flush());
    return singles.flush();
}

} // namespace

spx_status slices_prepare(context *context, task *task)
{
    const SliceLayout &layout = *plan_of(task).slices;

    if (!layout.has_pieces)
        return SPX_OK;
    SPX_TRY(context_scratch(context, layout.block_tiles, spx_dtype_size(dtype_wide(task->dtype)),
                            &task->scratch));
    return reserve_counters(context, task, layout.block_tiles / 2);
}

/* Coded matrices are large, so they come few at a time. */
spx_status slices_launch(context *context, task **tasks, size_t count)
{
    return with_stored_type(tasks[0], [&](auto tag, auto stored) {
        using T = typename decltype(tag)::type;
        using Stored = typename decltype(stored)::type;
        constexpr int MANY = std::is_same_v<Stored, Code> ? FEW_JOBS : MANY_JOBS;

        if (std::is_same_v<Stored, T> && may_post<T>(context, tasks, count))
            return post_typed<T>(context, tasks, count);
        return (count <= FEW_JOBS ? launch_typed<T, Stored, FEW_JOBS>
                                  : launch_typed<T, Stored, MANY>)(context, tasks, count);
    });
}
