/* y = alpha A x + beta y, on the layout of spmv_slices.cuh, for a list of jobs in one launch. A job may have
 * several vectors, which share its pass over the matrix. Each sum is formed in the same order regardless. */
#include "kernels/cuda/spmv_slices.cuh"

#include "kernels/cuda/arrivals.cuh"
#include "kernels/cuda/chain.cuh"
#include "kernels/cuda/resident.cuh"
#include "kernels/cuda/spmv_unpacked.cuh"
#include "kernels/cuda/spmv_weave.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int FEW_JOBS = 6, MANY_JOBS = 20; /* the launch of a long list takes a microsecond more */

/* Where the values and x are: see spmv_weave.cuh and spmv_unpacked.cuh. */
enum Way { PACKED, WOVEN, UNPACKED };

/* On a multiprocessor, which bounds the registers. */
template <class T, int VECTORS, Way WAY = PACKED>
constexpr int LEAST_BLOCKS = VECTORS > 1                         ? 4
                             : sizeof(T) == 16                   ? 4
                             : sizeof(T) == 8 || WAY == UNPACKED ? 6
                                                                 : 8;

template <class T, int VECTORS>
struct Job {
    SliceLayout layout;
    union {
        const void *slice_values;
        const int64_t *csr_offsets; /* if it is UNPACKED */
    };
    const void *csr_values;
    const T *dictionary;
    const int32_t *csr_columns;
    unsigned *counters;                /* for the pieces of a row, at half of its first tile's number */
    int32_t tile_blocks, slice_blocks; /* after those of the block tiles */
    uint8_t vector_count;
    uint8_t warp_slices; /* that each warp takes, one after the other */
    Vector<T> vectors[VECTORS];

    __device__ int tile_blocks_before(int turn) const
    {
        return min(max((turn + 1) / 2, turn - slice_blocks), tile_blocks);
    }
};

