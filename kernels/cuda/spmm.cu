/* C = alpha A B + beta C. A group of lanes adds up one segment over one panel of B's columns. Then a row's
 * segments are joined: within a warp, within a block, and for its parts across blocks. */
#include "kernels/cuda/arrivals.cuh"
#include "kernels/cuda/chain.cuh"
#include "kernels/cuda/table.cuh"
#include "kernels/cuda/tile_work.cuh"

namespace
{

constexpr int GROUP_JOBS = 6;
constexpr size_t CACHED_BYTES = 32 << 20; /* of a B that stays in L2 */
constexpr int64_t MOST_BLOCKS = 1 << 24;
constexpr int64_t FEW_SUMS = 1 << 20; /* always affordable, so that a long batch takes few launches */

/* Divides with one multiplication. */
struct Divisor {
    unsigned value, inverse;

    static Divisor of(int64_t value)
    {
        return {static_cast<unsigned>(value),
                static_cast<unsigned>(UINT32_MAX / std::max<int64_t>(value, 1))};
    }

    /* The remainder and the quotient. */
    __device__ uint2 split(unsigned n) const
    {
        const unsigned quotient = __umulhi(n, inverse), rest = n - quotient * value;

        return rest < value ? uint2{rest, quotient} : uint2{rest - value, quotient + 1};
    }
};

/* A pass takes every tile over one panel of one product of the batch. */
struct SpmmJob {
    spmm problem;
    Spread spread;
    RowPitch b_pitch;
    uint32_t c_pitch_bytes; /* 0 unless C is in words */
    Divisor pass_blocks, panels;
    unsigned first_batch, first_panel;
    int64_t passes; /* of this launch */
    void *partials; /* passes x parts x a panel's columns */
    unsigned *counters;
};

struct Prepared {
    product described;
    SpmmJob job;
};

/* The entries of a row whose loads are in flight together. */
template <class S>
constexpr int AT_ONCE = S::REACH == ONE_VALUE && sizeof(typename S::T) <= 8 ? 8
                        : S::RUNS == 2                                      ? 2
                                                                            : 4;

/* One lane's work on one segment. */
template <class S>
class Multiplier
{
    using T = typename S::T;
    using V = Value<T>;
    using wide = typename V::wide;
    using Runs = typename Strip<S>::Runs;
    static constexpr int N = S::N, RUNS = S::RUNS, ROWS = S::ROWS;

    struct alignas(SPX_MIN_OF(N * sizeof(wide), size_t{WORD_BYTES})) RunSums {
        wide at[N];
    };

    /* A bundle's values in one column. */
    struct alignas(WORD_BYTES) Column {
        wide at[BUNDLE_ROWS];
    };

  public:
    __host__ __device__ static bool joins_warps(const Spread &spread)
    {
        return spread.plan.most_way_bits + spread.panels.lane_bits > 5;
    }

    /* First a quad of columns for each eight lanes, and then a group's sums for each warp. */
    static size_t shared_bytes(const Spread &spread)
    {
        return (ROWS > 1 ? spread.threads / LINE_LANES * QUAD * sizeof(Column) : 0) +
               (joins_warps(spread)
                    ? (spread.threads / WARP << spread.panels.lane_bits) * ROWS * RUNS * sizeof(RunSums)
                    : 0);
    }

    __device__ Multiplier(const SpmmJob &job, unsigned pass, uint2 panel_and_batch)
        : job_(job), problem_(job.problem), panels_(job.spread.panels),
          strip_(panels_, panel_and_batch.x, problem_.width), pass_(pass),
          batch_(job.first_batch + panel_and_batch.y)
    {
    }

