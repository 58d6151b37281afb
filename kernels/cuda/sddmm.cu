/* out[i, j] = alpha (row i of U) . (row j of V) + beta S[i, j]. A group of lanes takes a segment, and keeps
 * its rows of U in registers if they fit one panel. One tree of shuffles adds up the products of a whole
 * quad. */
#include "kernels/cuda/table.cuh"
#include "kernels/cuda/tile_work.cuh"

namespace
{

constexpr int GROUP_JOBS = 8;

struct SddmmJob {
    sddmm problem;
    Spread spread;
    RowPitch u_pitch, v_pitch;
    int gap_bits; /* between a block's segments, which in a wave lets it take the same one of many rows */

    int64_t blocks() const
    {
        return ceil_div(spread.blocks(), 1 << gap_bits) << gap_bits;
    }

    __device__ unsigned own_segment(unsigned block) const
    {
        return spread.own_segment(block >> gap_bits) << gap_bits | (block & ((1 << gap_bits) - 1));
    }
};

struct Prepared {
    product described;
    SddmmJob job;
};

/* One lane's work on one segment. In a bundle, the lane's row i is the bundle's i ^ own_row(), so every lane
 * keeps its first sums and hands over the others. */
template <class S, bool HAS_PANELS>
class Sampler
{
    using T = typename S::T;
    using V = Value<T>;
    using wide = typename V::wide;
    using Runs = typename Strip<S>::Runs;
    using Sums = wide[S::ROWS][QUAD];

  public:
    __device__ Sampler(const SddmmJob &job, unsigned index)
        : job_(job), problem_(job.problem), panels_(job.spread.panels),
          segment_(segment_at(job.spread.plan, index))
    {
    }

    __device__ void sample_row()
    {
        unsigned p = 0;

        for_each_quad(RowWalk<QUAD>(job_.spread.plan, segment_), [&](RowWalk<QUAD> &walk, Sums &sums) {
            const int lanes = panels_.lanes(), lane = panels_.lane();

            if (lanes == 1) {
                store_some<4>(walk, p, 0, sums[0]);
            } else if (halve<2>(sums[0], 1); lanes == 2) {
                store_some<2>(walk, p, 2 * lane, sums[0]);
            } else {
                halve<1>(sums[0], 2);
                add_across<1>(sums[0], QUAD);
                store_some<1>(walk, p, lane < QUAD ? lane % 2 * 2 + lane / 2 : QUAD, sums[0]);
            }
            p += QUAD;
        });
    }

    __device__ void sample_bundle(unsigned index)
    {
        for_each_quad(BundleWalk(job_.spread.plan, segment_, index), [&](BundleWalk &walk, Sums &sums) {
            const BundleWalk::Places places = walk.claim();

#pragma unroll
            for (int mask = BUNDLE_ROWS / 2; mask > 0; mask /= 2)
                for (int i = 0; i < mask; i++)
                    for (int e = 0; e < QUAD; e++)
                        sums[i][e] += V::exchange(sums[i + mask][e], mask);
            halve<2>(sums[0], BUNDLE_ROWS);
            add_across<2>(sums[0], LINE_LANES);
#pragma unroll
            for (int k = 0; k < 2; k++)
                store(places.has[k] && panels_.lane() < LINE_LANES, places.at[k], sums[0][k]);
        });
    }

  private:
    __device__ void load_left(const Strip<S> &strip)
    {
        const DenseRows<S> rows = strip.rows(problem_.u, job_.u_pitch);

#pragma unroll
        for (int i = 0; i < S::ROWS; i++) {
            const int row = S::ROWS > 1 ? i ^ BundleWalk::own_row() : 0;

            strip.load(row < segment_.rows() && segment_.length() > 0, left_[i], problem_.u,
                       rows[segment_.row + row]);
        }
    }

    template <class Walk>
    __device__ void load_right(Runs (&right)[QUAD], const Walk &walk, const Strip<S> &strip,
                               const DenseRows<S> &rows) const
    {
#pragma unroll
        for (int e = 0; e < QUAD; e++)
            strip.load(walk.has(e), right[e], problem_.v, rows[walk.column(e)]);
    }

    /* The sums for entries that do not exist come out as anything. */
    __device__ void add_products(Sums &sums, const Runs (&right)[QUAD], const Strip<S> &strip) const
    {
#pragma unroll
        for (int r = 0; r < S::RUNS; r++)
            if (strip.has(r))
#pragma unroll
                for (int e = 0; e < QUAD; e++)
                    for (int i = 0; i < S::ROWS; i++)
                        for (int k = 0; k < S::N; k++)
                            sums[i][e] = V::multiply_add(
                                V::conjugate_if(problem_.conjugates_left, V::widen(left_[i][r][k])),
                                V::widen(right[e][r][k]), sums[i][e]);
    }