/* One lane's sums. */
template <class T, class Stored, int VECTORS, class Gate, Way WAY>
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
    __device__ Sums(const Job<T, VECTORS> &job, Gate &gate) : job_(job), gate_(gate)
    {
    }

    __device__ void add_slice(unsigned index)
    {
        const SliceLayout &layout = job_.layout;
        const LaneCounts *own_counts = layout.counts + size_t{index} * WARP + lane_index();
        const Slice slice = layout.slices[index];
        LaneCounts counts = layout.is_mostly_diagonal ? LaneCounts{} : stream_in(own_counts);
        const unsigned row = (index << (5 - layout.lanes_log2)) + (lane_index() >> layout.lanes_log2);

        if constexpr (WAY == UNPACKED)
            unpacked_ = {layout, job_.csr_offsets, static_cast<const T *>(job_.csr_values), row};
        if (slice.diagonals()) {
            add_diagonals(slice, static_cast<int>(row));
            reduce(1);
        } else {
            counts = layout.is_mostly_diagonal ? stream_in(own_counts) : counts;
            if (__any_sync(ALL_LANES, counts.is_twin))
                add_near_and_far<true>(slice, counts);
            else
                add_near_and_far<false>(slice, counts);
            reduce(1 << layout.lanes_log2);
        }
        gate_.pass();
        if (lane_index() % (1U << layout.lanes_log2) == 0 && row < layout.rows &&
            counts.near != LaneCounts::IN_TILES)
            for_each_vector([&](const Vector<T> &vector, wide &sum) { vector.finish(row, sum); });
    }

    /* Lanes past the last tile take it again, and keep their sums. */
    __device__ void add_small_tile(unsigned index)
    {
        const SliceLayout &layout = job_.layout;
        const unsigned last = layout.small_tiles - 1;
        const Tile tile = stream_in(&layout.tiles[layout.block_tiles + min(index, last)]);
        const int lanes = 1 << layout.tile_lanes_log2, place = lane_index() & (lanes - 1);

        add_tile(tile, place, lanes);
        if (place == 0 && index <= last)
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
        return static_cast<const Stored *>(job_.slice_values) + slice.values_at();
    }

    template <class Exists>
    __device__ Stored next_value(const Stored *packed, Exists exists)
    {
        if constexpr (WAY == UNPACKED)
            return unpacked_.take(exists());
        else
            return stream_in(packed);
    }

    /* The same for a word of a quad. */
    template <int EACH>
    __device__ Run<Stored, EACH> next_values(const Stored *packed)
    {
        if constexpr (WAY == UNPACKED) {
            Stored values[EACH];

            for (Stored &value : values)
                value = unpacked_.take(true);
            return Run<Stored, EACH>::of(values);
        } else {
            return Run<Stored, EACH>::streamed(packed);
        }
    }

    __device__ const T *dictionary_of_job() const
    {
        return std::is_same_v<Stored, Code> ? settled_global(job_.dictionary) : nullptr;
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
        const T *dictionary = dictionary_of_job();
        Entry entries[STEPS];

#pragma unroll
        for (int k = 0; k < STEPS; k++)
            entries[k] = fetch(k);
        __syncwarp(); /* or the assembler puts some of those loads behind the first wait */
        gate_.pass();
        if constexpr (WAY == WOVEN) {
#pragma unroll
            for (int k = 0; k < STEPS; k++)
                if (k == 0 || __any_sync(ALL_LANES, exists(k)))
                    Weave<T, VECTORS>::add(sums_, job_.vectors[0].x, decode(dictionary, entries[k].value),
                                           exists(k) ? base + entries[k].column : -1);
            return;
        }
        for_each_vector([&](const Vector<T> &vector, wide &sum) {
            const T *from = settled_global(vector.x + base);
            T x[STEPS];

#pragma unroll
            for (int k = 0; k < STEPS; k++)
                x[k] = from[exists(k) ? entries[k].column : 0];
#pragma unroll
            for (int k = 0; k < STEPS; k++)
                sum = exists(k) ? V::multiply_add(decode(dictionary, entries[k].value), V::widen(x[k]), sum)
                                : sum;
        });
    }

    __device__ void add_diagonals(const Slice &slice, int row)
    {
        const int steps = slice.diagonals();
        const Stored *values = settled_global(values_of(slice) + lane_index());
        const auto *diagonals = reinterpret_cast<const Diagonal *>(job_.layout.indices + slice.indices_at());
        const Diagonal own = stream_in(&diagonals[min(lane_index(), steps - 1)]);
        const unsigned own_lanes = lane_index() < steps ? own.lanes : 0, me = 1U << lane_index();

#pragma unroll 1
        for (int step = 0; step < steps; step += STEPS) {
            unsigned lanes[STEPS];

            add_some(
                0,
                [&](int k) {
                    const auto takers = [&] { return __shfl_sync(ALL_LANES, own_lanes, step + k); };
                    const Stored value =
                        next_value(&values[min(step + k, steps - 1) * WARP], [&] { return takers() & me; });

                    lanes[k] = takers();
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

                    return Entry{next_value(&values[places.value], [&] { return k < count; }),
                                 stream_in(&indices[places.index])};
                },
                [&](int k) { return k < count; });
    }

    template <class Cursor>
    __device__ void add_quads(const Stored *values, const uint2 *indices, int base, int count, Cursor &cursor)
    {
        constexpr int EACH = QUAD_WORD_VALUES<Stored>, WORDS = QUAD / EACH;
        const T *dictionary = dictionary_of_job();

        gate_.pass();
#pragma unroll 1
        for (unsigned lanes; (lanes = __ballot_sync(ALL_LANES, count > 0)); count--) {
            const unsigned skipped = cursor.next.value * (WORDS - 1);
            const auto places = cursor.claim(lanes);

            if (count <= 0)
                continue;

            const uint2 pairs = stream_in(&indices[places.index]);
            const unsigned columns[QUAD] = {pairs.x & UINT16_MAX, pairs.x >> 16, pairs.y & UINT16_MAX,
                                            pairs.y >> 16};
            Run<Stored, EACH> words[WORDS];

#pragma unroll
            for (int w = 0; w < WORDS; w++)
                words[w] =
                    next_values<EACH>(values + size_t{skipped + places.value + w * __popc(lanes)} * EACH);
            __syncwarp(lanes);
            for_each_vector([&](const Vector<T> &vector, wide &sum) {
                const T *from = settled_global(vector.x + base);
                T x[QUAD];

#pragma unroll
                for (int k = 0; k < QUAD; k++)
                    x[k] = from[columns[k]];
#pragma unroll
                for (int k = 0; k < QUAD; k++)
                    sum = V::multiply_add(decode(dictionary, words[k / EACH][k % EACH]), V::widen(x[k]), sum);
            });
        }
        cursor.next = {cursor.next.value * QUAD, cursor.next.index * QUAD};
    }

    template <bool HAS_TWINS>
    __device__ void add_near_and_far(const Slice &slice, LaneCounts counts)
    {
        const Stored *values = settled_global(values_of(slice));
        const uint2 *indices = settled_global(job_.layout.indices + slice.indices_at());
        Cursor<HAS_TWINS> cursor(counts.is_twin, job_.layout.lanes_log2);
        const int base = slice.base();
        int count = counts.near == LaneCounts::IN_TILES ? 0 : counts.near;

        if constexpr (WAY == UNPACKED)
            unpacked_.start_near(job_.csr_columns, base, count, counts.far);
        if (WAY != WOVEN && job_.layout.has_quads) {
            add_quads(values, indices, base, count / QUAD, cursor);
            count %= QUAD;
        }
        add_packed(values, reinterpret_cast<const uint16_t *>(indices), base, count, cursor);

        const auto near = cursor.restart();
        if constexpr (WAY == UNPACKED)
            unpacked_.start_far();
        add_packed(settled_global(values + near.value),
                   settled_global(reinterpret_cast<const int32_t *>(indices) + far_start(near.index)), 0,
                   counts.far, cursor);
    }

    /* Leaves their sum in those of a warp's lanes that share the tile. */
    __device__ void add_tile(const Tile &tile, int thread, int threads)
    {
        const Stored *values = settled_global(static_cast<const Stored *>(job_.csr_values) + tile.begin);
        const int last = tile.last;
        const int32_t *columns = settled_global(job_.csr_columns + tile.begin);

#pragma unroll 1
        for (int first = thread; __any_sync(ALL_LANES, first <= last); first += STEPS * threads)
            add_some(
                0,
                [&](int k) {
                    const int p = min(first + k * threads, last);

                    return Entry{stream_in(&values[p]), stream_in(&columns[p])};
                },
                [&](int k) { return first + k * threads <= last; });
        gate_.pass();
        reduce(min(threads, WARP));
    }

    __device__ void reduce(int lanes)
    {
        if constexpr (WAY == WOVEN)
            Weave<T, VECTORS>::hand_back(sums_);
        for_each_vector([&](const Vector<T> &, wide &sum) { sum = V::warp_sum(sum, lanes); });
    }

    const Job<T, VECTORS> &job_;
    Gate &gate_;
    wide sums_[VECTORS] = {};
    UnpackedLane<T> unpacked_;
};

