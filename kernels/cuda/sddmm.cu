/* out[i, j] = alpha (row i of U) . (row j of V) + beta S[i, j]. A block takes one tile of S, a panel at a
 * time. A group keeps its segment's rows of U in registers, and the sums wait in shared memory. */
#include "kernels/cuda/table.cuh"
#include "kernels/cuda/tile_work.cuh"

namespace
{

constexpr int AT_ONCE = 4; /* entries, in each group */
constexpr int GROUP_JOBS = 8;

struct SddmmJob {
    sddmm problem;
    Tiles plan;
    Panels panels;
    RowPitch u_pitch, v_pitch;
};

struct Prepared {
    product described;
    SddmmJob job;
};

/* One block's work. */
template <class S>
class Sampler
{
    using T = typename S::T;
    using V = Value<T>;
    using wide = typename V::wide;
    using Runs = typename Strip<S>::Runs;

  public:
    static constexpr size_t ENTRY_BYTES = sizeof(wide) + sizeof(uint32_t);

    __device__ Sampler(const SddmmJob &job, unsigned tile, SharedTile &shared)
        : job_(job), problem_(job.problem), panels_(job.panels.in_shape<S>()),
          work_(job.plan, tile, panels_, shared), sums_(shared_items<wide>()),
          keys_(reinterpret_cast<uint32_t *>(sums_ + work_.tile.entries))
    {
    }

    __device__ void sample() const
    {
        stage();
        await_earlier_launch();
        __syncthreads();
        for (int panel = 0; panel < max(panels_.count, 1); panel++) {
            const Strip<S> u(problem_.u, job_.u_pitch, 0, problem_.inner, panels_, panel);
            const Strip<S> v(problem_.v, {settled(job_.v_pitch.bytes)}, 0, problem_.inner, panels_, panel);

            work_.template for_each_turn<AT_ONCE>(
                [&](const Turn &turn) { take_turn(turn, u, v, panel == 0); });
        }
        __syncthreads();
        store();
    }

  private:
    __device__ void stage() const
    {
        const int32_t *columns = settled(job_.plan.columns + work_.tile.first_entry);
        const RowPitch pitch = job_.v_pitch;

        work_.stage([&](int p) { return __ldcs(columns + p); },
                    [&](int p, int32_t column) { keys_[p] = pitch.key(column); });
    }

    __device__ wide dot(const Runs &u, const Runs &v) const
    {
        wide sum{};

#pragma unroll
        for (int r = 0; r < S::RUNS; r++)
            for (int k = 0; k < S::N; k++)
                sum = V::multiply_add(V::conjugate_if(problem_.conjugates_left, V::widen(u[r][k])),
                                      V::widen(v[r][k]), sum);
        return sum;
    }

    /* Lanes hand over half of their sums to those whose number differs by `mask`. */
    template <int HALF>
    STEP void halve(wide (&sums)[S::ROWS][AT_ONCE], int mask)
    {
        const bool is_upper = threadIdx.x & mask;

#pragma unroll
        for (auto &row : sums)
            for (int e = 0; e < HALF; e++) {
                const wide lower = row[e], upper = row[e + HALF];

                row[e] =
                    V::choose(is_upper, upper, lower) + V::exchange(V::choose(is_upper, lower, upper), mask);
            }
    }

    /* Keeps the first HELD sums of each row, which are those of the entries from p on. */
    template <int HELD>
    __device__ void keep(const wide (&sums)[S::ROWS][AT_ONCE], int p, const Turn &turn, bool is_first) const
    {
#pragma unroll
        for (int e = 0; e < HELD; e++, p++)
            for (int i = 0; i < S::ROWS; i++)
                if (p < turn.end && (i == 0 || i < turn.segment.rows())) {
                    wide &sum = sums_[p + i * turn.segment.length()];

                    sum = is_first ? sums[i][e] : sum + sums[i][e];
                }
    }

    /* One tree adds up all the group's sums, and leaves them spread over its first lanes. */
    __device__ void add_across(wide (&sums)[S::ROWS][AT_ONCE], int p, const Turn &turn, bool is_first) const
    {
        const int lanes = panels_.lanes(), lane = panels_.lane();

        if (lanes == 1)
            return keep<4>(sums, p, turn, is_first);
        halve<2>(sums, 1);
        if (lanes == 2)
            return keep<2>(sums, p + 2 * lane, turn, is_first);
        halve<1>(sums, 2);
#pragma unroll
        for (int mask = AT_ONCE; mask < WARP; mask *= 2) {
            if (mask >= lanes)
                break;
            for (auto &row : sums)
                row[0] += V::exchange(row[0], mask);
        }
        keep<1>(sums, lane < AT_ONCE ? p + lane % 2 * 2 + lane / 2 : turn.end, turn, is_first);
    }

