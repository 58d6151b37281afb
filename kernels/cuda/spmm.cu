/* C = alpha A B + beta C. A block takes one tile of A and one panel of B's columns. It copies the tile to
 * shared memory, and its rows share their loads of B through L1. */
#include "kernels/cuda/arrivals.cuh"
#include "kernels/cuda/table.cuh"
#include "kernels/cuda/tile_work.cuh"

namespace
{

constexpr int GROUP_JOBS = 8;
constexpr int64_t MOST_BLOCKS = 1 << 24;
constexpr int64_t FEW_SUMS = 1 << 20;     /* always affordable, so that a long batch takes few launches */
constexpr size_t CACHED_BYTES = 32 << 20; /* a larger B that is read all over is taken in narrow panels */

/* A pass takes every tile over one panel of one product of the batch. */
struct SpmmJob {
    spmm problem;
    Tiles plan;
    Panels panels;
    RowPitch b_pitch;
    bool stores_words;
    unsigned first_batch, first_panel;
    int64_t passes; /* of this launch */
    void *partials; /* passes x parts x a panel's columns */
    unsigned *counters;
};

struct Prepared {
    product described;
    SpmmJob job;
};

/* A tile's entries in shared memory. Where both fit, one load gets an entry's value and its key to B's row.
 */
template <class Wide>
struct Entries {
    static constexpr size_t BYTES = sizeof(Wide) + sizeof(uint32_t);
    static constexpr bool ARE_PAIRS = BYTES == sizeof(uint2);

    struct alignas(std::max(sizeof(uint2), alignof(Wide))) Entry {
        Wide value;
        uint32_t key;
    };

    int count;

    __device__ uint32_t *keys() const
    {
        return reinterpret_cast<uint32_t *>(shared_items<Wide>() + count);
    }

    __device__ Entry operator[](int p) const
    {
        return ARE_PAIRS ? shared_items<Entry>()[p] : Entry{shared_items<Wide>()[p], keys()[p]};
    }

    __device__ void set(int p, Entry entry) const
    {
        if constexpr (ARE_PAIRS) {
            shared_items<Entry>()[p] = entry;
        } else {
            shared_items<Wide>()[p] = entry.value;
            keys()[p] = entry.key;
        }
    }
};

/* One block's work. */
template <class S>
class Multiplier
{
    using T = typename S::T;
    using V = Value<T>;
    using wide = typename V::wide;
    static constexpr int N = S::N, RUNS = S::RUNS, ROWS = S::ROWS;
    static constexpr int AT_ONCE = RUNS > 1 && ROWS > 1 ? 2 : 4; /* entries, in each group */

  public:
    __device__ Multiplier(const SpmmJob &job, unsigned tile, unsigned pass, SharedTile &shared)
        : job_(job), problem_(job.problem), panels_(job.panels.in_shape<S>()),
          work_(job.plan, tile, panels_, shared), entries_{work_.tile.entries}, pass_(pass),
          batch_(job.first_batch + (problem_.batch == 1 ? 0 : (job.first_panel + pass) / job.panels.count)),
          panel_(job.first_panel + pass - (batch_ - job.first_batch) * job.panels.count)
    {
    }

    __device__ void multiply()
    {
        stage();
        alpha_ = V::scalar_value(problem_.alpha);
        beta_ = V::scalar_value(problem_.beta);

        const Strip<S> b(problem_.b, {settled(job_.b_pitch.bytes)}, batch_, problem_.width, panels_, panel_);
        c_ = settled(static_cast<T *>(problem_.c.data) + batch_ * problem_.c.batch_stride +
                     first_column() * problem_.c.col_stride);
        __syncthreads();
        work_.template for_each_turn<AT_ONCE>([&](const Turn &turn) { take_turn(turn, b); });
    }

  private:
    struct alignas(SPX_MIN_OF(N * sizeof(wide), size_t{WORD_BYTES})) RunSums {
        wide at[N];
    };
    using RowSums = RunSums[RUNS];

    /* nvcc 13.0 drops the initialiser of a nested array of structs that hold complex numbers. */
    STEP void clear(RowSums &sums)
    {
        for (RunSums &run : sums)
            for (wide &sum : run.at)
                sum = wide{};
    }

    __device__ unsigned first_column() const
    {
        return panel_ * panels_.columns + panels_.lane() * N;
    }

    __device__ void stage() const
    {
        struct Loaded {
            int32_t column;
            Run<T, 1> value;
        };
        const int32_t *columns = settled(job_.plan.columns + work_.tile.first_entry);
        const T *values = settled(static_cast<const T *>(problem_.values) + batch_ * problem_.values_stride +
                                  work_.tile.first_entry);
        const RowPitch pitch = job_.b_pitch;

        await_earlier_launch();
        work_.stage(
            [&](int p) {
                return Loaded{__ldcs(columns + p), Run<T, 1>::streamed(values + p)};
            },
            [&](int p, Loaded loaded) {
                entries_.set(p, {V::conjugate_if(problem_.conjugates_left, V::widen(loaded.value[0])),
                                 pitch.key(loaded.column)});
            });
    }

