/* C = alpha A B + beta C. A warp takes one stretch of A and one panel of B's columns. It copies the stretch
 * to shared memory; then each group of lanes spans the panel, and teams of groups share out the rows. */
#include "kernels/cuda/stretches.cuh"

#include "kernels/cuda/run.cuh"
#include "kernels/cuda/table.cuh"

extern "C" {
#include "kernels/products.h"
}

namespace
{

constexpr int BLOCK_WARPS = 8;
constexpr int RESIDENT_BLOCKS = 4;     /* for each multiprocessor, which bounds the registers */
constexpr int LOADS_IN_FLIGHT = 4;     /* of B, in each lane */
constexpr int F32_LOADS_IN_FLIGHT = 6; /* its sums leave room for more */
constexpr int PANEL_BYTES = 128;       /* narrow, so that L1 holds the rows of B that a block's rows share */
constexpr bool PANELS_TOGETHER = true; /* a stretch's panels run at one time, and not a panel's stretches */
constexpr int GROUP_JOBS = 12;
constexpr int64_t MOST_BLOCKS = 1 << 24;
constexpr repack_policy REPACKING = {.least_products = 1 << 22, .wants_whole_words = true};

/* Half as many where entries are so large that shared memory would not hold them. */
__host__ __device__ constexpr int block_warps(size_t value_bytes)
{
    return value_bytes > 8 ? BLOCK_WARPS / 2 : BLOCK_WARPS;
}

/* One block's work. */
struct Tile {
    unsigned batch, panel, row_block;
};

struct SpmmJob {
    spmm problem;
    Stretches stretches;
    const int32_t *columns;
    RowPitch b_pitch;
    int lanes, lane_bits; /* across a panel, and its logarithm */
    bool stores_runs;
    int64_t panels, row_blocks;
    void *partials; /* batch x panels x slots x lanes; if NULL, one warp takes all of a split row */
    unsigned *counters;
    int64_t first_tile; /* not 0 where there are more than one grid holds */

    __device__ Tile tile(uint64_t index) const
    {
        const uint64_t product_tiles = row_blocks * panels,
                       inner_tiles = PANELS_TOGETHER ? panels : row_blocks;
        const unsigned batch = index < product_tiles ? 0 : index / product_tiles;
        const uint64_t within = index - batch * product_tiles;
        const unsigned outer = inner_tiles == 1 ? within : within / inner_tiles,
                       inner = within - outer * inner_tiles;

        return PANELS_TOGETHER ? Tile{batch, inner, outer} : Tile{batch, outer, inner};
    }
};

struct Prepared {
    product described;
    SpmmJob job;
};

/* One warp's work. Each lane has N columns. */
template <class T, int N>
class Multiplier : Value<T>
{
    using V = Value<T>;
    using typename V::wide;
    static constexpr int LOADS = sizeof(T) == sizeof(float) ? F32_LOADS_IN_FLIGHT : LOADS_IN_FLIGHT;

  public:
    struct alignas(2 * sizeof(wide) < 16 ? 2 * sizeof(wide) : 16) Entry {
        Run<wide, 1> value;
        uint32_t key; /* of its row of B */
    };

    __device__ Multiplier(const SpmmJob &job, Entry *entries, Tile tile)
        : job_(job), problem_(job.problem), entries_(entries), batch_(tile.batch), panel_(tile.panel),
          columns_left_(static_cast<int>(problem_.width - first_column())), b_(at_own_columns(problem_.b)),
          c_(at_own_columns(problem_.c)), alpha_(V::scalar_value(problem_.alpha)),
          beta_(V::scalar_value(problem_.beta))
    {
    }

    __device__ void multiply(const Stretch &stretch) const
    {
        if (stretch.slot >= 0)
            return multiply_part(stretch);

        const int team = stretch.team(job_.lanes);
        stage(stretch.first, stretch.entries);
        stretch.for_each_row(team, [&](int row, int begin, int end) {
            Sums sums{};

            add_entries(sums, begin, end, team);
            if (add_across(sums, team) && row >= 0)
                store(row, sums);
        });
    }

  private:
    struct alignas(16 < N * sizeof(wide) ? 16 : N * sizeof(wide)) Sums {
        wide at[N];
    };

    __device__ unsigned first_column() const
    {
        return (panel_ * job_.lanes + (lane_index() & (job_.lanes - 1))) * N;
    }

    __device__ T *at_own_columns(const strided &x) const
    {
        return settled(static_cast<T *>(x.data) + batch_ * x.batch_stride + first_column() * x.col_stride);
    }

    __device__ int groups_in(int lanes) const
    {
        return lanes >> job_.lane_bits;
    }