/* Block tiles are the longest pieces of work, so they go first. Then small tiles and slices take turns, since
 * the one may wait for x while the other only writes zeros. */
template <class T, class Stored, Way WAY = PACKED, int VECTORS, class Gate>
__device__ void run_block(const Job<T, VECTORS> &job, unsigned block, Gate &&gate)
{
    using Own = Sums<T, Stored, VECTORS, std::remove_reference_t<Gate>, WAY>;
    const SliceLayout &layout = job.layout;

    if (block < layout.block_tiles)
        return Own(job, gate).add_block_tile(block);

    const int turn = block - layout.block_tiles, of_tiles = job.tile_blocks_before(turn);
    if (job.tile_blocks_before(turn + 1) > of_tiles)
        return Own(job, gate).add_small_tile(of_tiles * (THREADS >> layout.tile_lanes_log2) +
                                             (threadIdx.x >> layout.tile_lanes_log2));

    const unsigned first = (turn - of_tiles) * WARPS * job.warp_slices,
                   end = min(first + WARPS * job.warp_slices, layout.slice_count);
#pragma unroll 1
    for (unsigned slice = first + warp_index(); slice < end; slice += WARPS)
        Own(job, gate).add_slice(slice);
}

template <class T, class Stored, int VECTORS, int JOBS, Way WAY = PACKED>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(LEAST_BLOCKS<T, VECTORS, WAY>, THREADS))
    slices_kernel(const __grid_constant__ Group<Job<T, VECTORS>, JOBS> group)
{
    const auto share = group.share();

    let_next_launch_start();
    if (WAY == UNPACKED)
        await_earlier_launch(); /* which may be writing the values */
    run_block<T, Stored, WAY>(share.job, share.block, LaunchGate{});
    group.signal.raise();
}