    struct Factors {
        wide a[ROWS];
        typename Strip<S>::Runs b;
    };

    __device__ void fetch(Factors (&factors)[AT_ONCE], int p, const Turn &turn, const Strip<S> &b) const
    {
#pragma unroll
        for (int e = 0; e < AT_ONCE; e++)
            if (e < turn.end - p) {
                const auto entry = entries_[p + e];

                b.load(factors[e].b, entry.key);
                factors[e].a[0] = entry.value;
                for (int i = 1; i < ROWS; i++)
                    factors[e].a[i] =
                        entries_[p + e + (i < turn.segment.rows() ? i * turn.segment.length() : 0)].value;
            }
    }

    STEP void add_product(RowSums (&sums)[ROWS], const Factors &factors)
    {
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            for (int r = 0; r < RUNS; r++)
                for (int k = 0; k < N; k++)
                    sums[i][r].at[k] =
                        V::multiply_add(factors.a[i], V::widen(factors.b[r][k]), sums[i][r].at[k]);
    }

    /* Loads come at the end of the loop, where the compiler cannot put each off until its use. */
    __device__ void add_entries(RowSums (&sums)[ROWS], const Turn &turn, const Strip<S> &b) const
    {
        Factors factors[AT_ONCE] = {};
        int p = b.has(0) ? turn.first : turn.end;

        fetch(factors, p, turn, b);
#pragma unroll 1
        while (p < turn.end) {
#pragma unroll
            for (int e = 0; e < AT_ONCE; e++)
                if (e < turn.end - p)
                    add_product(sums, factors[e]);
            p += turn.step;
            fetch(factors, p, turn, b);
        }
    }

    /* Adds up a team's groups. */
    template <int COUNT>
    __device__ void add_across(RowSums *sums, int team) const
    {
#pragma unroll 1
        for (int mask = panels_.lanes(); mask < team; mask *= 2)
            for (int i = 0; i < COUNT; i++)
                for (RunSums &run : sums[i])
                    for (wide &sum : run.at)
                        sum += V::exchange(sum, mask);
    }

    __device__ T result(wide sum, const T *old) const
    {
        return V::blend(alpha_, V::conjugate_if(problem_.conjugates_sum, sum), beta_, old);
    }

    __device__ void store(unsigned row, int run, const RunSums &sums) const
    {
        const unsigned column = run * N << panels_.lane_bits;
        const int64_t stride = problem_.c.col_stride;
        T *c = c_ + row * problem_.c.row_stride;

        if (S::IS_IN_WORDS && job_.stores_words) {
            T results[N];

            for (int k = 0; k < N; k++)
                results[k] = result(sums.at[k], c + column + k);
            return Run<T, N>::of(results).store(c + column);
        }
        c += column * stride;
#pragma unroll
        for (int k = 0; k < N; k++, c += stride)
            if (first_column() + column + k < static_cast<unsigned>(problem_.width))
                *c = result(sums.at[k], c);
    }

    /* Hands in this warp's sums. True in the last warp of the row, which gets those of all parts. */
    __device__ bool gather_parts(RowSums &sums, int index, const Part &part) const
    {
        const int64_t parts = job_.plan.part_count;
        const int bits = panels_.lane_bits;
        RowSums *partials = static_cast<RowSums *>(job_.partials) + (pass_ * parts << bits) + panels_.lane();

        if (lane_index() >> bits == 0)
            for (int r = 0; r < RUNS; r++)
                partials[int64_t{index} << bits][r] = sums[r];
        if (!warp_arrives_last(job_.counters + pass_ * (parts / 2) + part.row_first_part / 2, part.row_parts))
            return false;
        clear(sums);
#pragma unroll 4
        for (int i = lane_index() >> bits; i < part.row_parts; i += WARP >> bits)
            for (int r = 0; r < RUNS; r++) {
                const RunSums partial = partials[int64_t{part.row_first_part + i} << bits][r];

                for (int k = 0; k < N; k++)
                    sums[r].at[k] += partial.at[k];
            }
        add_across<1>(&sums, WARP);
        return true;
    }

    __device__ void take_turn(const Turn &turn, const Strip<S> &b) const
    {
        unsigned row = work_.kept().first_row + turn.segment.place();
        RowSums sums[ROWS];

        for (RowSums &of_row : sums)
            clear(of_row);
        add_entries(sums, turn, b);
        add_across<ROWS>(sums, turn.team);
        if (turn.segment.rows() == 0) {
            const int index = work_.kept().first_part + turn.segment.place();
            const Part part = job_.plan.parts[index];

            if (!gather_parts(sums[0], index, part))
                return;
            row = part.row;
        }
        if (!turn.exists || turn.first != turn.segment.begin())
            return;
#pragma unroll
        for (int i = 0; i < ROWS; i++)
#pragma unroll
            for (int r = 0; r < RUNS; r++)
                if ((i == 0 || i < turn.segment.rows()) && b.has(r))
                    store(row + i, r, sums[i][r]);
    }