    /* All the loads come first, so that they wait together. */
    __device__ void stage(int64_t first, int count) const
    {
        constexpr int ROUNDS = MOST_STRETCH_ENTRIES / WARP;
        const int32_t *columns = settled(job_.columns + first + lane_index());
        const T *values = settled(static_cast<const T *>(problem_.values) + batch_ * problem_.values_stride +
                                  first + lane_index());
        const RowPitch pitch = job_.b_pitch;
        int32_t own_columns[ROUNDS] = {};
        Run<T, 1> own_values[ROUNDS] = {};

#pragma unroll
        for (int k = 0; k < ROUNDS; k++)
            if (k * WARP + lane_index() < count) {
                own_columns[k] = __ldcs(columns + k * WARP);
                own_values[k] = Run<T, 1>::streamed(values + k * WARP);
            }
        __syncwarp();
#pragma unroll
        for (int k = 0; k < ROUNDS; k++)
            if (k * WARP + lane_index() < count) {
                const wide value[] = {V::conjugate_if(problem_.conjugates_left, V::widen(own_values[k][0]))};

                entries_[k * WARP + lane_index()] = {Run<wide, 1>::of(value), pitch.key(own_columns[k])};
            }
        __syncwarp();
    }

    /* Adds those of COUNT entries, `step` apart, that lie before `end`. The others are zeros. */
    template <int COUNT, bool ALL_EXIST>
    __device__ void add_some(Sums &sums, int first, int step, int end) const
    {
        Entry entries[COUNT] = {};
        Run<T, N> b[COUNT] = {};

#pragma unroll
        for (int e = 0; e < COUNT; e++)
            if (ALL_EXIST || first + e * step < end) {
                entries[e] = entries_[first + e * step];
                b[e] = Run<T, N>::cached(job_.b_pitch.row(b_, entries[e].key));
            }
#pragma unroll
        for (int e = 0; e < COUNT; e++)
            for (int k = 0; k < N; k++)
                sums.at[k] = V::multiply_add(entries[e].value[0], V::widen(b[e][k]), sums.at[k]);
    }

    /* The groups of a team take the entries in turn. */
    __device__ void add_entries(Sums &sums, int begin, int end, int team) const
    {
        const int step = groups_in(team);
        int p = columns_left_ > 0 ? begin + groups_in(lane_index() & (team - 1)) : end;

#pragma unroll 1
        for (; p + (LOADS - 1) * step < end; p += LOADS * step)
            add_some<LOADS, true>(sums, p, step, end);
        if (p < end)
            add_some<LOADS - 1, false>(sums, p, step, end);
    }

    /* Adds up a team's groups. True in the lanes that are to write the result. */
    __device__ bool add_across(Sums &sums, int team) const
    {
        for (int mask = job_.lanes; mask < team; mask *= 2)
            for (int k = 0; k < N; k++)
                sums.at[k] += V::exchange(sums.at[k], mask);
        return (lane_index() & (team - 1)) < job_.lanes && columns_left_ > 0;
    }

    __device__ void store(unsigned row, const Sums &sums) const
    {
        const int64_t stride = problem_.c.col_stride;
        T *c = c_ + row * problem_.c.row_stride;
        const auto result = [&](int k, const T *old) {
            return V::blend(alpha_, V::conjugate_if(problem_.conjugates_sum, sums.at[k]), beta_, old);
        };

        if (N > 1 && job_.stores_runs) {
            T results[N];

            for (int k = 0; k < N; k++)
                results[k] = result(k, c + k);
            return Run<T, N>::of(results).store(c);
        }
#pragma unroll
        for (int k = 0; k < N; k++)
            if (k < columns_left_)
                c[k * stride] = result(k, c + k * stride);
    }

    /* Hands in this warp's sums. True in the last warp of the row, which gets those of all parts. */
    __device__ bool gather_parts(Sums &sums, int slot, const SplitRow &row) const
    {
        const int64_t copy = batch_ * job_.panels + panel_;
        Sums *partials = static_cast<Sums *>(job_.partials) + copy * job_.stretches.slots * job_.lanes +
                         (lane_index() & (job_.lanes - 1));

        add_across(sums, WARP);
        if (lane_index() < job_.lanes)
            partials[int64_t{slot} * job_.lanes] = sums;
        if (!row.is_complete(job_.counters + copy * (job_.stretches.slots / 2)))
            return false;
        sums = {};
#pragma unroll 4
        for (int part = groups_in(lane_index()); part < row.parts; part += groups_in(WARP)) {
            const Sums partial = partials[int64_t{row.first_slot + part} * job_.lanes];

            for (int k = 0; k < N; k++)
                sums.at[k] += partial.at[k];
        }
        return true;
    }

    __device__ void multiply_part(const Stretch &stretch) const
    {
        const SplitRow row(job_.stretches, stretch);
        const int64_t length = job_.partials ? stretch.entries : row.length;
        Sums sums{};

        if (!job_.partials && stretch.slot != row.first_slot)
            return;
        for (int64_t done = 0; done < length; done += MOST_STRETCH_ENTRIES) {
            const int count = static_cast<int>(SPX_MIN_OF(length - done, MOST_STRETCH_ENTRIES));

            stage(stretch.first + done, count);
            add_entries(sums, 0, count, WARP);
        }
        if ((!job_.partials || gather_parts(sums, stretch.slot, row)) && add_across(sums, WARP))
            store(stretch.row, sums);
    }