    /* Calls finish(walk, sums) with this lane's part of each quad's sums. */
    template <class Walk, class Finish>
    __device__ void for_each_quad(Walk walk, Finish finish)
    {
        const Strip<S> first(panels_, 0, problem_.inner);
        const DenseRows<S> rows = first.rows(problem_.v, job_.v_pitch);
        Runs right[QUAD] = {};

        await_earlier_launch();
        out_ = settled(static_cast<T *>(problem_.out) + (S::ROWS > 1 ? 0 : segment_.begin()));
        alpha_ = V::scalar_value(problem_.alpha);
        beta_ = V::scalar_value(problem_.beta);
        load_left(first);
#pragma unroll 1
        for (; __any_sync(ALL_LANES, walk.has(0)); walk.advance()) {
            Sums sums;

            for (auto &row : sums)
                for (wide &sum : row)
                    sum = wide{};
            if (HAS_PANELS && panels_.count > 1)
                add_later_panels(sums, right, walk, first);
            load_right(right, walk, first, rows);
            walk.look_ahead();
            __syncwarp(); /* or the assembler puts some of those loads behind the first wait */
            add_products(sums, right, first);
            finish(walk, sums);
        }
    }

    template <class Walk>
    __device__ void add_later_panels(Sums &sums, Runs (&right)[QUAD], const Walk &walk, const Strip<S> &first)
    {
#pragma unroll 1
        for (int panel = 1; panel < panels_.count; panel++) {
            const Strip<S> strip(panels_, panel, problem_.inner);

            load_left(strip);
            load_right(right, walk, strip, strip.rows(problem_.v, job_.v_pitch));
            __syncwarp();
            add_products(sums, right, strip);
        }
        load_left(first);
    }

    /* Lanes hand over half of their sums to those whose number differs by `mask`. */
    template <int HALF>
    STEP void halve(wide (&sums)[QUAD], int mask)
    {
        const bool is_upper = threadIdx.x & mask;

#pragma unroll
        for (int e = 0; e < HALF; e++) {
            const wide lower = sums[e], upper = sums[e + HALF];

            sums[e] =
                V::choose(is_upper, upper, lower) + V::exchange(V::choose(is_upper, lower, upper), mask);
        }
    }

    /* Over the group's lanes whose numbers differ by a multiple of `least`. */
    template <int COUNT>
    __device__ void add_across(wide (&sums)[QUAD], int least) const
    {
#pragma unroll
        for (int mask = least; mask < WARP / 2; mask *= 2)
            if (mask < panels_.lanes())
                for (int e = 0; e < COUNT; e++)
                    sums[e] += V::exchange(sums[e], mask);
    }

    template <int COUNT>
    __device__ void store_some(const RowWalk<QUAD> &walk, unsigned p, int first,
                               const wide (&sums)[QUAD]) const
    {
#pragma unroll
        for (int e = 0; e < COUNT; e++)
            store(first + e < QUAD && walk.has(first + e), p + first + e, sums[e]);
    }

    __device__ void store(bool exists, unsigned p, wide sum) const
    {
        T *to = advanced(out_, p);
        T result = V::blend(alpha_, V::conjugate_if(problem_.conjugates_sum, sum), wide{}, to);

        if (beta_ != wide{} && exists)
            result = blended(to, sum);
        if (exists)
            *to = result;
    }

    __device__ T blended(const T *to, wide sum) const
    {
        const T *old = static_cast<const T *>(problem_.values) + (to - static_cast<T *>(problem_.out));

        return V::blend(alpha_, V::conjugate_if(problem_.conjugates_sum, sum), beta_, old);
    }