template <class T>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(std::min(LEAST_BLOCKS<T, 1>, 6), THREADS))
    chain_kernel(const __grid_constant__ Group<Job<T, 1>, FEW_JOBS> group)
{
    Link<Job<T, 1>> link = take_link(group);

    run_block<T, T>(link.job, link.block, link.gate);
    link.gate.pass();
    group.signal.raise();
}

template <class T>
__global__ void __launch_bounds__(THREADS, 4) resident_kernel(const __grid_constant__ Visit visit)
{
    stay_resident<Job<T, 1>>(
        visit, [](const Job<T, 1> &job, unsigned block) { run_block<T, T>(job, block, LaunchGate{}); });
}

/* In a large matrix, a warp takes as many slices as make up the bytes that keep it busy. */
int warp_slices_of(const SpmvPlan &plan)
{
    constexpr int64_t MANY_SLICES = 16384;
    const SliceLayout &layout = *plan.slices;
    const int64_t busy_bytes = layout.is_mostly_diagonal ? 3000 : 1500;
    const int64_t bytes =
        layout.sliced_entries * (plan.values.size_bytes + (layout.is_mostly_diagonal ? 0 : 2));

    return layout.slice_count < MANY_SLICES
               ? 1
               : std::clamp<int64_t>(busy_bytes * layout.slice_count / (bytes + 1), 1, 4);
}

int32_t blocks_for_small_tiles(const SliceLayout &layout)
{
    return ceil_div(layout.small_tiles, THREADS >> layout.tile_lanes_log2);
}

int32_t blocks_for_slices(const SpmvPlan &plan)
{
    return ceil_div(plan.slices->slice_count, WARPS * warp_slices_of(plan));
}

int64_t blocks_of(const SpmvPlan &plan)
{
    return int64_t{plan.slices->block_tiles} + blocks_for_small_tiles(*plan.slices) + blocks_for_slices(plan);
}