    const SpmmJob &job_;
    const spmm &problem_;
    Entry *entries_;
    unsigned batch_, panel_;
    int columns_left_; /* from this lane's first on */
    T *b_, *c_;
    wide alpha_, beta_;
};

template <class T, int N>
__global__ void __launch_bounds__(block_warps(sizeof(T)) * WARP, RESIDENT_BLOCKS)
    spmm_kernel(const __grid_constant__ Group<SpmmJob, GROUP_JOBS> group)
{
    constexpr int WARPS = block_warps(sizeof(T));
    __shared__ typename Multiplier<T, N>::Entry entries[WARPS][MOST_STRETCH_ENTRIES];
    const auto share = group.share();
    const SpmmJob &job = share.job;
    const Tile tile = job.tile(job.first_tile + share.block);
    const int64_t index = int64_t{tile.row_block} * WARPS + warp_index();

    let_next_launch_start();
    if (index < job.stretches.count) {
        const Stretch stretch(job.stretches, index);

        await_earlier_launch();
        Multiplier<T, N>(job, entries[warp_index()], tile).multiply(stretch);
    }
    group.signal.raise();
}

/* Panels are whole cache lines where B's rows are. Otherwise a wide panel wastes less at its edges. */
void divide_columns(SpmmJob &job, int64_t run_length, int64_t run_bytes)
{
    const int64_t runs = ceil_div(job.problem.width, run_length),
                  panel_runs = SPX_MIN_OF(PANEL_BYTES / run_bytes, WARP);

    job.lanes = power_of_two_over(runs % panel_runs == 0 ? panel_runs : runs, WARP);
    job.lane_bits = __builtin_ctz(job.lanes);
    job.panels = ceil_div(runs, job.lanes);
}

/* Partial sums may take as much room as the operands. Past that, long rows are so many that they fill the
 * chip unsplit. */
spx_status reserve_partials(context *context, task *task, const pattern &pattern, int64_t run_length,
                            SpmmJob &job)
{
    const int64_t copies = job.problem.batch * job.panels, slots = job.stretches.slots;
    const int64_t columns = copies * job.lanes * run_length;

    if (slots == 0 || copies == 0 || slots > pattern.rows + pattern.cols + pattern.nnz / columns)
        return SPX_OK;
    SPX_TRY(
        context_scratch(context, slots * columns, spx_dtype_size(dtype_wide(task->dtype)), &job.partials));
    return reserve_counters(context, task, copies * (slots / 2));
}

spx_status prepare_spmm(context *context, task *task)
{
    const auto size = static_cast<int64_t>(spx_dtype_size(task->dtype));
    Prepared *prepared;

    SPX_TRY(context_host_scratch(context, sizeof *prepared, &prepared));
    task->plan = prepared;

    auto &[described, job] = *prepared;
    SPX_TRY(product_describe_spmm(context, task, REPACKING, &described));
    SPX_TRY(pattern_stretches(context, described.pattern, &job.stretches));
    job.problem = described.spmm;
    job.columns = described.pattern->columns;
    job.b_pitch = RowPitch::of(job.problem.b.row_stride, size);
    job.stores_runs = strided_is_in_words(&job.problem.c, size);
    job.row_blocks = ceil_div(job.stretches.count, block_warps(size));
    task->variant = strided_is_in_words(&job.problem.b, size);

    const int64_t run_length = task->variant ? WORD_BYTES / size : 1;
    divide_columns(job, run_length, run_length * size);
    return reserve_partials(context, task, *described.pattern, run_length, job);
}

spx_status launch_spmm(context *context, task *const *tasks, size_t count)
{
    return with_run(tasks[0]->dtype, tasks[0]->variant, [&](auto tag, auto run_length) {
        using T = typename decltype(tag)::type;
        GroupLauncher<spmm_kernel<T, decltype(run_length)::value>> launcher(
            context, block_warps(sizeof(T)) * WARP, true);

        for (size_t t = 0; t < count; t++) {
            const auto &prepared = *static_cast<const Prepared *>(tasks[t]->plan);
            SpmmJob job = prepared.job;

            job.counters = counters_of(context, tasks, t);
            SPX_TRY(product_stage(context, tasks[t]->dtype, &prepared.described));
            for (const int64_t tiles = job.row_blocks * job.panels * job.problem.batch;
                 job.first_tile < tiles; job.first_tile += MOST_BLOCKS)
                SPX_TRY(launcher.add(job, SPX_MIN_OF(tiles - job.first_tile, MOST_BLOCKS)));
        }
        return launcher.flush();
    });
}

} // namespace

const kernel cuda_spmm_kernel = {.prepare = prepare_spmm, .launch = launch_spmm};