    const SddmmJob &job_;
    const sddmm &problem_;
    const Panels &panels_;
    const Segment segment_;
    wide alpha_, beta_;
    T *out_;
    Runs left_[S::ROWS] = {};
};

/* As few as need next to no spills, so that a multiprocessor has many warps. */
template <class S, bool HAS_PANELS, size_t SIZE = sizeof(typename S::T)>
constexpr int REGISTERS = S::ROWS > 1 || SIZE == 16 || (HAS_PANELS && SIZE != 4) ? 128
                          : S::RUNS == 1                                         ? (SIZE == 4 ? 48 : 64)
                          : SIZE == 4 && !(HAS_PANELS && S::IS_IN_WORDS)         ? 72
                                                                                 : 96;

template <class S, bool HAS_PANELS>
__global__ void __maxnreg__((REGISTERS<S, HAS_PANELS>))
    sddmm_kernel(const __grid_constant__ Group<SddmmJob, GROUP_JOBS> group)
{
    const auto [job, block, blocks] = group.share();
    const unsigned index = job.own_segment(block);
    Sampler<S, HAS_PANELS> sampler(job, index);

    let_next_launch_start();
    if constexpr (S::ROWS > 1)
        sampler.sample_bundle(index);
    else
        sampler.sample_row();
    group.signal.raise();
}

Panels choose_panels(const sddmm &problem, size_t size)
{
    if (!has_word_rows(problem.u, size) || !has_word_rows(problem.v, size))
        return panels_of_values(problem.inner, size, problem.v, true);
    if (problem.inner * size <= LINE_LANES * WORD_BYTES)
        return Panels::of(problem.inner, size, ONE_WORD, 3);
    return Panels::of(problem.inner, size, TWO_WORDS, 4);
}

/* A bundle works out every sum, wanted or not, so it must be fuller than SpMM's. */
spx_status choose_spread(context *context, size_t size, product &described, SddmmJob &job)
{
    constexpr int MOST_KEY_PERCENT = 55, LONG_ROW = 128;
    constexpr int64_t LEAST_PRODUCTS = 1 << 24; /* for two copies */
    sddmm &problem = described.sddmm;
    Spread &spread = job.spread;
    const RowTiles *tiles;

    SPX_TRY(pattern_tiles(context, described.pattern, &tiles));
    reconsider_repack(*described.pattern, tiles->usual, LEAST_PRODUCTS, described.repacks[1], problem.v);
    if (!has_word_rows(problem.v, size))
        reconsider_repack(*described.pattern, tiles->usual, LEAST_PRODUCTS, described.repacks[0], problem.u);
    spread.panels = choose_panels(problem, size);
    spread.threads = TILE_THREADS;

    const bool may_bundle = spread.panels.reach == TWO_WORDS && spread.panels.count == 1;
    SPX_TRY(choose_plan(context, described.pattern, *tiles, may_bundle ? MOST_KEY_PERCENT : 0, spread));
    if (spread.panels.reach == ONE_WORD && described.pattern->nnz > LONG_ROW * described.pattern->rows)
        spread.plan = tiles->fine;
    job.gap_bits = take_wave(*tiles, spread.panels, spread) ? spread.plan.most_way_bits : 0;
    return SPX_OK;
}

spx_status prepare_sddmm(context *context, task *task)
{
    const size_t size = spx_dtype_size(task->dtype);
    Prepared *prepared;

    SPX_TRY(context_host_scratch(context, sizeof *prepared, &prepared));
    task->plan = prepared;

    auto &[described, job] = *prepared;
    SPX_TRY(product_describe_sddmm(context, task, REPACKING, &described));
    SPX_TRY(choose_spread(context, size, described, job));
    job.problem = described.sddmm;
    job.u_pitch = RowPitch::of(job.problem.u.row_stride, size);
    job.v_pitch = RowPitch::of(job.problem.v.row_stride, size);
    task->variant = job.spread.variant();
    return SPX_OK;
}

/* The loop over panels costs registers, so two words have a kernel without it. */
template <class S>
spx_status launch_shaped(context *context, task *const *tasks, size_t count)
{
    GroupLauncher<sddmm_kernel<S, S::REACH == FOUR_VALUES>> narrow(context, threads_of(tasks[0]), true);
    GroupLauncher<sddmm_kernel<S, S::REACH == FOUR_VALUES || (S::REACH == TWO_WORDS && S::ROWS == 1)>> wide(
        context, threads_of(tasks[0]), true);

    for (size_t t = 0; t < count; t++) {
        const auto &[described, job] = *static_cast<const Prepared *>(tasks[t]->plan);

        SPX_TRY(product_stage(context, tasks[t]->dtype, &described));
        SPX_TRY(job.spread.panels.count > 1 ? wide.add(job, job.blocks()) : narrow.add(job, job.blocks()));
    }
    SPX_TRY(wide.flush());
    return narrow.flush();
}

spx_status launch_sddmm(context *context, task *const *tasks, size_t count)
{
    return with_shape(tasks[0], [&](auto shape) {
        using S = decltype(shape);

        if constexpr (S::ROWS > 1 && S::RUNS == 1)
            return spx_fail(SPX_ERR_INTERNAL, "sddmm takes bundles only with two words a lane");
        else
            return launch_shaped<S>(context, tasks, count);
    });
}

} // namespace

const kernel cuda_sddmm_kernel = {.prepare = prepare_sddmm, .launch = launch_sddmm};