    __device__ void multiply(unsigned index, Gate &gate)
    {
        const Tiles &plan = job_.spread.plan;
        const Segment segment = segment_at(plan, index);

        clear();
        if constexpr (ROWS > 1)
            add_bundle(BundleWalk(plan, segment, index), gate);
        else
            add_row(RowWalk<AT_ONCE<S>>(plan, segment), settled_global(values() + segment.begin()), gate);
        if constexpr (S::REACH == TWO_HALVES)
            straighten();
        if (plan.most_way_bits > 0) {
            join_groups(1 << (segment.way_bits() + panels_.lane_bits));
            if (joins_warps(job_.spread))
                join_warps(segment);
            if (ROWS == 1 && segment.part > 0 && !join_parts(segment))
                return;
        }
        if (segment.place() == 0)
            store(segment);
    }

  private:
    template <class Visit>
    __device__ void for_each_run(Visit visit)
    {
#pragma unroll
        for (int i = 0; i < ROWS * RUNS; i++)
            visit(sums_[i / RUNS][i % RUNS], i);
    }

    /* nvcc 13.0 drops the initialiser of a nested array of structs that hold complex numbers. */
    __device__ void clear()
    {
        for_each_run([](RunSums &run, int) {
            for (wide &sum : run.at)
                sum = wide{};
        });
    }

    STEP void add(RunSums &sums, const RunSums other)
    {
        for (int k = 0; k < N; k++)
            sums.at[k] += other.at[k];
    }

    __device__ const T *values() const
    {
        return static_cast<const T *>(problem_.values) + batch_ * problem_.values_stride;
    }

    __device__ wide factor(T value) const
    {
        return V::conjugate_if(problem_.conjugates_left, V::widen(value));
    }

    __device__ void add_product(int row, wide a, const Runs &b)
    {
#pragma unroll
        for (int r = 0; r < RUNS; r++)
            for (int k = 0; k < N; k++)
                sums_[row][r].at[k] = V::multiply_add(a, V::widen(b[r][k]), sums_[row][r].at[k]);
    }

    template <int COUNT>
    __device__ void add_row(RowWalk<COUNT> walk, const T *values, Gate &gate)
    {
        const DenseRows<S> rows = strip_.rows(problem_.b, job_.b_pitch, batch_);

        gate.pass();

        Run<T, 1> a[COUNT] = {};
        Runs b[COUNT] = {};
#pragma unroll 1
        for (; __any_sync(ALL_LANES, walk.has(0)); walk.advance(), values += COUNT) {
#pragma unroll
            for (int e = 0; e < COUNT; e++) {
                strip_.load(walk.has(e), b[e], problem_.b, rows[walk.column(e)]);
                load_if<false>(walk.has(e), a[e], values + e);
            }
            walk.look_ahead();
            __syncwarp(); /* or the assembler puts some of those loads behind the first wait */
#pragma unroll
            for (int e = 0; e < COUNT; e++)
                if (walk.has(e))
                    add_product(0, factor(a[e][0]), b[e]);
        }
    }

    /* Eight lanes fetch a quad's values, and show them to each other in shared memory. */
    __device__ void add_bundle(BundleWalk walk, Gate &gate)
    {
        const DenseRows<S> rows = strip_.rows(problem_.b, job_.b_pitch, batch_);
        const T *from = settled_global(values());
        const int row = BundleWalk::own_row();
        Column *quad =
            shared_items<Column>() + warp_index() * QUAD * (WARP / LINE_LANES) + lane_index() / LINE_LANES;
        const auto column = [&](int e) -> Column & { return quad[e * (WARP / LINE_LANES)]; };

        gate.pass();

        Run<T, 1> own[2] = {};
        Runs b[QUAD] = {};
#pragma unroll 1
        for (; __any_sync(ALL_LANES, walk.has(0)); walk.advance()) {
            const BundleWalk::Places places = walk.claim();

#pragma unroll
            for (int k = 0; k < 2; k++)
                load_if<true>(places.has[k], own[k], advanced(from, places.at[k]));
#pragma unroll
            for (int e = 0; e < QUAD; e++)
                strip_.load(walk.has(e), b[e], problem_.b, rows[walk.column(e)]);
            walk.look_ahead();
            __syncwarp();
            for (int k = 0; k < 2; k++)
                column(2 * BundleWalk::is_upper() + k).at[row] = factor(own[k][0]);
            __syncwarp();
#pragma unroll
            for (int e = 0; e < QUAD; e++) {
                const Column a = column(e);

#pragma unroll
                for (int i = 0; i < ROWS; i++)
                    if (walk.has(e, i))
                        add_product(i, a.at[i], b[e]);
            }
        }
    }