    const SpmmJob &job_;
    const spmm &problem_;
    const Panels panels_;
    const TileWork work_;
    const Entries<wide> entries_;
    unsigned pass_, batch_, panel_;
    T *c_;
    wide alpha_, beta_;
};

template <class S>
__global__ void __maxnreg__(S::REGISTERS)
    spmm_kernel(const __grid_constant__ Group<SpmmJob, GROUP_JOBS> group)
{
    __shared__ SharedTile shared;
    const auto [job, block, blocks] = group.share();
    const unsigned tiles = job.plan.count, pass = block < tiles ? 0 : block / tiles;

    let_next_launch_start();
    Multiplier<S>(job, block - pass * tiles, pass, shared).multiply();
    group.signal.raise();
}

/* Partial sums may take about as much room as the operands. Past that, launches take turns with it. */
spx_status share_out_passes(context *context, task *task, const pattern &pattern, SpmmJob &job)
{
    const int64_t passes = job.problem.batch * job.panels.count, parts = job.plan.part_count;
    const int64_t pass_sums = parts * job.panels.columns;
    const int64_t affordable =
        std::max(pattern.nnz + (pattern.rows + pattern.cols) * job.problem.width, FEW_SUMS);

    job.passes = std::max<int64_t>(
        1, std::min({passes, MOST_BLOCKS / std::max(job.plan.count, 1), affordable / (pass_sums + 1)}));
    if (parts == 0)
        return SPX_OK;
    SPX_TRY(context_scratch(context, job.passes * pass_sums, spx_dtype_size(dtype_wide(task->dtype)),
                            &job.partials));
    return reserve_counters(context, task, job.passes * (parts / 2));
}

spx_status prepare_spmm(context *context, task *task)
{
    Prepared *prepared;

    SPX_TRY(context_host_scratch(context, sizeof *prepared, &prepared));
    task->plan = prepared;

    auto &[described, job] = *prepared;
    SPX_TRY(product_describe_spmm(context, task, REPACKING, &described));
    SPX_TRY(pattern_tiles(context, described.pattern, &job.plan));
    job.problem = described.spmm;

    const size_t size = spx_dtype_size(task->dtype), row_bytes = job.problem.b.row_stride * size;
    const bool is_narrow =
        job.plan.is_scattered && row_bytes % 128 == 0 && described.pattern->cols * row_bytes > CACHED_BYTES;
    job.b_pitch = RowPitch::of(job.problem.b.row_stride, size);
    job.stores_words = strided_is_in_words(&job.problem.c, size);
    job.panels = Panels::of(job.problem.width, size, strided_is_in_words(&job.problem.b, size), job.plan,
                            is_narrow ? 8 : WARP);
    task->variant = variant_of(job.panels, job.plan, std::clamp(job.plan.most_entries / 512 * 128, 128, 512));
    return share_out_passes(context, task, *described.pattern, job);
}

template <class Launcher>
spx_status add_passes(Launcher &launcher, SpmmJob job, size_t shared_bytes)
{
    for (int64_t first = 0, passes = job.problem.batch * job.panels.count; first < passes;
         first += job.passes) {
        job.first_batch = first / job.panels.count;
        job.first_panel = first % job.panels.count;
        if (first > 0)
            SPX_TRY(launcher.flush(false));
        job.passes = SPX_MIN_OF(passes - first, job.passes);
        SPX_TRY(launcher.add(job, job.passes * job.plan.count, shared_bytes));
    }
    return SPX_OK;
}

spx_status launch_spmm(context *context, task *const *tasks, size_t count)
{
    return with_shape(tasks[0], [&](auto shape) {
        using S = decltype(shape);
        GroupLauncher<spmm_kernel<S>> launcher(context, threads_of(tasks[0]), true);

        for (size_t t = 0; t < count; t++) {
            const auto &prepared = *static_cast<const Prepared *>(tasks[t]->plan);
            SpmmJob job = prepared.job;

            job.counters = counters_of(context, tasks, t);
            SPX_TRY(product_stage(context, tasks[t]->dtype, &prepared.described));
            SPX_TRY(add_passes(launcher, job,
                               job.plan.most_entries * Entries<typename Value<typename S::T>::wide>::BYTES));
        }
        return launcher.flush();
    });
}

} // namespace

const kernel cuda_spmm_kernel = {.prepare = prepare_spmm, .launch = launch_spmm};