    __device__ void fetch(Runs (&right)[AT_ONCE], int p, int end, const Strip<S> &v) const
    {
#pragma unroll
        for (int e = 0; e < AT_ONCE; e++)
            if (e < end - p)
                v.load(right[e], keys_[p + e]);
    }

    __device__ void take_turn(const Turn &turn, const Strip<S> &u, const Strip<S> &v, bool is_first) const
    {
        const Segment segment = turn.segment;
        const int row = segment.rows() == 0 ? job_.plan.parts[work_.kept().first_part + segment.place()].row
                                            : work_.kept().first_row + segment.place();
        const int end = v.has(0) ? turn.end : 0;
        Runs left[S::ROWS] = {}, right[AT_ONCE] = {};

#pragma unroll
        for (int i = 0; i < S::ROWS; i++)
            if (turn.first < end && (i == 0 || i < segment.rows()))
                u.load(left[i], job_.u_pitch.key(row + i));
        fetch(right, turn.first, end, v);
#pragma unroll 1
        for (int p = turn.first; __any_sync(ALL_LANES, p < turn.end); p += turn.step) {
            wide sums[S::ROWS][AT_ONCE];

#pragma unroll
            for (int e = 0; e < AT_ONCE; e++)
                for (int i = 0; i < S::ROWS; i++)
                    sums[i][e] = dot(left[i], right[e]);
            fetch(right, p + turn.step, end, v);
            add_across(sums, p, turn, is_first);
        }
    }

    __device__ void store() const
    {
        const wide alpha = V::scalar_value(problem_.alpha), beta = V::scalar_value(problem_.beta);
        const T *old = settled(static_cast<const T *>(problem_.values) + work_.kept().first_entry);
        T *out = settled(static_cast<T *>(problem_.out) + work_.kept().first_entry);

#pragma unroll 1
        for (int p = threadIdx.x; p < work_.kept().entries; p += blockDim.x) {
            const T result[] = {
                V::blend(alpha, V::conjugate_if(problem_.conjugates_sum, sums_[p]), beta, old + p)};

            Run<T, 1>::of(result).store(out + p);
        }
    }

    const SddmmJob &job_;
    const sddmm &problem_;
    const Panels panels_;
    const TileWork work_;
    wide *sums_;
    uint32_t *keys_; /* to V's rows */
};

template <class S>
__global__ void __maxnreg__(S::ROWS > 1 && S::RUNS > 1 ? 128 : S::REGISTERS)
    sddmm_kernel(const __grid_constant__ Group<SddmmJob, GROUP_JOBS> group)
{
    __shared__ SharedTile shared;
    const auto share = group.share();

    let_next_launch_start();
    Sampler<S>(share.job, share.block, shared).sample();
    group.signal.raise();
}

spx_status prepare_sddmm(context *context, task *task)
{
    const size_t size = spx_dtype_size(task->dtype);
    Prepared *prepared;

    SPX_TRY(context_host_scratch(context, sizeof *prepared, &prepared));
    task->plan = prepared;

    auto &[described, job] = *prepared;
    SPX_TRY(pattern_tiles(context, task->operands[1].matrix->pattern, &job.plan));
    SPX_TRY(product_describe_sddmm(context, task, REPACKING, &described));
    job.problem = described.sddmm;
    job.u_pitch = RowPitch::of(job.problem.u.row_stride, size);
    job.v_pitch = RowPitch::of(job.problem.v.row_stride, size);
    job.panels = Panels::of(
        job.problem.inner, size,
        strided_is_in_words(&job.problem.u, size) && strided_is_in_words(&job.problem.v, size), job.plan);
    task->variant = variant_of(job.panels, job.plan, 256);
    return SPX_OK;
}

spx_status launch_sddmm(context *context, task *const *tasks, size_t count)
{
    return with_shape(tasks[0], [&](auto shape) {
        using S = decltype(shape);
        GroupLauncher<sddmm_kernel<S>> launcher(context, threads_of(tasks[0]), true);

        for (size_t t = 0; t < count; t++) {
            const auto &[described, job] = *static_cast<const Prepared *>(tasks[t]->plan);

            SPX_TRY(product_stage(context, tasks[t]->dtype, &described));
            SPX_TRY(launcher.add(job, job.plan.count, job.plan.most_entries * Sampler<S>::ENTRY_BYTES));
        }
        return launcher.flush();
    });
}

} // namespace

const kernel cuda_sddmm_kernel = {.prepare = prepare_sddmm, .launch = launch_sddmm};