    __device__ void straighten()
    {
        const bool is_crossed = strip_.straighten();

        for (int k = 0; k < N; k++) {
            const wide first = sums_[0][0].at[k], second = sums_[0][1].at[k];

            sums_[0][0].at[k] = V::choose(is_crossed, second, first);
            sums_[0][1].at[k] = V::choose(is_crossed, first, second);
        }
    }

    /* Over the groups of a warp, as far as the row's `lanes` reach. */
    __device__ void join_groups(int lanes)
    {
#pragma unroll 1
        for (int mask = panels_.lanes(); mask < WARP && __any_sync(ALL_LANES, mask < lanes); mask *= 2)
            for_each_run([&](RunSums &run, int) {
                for (wide &sum : run.at) {
                    const wide other = V::exchange(sum, mask);

                    if (mask < lanes)
                        sum += other;
                }
            });
    }

    /* For the whole block. */
    __device__ void join_warps(const Segment &segment)
    {
        const int bits = panels_.lane_bits, warps = (1 << (segment.way_bits() + bits)) / WARP;
        auto *room = reinterpret_cast<RunSums *>(shared_items<Column>() +
                                                 (ROWS > 1 ? blockDim.x / LINE_LANES * QUAD : 0));
        RunSums *own = room + (warp_index() * ROWS * RUNS << bits) + panels_.lane();

        if (warps > 1 && lane_index() >> bits == 0)
            for_each_run([&](RunSums &run, int i) { own[i << bits] = run; });
        if (!__syncthreads_or(warps > 1))
            return;
        if (segment.place() == 0)
#pragma unroll 1
            for (int warp = 1; warp < warps; warp++)
                for_each_run([&](RunSums &run, int i) { add(run, own[(warp * ROWS * RUNS + i) << bits]); });
        __syncthreads();
    }

    /* A tile's first warp hands in its sums. True in the last of the row's, which gets those of all parts. */
    __device__ bool join_parts(const Segment &segment)
    {
        const int bits = panels_.lane_bits;

        if (segment.place() >= WARP >> bits)
            return false;

        const int64_t parts = job_.spread.plan.part_count;
        const Part part = job_.spread.plan.parts[segment.part - 1];
        RunSums *partials =
            static_cast<RunSums *>(job_.partials) + (pass_ * parts * RUNS << bits) + panels_.lane();
        const auto partial = [&](int64_t index, int r) -> RunSums & {
            return partials[(index * RUNS + r) << bits];
        };

        if (segment.place() == 0)
            for_each_run([&](RunSums &run, int r) { partial(segment.part - 1, r) = run; });
        if (!warp_arrives_last(job_.counters + pass_ * (parts / 2) + part.row_first_part / 2, part.row_parts))
            return false;
        clear();
#pragma unroll 2
        for (int i = segment.place(); i < part.row_parts; i += WARP >> bits)
            for_each_run([&](RunSums &run, int r) { add(run, partial(part.row_first_part + i, r)); });
        join_groups(WARP);
        return true;
    }