/* Adds one job for `count` tasks on one matrix. */
template <class T, int VECTORS, class Launcher>
spx_status add_job(Launcher &launcher, task *const *tasks, int count, unsigned *counters,
                   const T *woven = nullptr)
{
    const SpmvPlan &plan = plan_of(tasks[0]);
    const pattern &a = *tasks[0]->operands[1].matrix->pattern;
    Job<T, VECTORS> job{*plan.slices,
                        {plan.packed},
                        plan.values.data,
                        static_cast<const T *>(plan.values.dictionary),
                        a.columns,
                        counters,
                        blocks_for_small_tiles(*plan.slices),
                        blocks_for_slices(plan),
                        static_cast<uint8_t>(count),
                        static_cast<uint8_t>(warp_slices_of(plan))};

    std::transform(tasks, tasks + count, job.vectors, Vector<T>::of);
    if (!plan.packed)
        job.csr_offsets = a.offsets;
    if (woven)
        job.vectors[0].x = woven;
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
    GroupLauncher<slices_kernel<T, Stored, FUSED_VECTORS<T>, 2, WOVEN>> woven(context, THREADS, true);

    for (size_t t = 0; t < count;) {
        auto *room = static_cast<T *>(tasks[t]->room);
        const int waiting = take_pass(tasks + t, count - t, FUSED_VECTORS<T>),
                  vectors = room && waiting < LEAST_WOVEN ? 1 : waiting;
        unsigned *counters = counters_of(context, tasks, t);

        if (room && vectors > 1) {
            SPX_TRY((Weave<T, FUSED_VECTORS<T>>::launch_on(context, room, tasks + t, vectors)));
            SPX_TRY((add_job<T, FUSED_VECTORS<T>>(woven, tasks + t, vectors, counters, room)));
        } else {
            SPX_TRY((vectors > 1 ? add_job<T, FUSED_VECTORS<T>>(fused, tasks + t, vectors, counters)
                                 : add_job<T, 1>(singles, tasks + t, 1, counters)));
        }
        t += vectors;
    }
    SPX_TRY(woven.flush());
    SPX_TRY(fused.flush());
    return singles.flush();
}

template <class T>
spx_status launch_unpacked(context *context, task **tasks, size_t count)
{
    GroupLauncher<slices_kernel<T, T, 1, FEW_JOBS, UNPACKED>> launcher(context, THREADS, true);

    for (size_t t = 0; t < count; t++)
        SPX_TRY((add_job<T, 1>(launcher, tasks + t, 1, counters_of(context, tasks, t))));
    return launcher.flush();
}

} // namespace

spx_status slices_prepare(context *context, task *task)
{
    const SliceLayout &layout = *plan_of(task).slices;

    if (layout.suits_weaving && task->fusion_key && !task->is_frugal)
        SPX_TRY(take_room_to_weave(context, task));
    if (!layout.has_pieces)
        return SPX_OK;
    SPX_TRY(context_scratch(context, layout.block_tiles, spx_dtype_size(dtype_wide(task->dtype)),
                            &task->scratch));
    return reserve_counters(context, task, layout.block_tiles / 2);
}

/* A link starts with an empty L1, which more entries would feel. */
bool slices_suit_chain(const task *task)
{
    constexpr int64_t MOST_ENTRIES = 600000;
    const SpmvPlan &plan = plan_of(task);

    return plan.slices && plan.packed && !plan.values.dictionary &&
           plan.slices->sliced_entries <= MOST_ENTRIES && blocks_of(plan) <= MOST_LINK_BLOCKS;
}

spx_status slices_launch_chain(context *context, task *const *tasks, size_t count)
{
    return with_type(tasks[0]->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        GroupLauncher<chain_kernel<T>> launcher(context, THREADS, true, true);

        for (size_t t = 0; t < count; t++)
            SPX_TRY((add_job<T, 1>(launcher, tasks + t, 1, counters_of(context, tasks, t))));
        return launcher.flush();
    });
}

/* Coded matrices are large, so they come few at a time. */
spx_status slices_launch(context *context, task **tasks, size_t count)
{
    return with_stored_type(tasks[0], [&](auto tag, auto stored) {
        using T = typename decltype(tag)::type;
        using Stored = typename decltype(stored)::type;
        constexpr int MANY = std::is_same_v<Stored, Code> ? FEW_JOBS : MANY_JOBS;

        if (!plan_of(tasks[0]).packed)
            return launch_unpacked<T>(context, tasks, count);
        if (std::is_same_v<Stored, T> && may_post<T>(context, tasks, count))
            return post_typed<T>(context, tasks, count);
        return (count <= FEW_JOBS ? launch_typed<T, Stored, FEW_JOBS>
                                  : launch_typed<T, Stored, MANY>)(context, tasks, count);
    });
}