    __device__ void store(const Segment &segment)
    {
        const wide alpha = V::scalar_value(problem_.alpha), beta = V::scalar_value(problem_.beta);
        const strided &c = problem_.c;
        T *first = static_cast<T *>(c.data) + batch_ * c.batch_stride + segment.row * c.row_stride;
        const auto result = [&](wide sum, const T *old) {
            return V::blend(alpha, V::conjugate_if(problem_.conjugates_sum, sum), beta, old);
        };

        const auto store_words = [&](wide known_beta) {
            for_each_run([&](const RunSums &run, int i) {
                T *to = advanced(first + strip_.first_column(), i / RUNS, job_.c_pitch_bytes) +
                        strip_.distance(i % RUNS),
                  results[N];

                if (i / RUNS >= segment.rows() || !strip_.has(i % RUNS))
                    return;
                for (int k = 0; k < N; k++)
                    results[k] = V::blend(alpha, V::conjugate_if(problem_.conjugates_sum, run.at[k]),
                                          known_beta, to + k);
                Run<T, N>::of(results).store(to);
            });
        };

        if (S::IS_IN_WORDS && job_.c_pitch_bytes)
            return beta == wide{} ? store_words(wide{}) : store_words(beta);
        for_each_run([&](const RunSums &run, int i) {
            T *to = first + i / RUNS * c.row_stride +
                    (strip_.first_column() + strip_.distance(i % RUNS)) * c.col_stride;

#pragma unroll
            for (int k = 0; k < N; k++, to += c.col_stride)
                if (i / RUNS < segment.rows() && strip_.has(i % RUNS, k))
                    *to = result(run.at[k], to);
        });
    }

    const SpmmJob &job_;
    const spmm &problem_;
    const Panels &panels_;
    Strip<S> strip_;
    unsigned pass_, batch_;
    RunSums sums_[ROWS][RUNS];
};

/* As few as need next to no spills, so that a multiprocessor has many warps. */
template <class S, size_t SIZE = sizeof(typename S::T)>
constexpr int REGISTERS = S::ROWS > 1 && S::RUNS > 1                   ? (SIZE == 4 ? 96 : 128)
                          : S::ROWS > 1                                ? (SIZE == 4 ? 72 : 96)
                          : SIZE == 4 && S::REACH != TWO_HALVES        ? 56
                          : SIZE == 4 || (SIZE == 8 && S::IS_IN_WORDS) ? 64
                          : SIZE < 16                                  ? 80
                                                                       : 128;

template <class S>
__global__ void __maxnreg__(REGISTERS<S>)
    spmm_kernel(const __grid_constant__ Group<SpmmJob, GROUP_JOBS> group)
{
    Link<SpmmJob> link = take_link(group);
    const SpmmJob &job = link.job;
    const auto [block, pass] = job.pass_blocks.split(link.block);

    Multiplier<S>(job, pass, job.panels.split(job.first_panel + pass))
        .multiply(job.spread.own_segment(block), link.gate);
    group.signal.raise();
}

/* Wide panels take the fewest instructions. Of narrow ones, more rows stay in L1, or in L2. */
Panels choose_panels(const spmm &problem, const pattern &pattern, size_t size, bool is_scattered)
{
    constexpr int64_t MANY_ROWS = 1 << 16; /* which fill the chip with a lane each */
    const bool is_cached = pattern.cols * problem.width * size <= CACHED_BYTES;

    if (!has_word_rows(problem.b, size))
        return panels_of_values(problem.width, size, problem.b, is_scattered || pattern.rows < MANY_ROWS);
    if (problem.width * size <= LINE_LANES * WORD_BYTES)
        return Panels::of(problem.width, size, ONE_WORD, 3);

    const bool fills_lines = problem.b.row_stride * size % (LINE_LANES * WORD_BYTES) == 0;
    return Panels::of(problem.width, size, TWO_WORDS, is_cached || (is_scattered && fills_lines) ? 3 : 4);
}

/* A block holds all of a row's segments in a tile. */
spx_status choose_spread(context *context, size_t size, product &described, Spread &spread)
{
    constexpr int ANY_KEY_PERCENT = 100;
    spmm &problem = described.spmm;
    const RowTiles *tiles;

    SPX_TRY(pattern_tiles(context, described.pattern, &tiles));
    reconsider_repack(*described.pattern, tiles->usual, REPACKING.least_products, described.repacks[0],
                      problem.b);
    spread.panels = choose_panels(problem, *described.pattern, size, tiles->usual.is_scattered);
    SPX_TRY(choose_plan(context, described.pattern, *tiles, ANY_KEY_PERCENT, spread));
    spread.threads = std::max(TILE_THREADS, 1 << (spread.plan.most_way_bits + spread.panels.lane_bits));
    take_wave(*tiles,
              spread.panels.reach == TWO_WORDS ? Panels::of(problem.width, size, TWO_WORDS, 4)
                                               : spread.panels,
              spread);
    return SPX_OK;
}

/* Partial sums may take about as much room as the operands. Past that, launches take turns with it. */
spx_status share_out_passes(context *context, task *task, const pattern &pattern, SpmmJob &job)
{
    const int64_t passes = job.problem.batch * job.spread.panels.count, parts = job.spread.plan.part_count;
    const int64_t pass_sums = parts * job.spread.panels.columns;
    const int64_t affordable =
        std::max(pattern.nnz + (pattern.rows + pattern.cols) * job.problem.width, FEW_SUMS);

    job.passes =
        std::max<int64_t>(1, std::min({passes, MOST_BLOCKS / std::max<int64_t>(job.spread.blocks(), 1),
                                       affordable / (pass_sums + 1)}));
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

    const size_t size = spx_dtype_size(task->dtype);
    SPX_TRY(choose_spread(context, size, described, job.spread));
    job.problem = described.spmm;
    job.b_pitch = RowPitch::of(job.problem.b.row_stride, size);
    job.c_pitch_bytes = has_word_rows(job.problem.c, size) ? job.problem.c.row_stride * size : 0;
    job.pass_blocks = Divisor::of(job.spread.blocks());
    job.panels = Divisor::of(job.spread.panels.count);
    task->variant = job.spread.variant();
    return share_out_passes(context, task, *described.pattern, job);
}

template <class Launcher>
spx_status add_passes(Launcher &launcher, SpmmJob job, size_t shared_bytes)
{
    const int64_t panels = job.spread.panels.count, passes = job.problem.batch * panels,
                  blocks = job.spread.blocks();

    for (int64_t first = 0; first < passes; first += job.passes) {
        job.first_batch = first / panels;
        job.first_panel = first % panels;
        if (first > 0)
            SPX_TRY(launcher.flush(false));
        job.passes = SPX_MIN_OF(passes - first, job.passes);
        SPX_TRY(launcher.add(job, job.passes * blocks, shared_bytes));
    }
    return SPX_OK;
}

template <bool IS_CHAIN>
spx_status launch_spmm(context *context, task *const *tasks, size_t count)
{
    return with_shape(tasks[0], [&](auto shape) {
        using S = decltype(shape);
        GroupLauncher<spmm_kernel<S>> launcher(context, threads_of(tasks[0]), true, IS_CHAIN);

        for (size_t t = 0; t < count; t++) {
            const auto &prepared = *static_cast<const Prepared *>(tasks[t]->plan);
            SpmmJob job = prepared.job;

            job.counters = counters_of(context, tasks, t);
            if (IS_CHAIN && (product_is_staged(&prepared.described) ||
                             job.passes * job.spread.blocks() > MOST_LINK_BLOCKS))
                SPX_TRY(launcher.flush(false));
            SPX_TRY(product_stage(context, tasks[t]->dtype, &prepared.described));
            SPX_TRY(add_passes(launcher, job, Multiplier<S>::shared_bytes(job.spread)));
        }
        return launcher.flush();
    });
}

} // namespace

const kernel cuda_spmm_kernel = {
    .prepare = prepare_spmm, .launch = launch_spmm<false>, .launch_chain = launch_spmm<true>};
