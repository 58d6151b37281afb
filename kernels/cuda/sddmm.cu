/* out[i, j] = alpha (row i of U) . (row j of V) + beta S[i, j]. A warp takes 32 entries at a time, whatever
 * their rows. Each team of lanes works out as many dot products as it has lanes, and each lane stores one. */
#include "kernels/cuda/run.cuh"
#include "kernels/cuda/table.cuh"
#include "kernels/cuda/warp.cuh"

extern "C" {
#include "kernels/primitives.h"
#include "kernels/products.h"
}

namespace
{

constexpr int THREADS = 256;
constexpr int RESIDENT_BLOCKS = 3;  /* for each multiprocessor, which bounds the registers */
constexpr int TEAM = 8;             /* lanes across a row */
constexpr int LOADS_IN_FLIGHT = 4;  /* of V, in each lane */
constexpr int MOST_ROUNDS = 8;      /* a block's entries are neighbours, which share rows of V through L1 */
constexpr int ENOUGH_BLOCKS = 2048; /* to fill the chip; smaller patterns get fewer rounds */
constexpr int GROUP_JOBS = 8;
constexpr repack_policy REPACKING = {.least_products = 1 << 21, .wants_whole_words = true};
static_assert(TEAM % LOADS_IN_FLIGHT == 0);

struct SddmmJob {
    sddmm problem;
    const int32_t *rows, *columns;
    RowPitch u_pitch, v_pitch;
    int64_t nnz;
    int rounds;
};

struct Prepared {
    product described;
    SddmmJob job;
};

/* The keys of an entry's rows of U and V. */
struct Position {
    unsigned row, column;
};

/* Lanes past the end repeat the last entry. */
__device__ Position position_of(const SddmmJob &job, int64_t p)
{
    p = SPX_MIN_OF(p, job.nnz - 1);
    return {job.u_pitch.key(__ldcs(job.rows + p)), job.v_pitch.key(__ldcs(job.columns + p))};
}

/* Each lane loads N values at once. */
template <class T, int N>
struct Sampler : Value<T> {
    using V = Value<T>;
    using typename V::wide;

    /* Adds this lane's N products, from column k on, to each entry's sum. Entries of one row share a load of
     * U. */
    STEP void add_products(const SddmmJob &job, const Position (&entries)[TEAM], unsigned k,
                           wide (&sums)[TEAM])
    {
        const sddmm &problem = job.problem;
        const T *u = settled(static_cast<const T *>(problem.u.data) + (N > 1 ? k : k * problem.u.col_stride));
        const T *v = settled(static_cast<const T *>(problem.v.data) + (N > 1 ? k : k * problem.v.col_stride));
        const RowPitch u_pitch = job.u_pitch, v_pitch = job.v_pitch;
        const auto starts_row = [&](int e) { return e == 0 || entries[e].row != entries[e - 1].row; };
        Run<T, N> us[TEAM], vs[TEAM];

#pragma unroll
        for (int first = 0; first < TEAM; first += LOADS_IN_FLIGHT) {
#pragma unroll
            for (int e = first; e < first + LOADS_IN_FLIGHT; e++) {
                vs[e] = Run<T, N>::cached(v_pitch.row(v, entries[e].column));
                us[e] = starts_row(e) ? Run<T, N>::cached(u_pitch.row(u, entries[e].row)) : Run<T, N>{};
            }
#pragma unroll
            for (int e = first; e < first + LOADS_IN_FLIGHT; e++) {
                us[e] = starts_row(e) ? us[e] : us[max(e - 1, 0)];
                for (int i = 0; i < N; i++)
                    sums[e] = V::multiply_add(V::conjugate_if(problem.conjugates_left, V::widen(us[e][i])),
                                              V::widen(vs[e][i]), sums[e]);
            }
        }
    }

    /* One tree for all the team's sums: at each level a lane hands over half of those it has. Lane e ends
     * with the whole of sum e. */
    STEP wide add_across(wide (&sums)[TEAM])
    {
#pragma unroll
        for (int half = TEAM / 2; half > 0; half /= 2) {
            const bool is_upper = threadIdx.x & half;

#pragma unroll
            for (int e = 0; e < half; e++) {
                const wide lower = sums[e], upper = sums[e + half];

                sums[e] = (is_upper ? upper : lower) + V::exchange(is_upper ? lower : upper, half);
            }
        }
        return sums[0];
    }

    STEP wide dot_product(const SddmmJob &job, Position own)
    {
        Position entries[TEAM];
        wide sums[TEAM] = {};

#pragma unroll
        for (int e = 0; e < TEAM; e++)
            entries[e] = {__shfl_sync(ALL_LANES, own.row, e, TEAM),
                          __shfl_sync(ALL_LANES, own.column, e, TEAM)};
#pragma unroll 1
        for (unsigned k = threadIdx.x % TEAM * N; k < job.problem.inner; k += TEAM * N)
            add_products(job, entries, k, sums);
        return V::conjugate_if(job.problem.conjugates_sum, add_across(sums));
    }

    /* The next round's position is loaded while this one's products are. */
    STEP void sample(const SddmmJob &job, int64_t first)
    {
        const sddmm &problem = job.problem;
        const int count = static_cast<int>(SPX_MIN_OF(job.nnz - first, job.rounds * THREADS));
        Position next = position_of(job, first + threadIdx.x);

        await_earlier_launch();
        for (int i = threadIdx.x; i - lane_index() < count; i += THREADS) {
            const Position own = next;

            if (i + THREADS < count)
                next = position_of(job, first + i + THREADS);

            const wide sum = dot_product(job, own);
            if (i < count)
                static_cast<T *>(problem.out)[first + i] =
                    V::blend(V::scalar_value(problem.alpha), sum, V::scalar_value(problem.beta),
                             static_cast<const T *>(problem.values) + first + i);
        }
    }
};

template <class T, int N>
__global__ void __launch_bounds__(THREADS, sizeof(T) > 4 ? 2 : RESIDENT_BLOCKS)
    sddmm_kernel(const __grid_constant__ Group<SddmmJob, GROUP_JOBS> group)
{
    const auto share = group.share();

    let_next_launch_start();
    Sampler<T, N>::sample(share.job, int64_t{share.block} * share.job.rounds * THREADS);
    group.signal.raise();
}

spx_status prepare_sddmm(context *context, task *task)
{
    const size_t size = spx_dtype_size(task->dtype);
    pattern *pattern = task->operands[1].matrix->pattern;
    Prepared *prepared;

    SPX_TRY(context_host_scratch(context, sizeof *prepared, &prepared));
    task->plan = prepared;

    auto &[described, job] = *prepared;
    SPX_TRY(pattern_rows(context, pattern, &job.rows));
    SPX_TRY(product_describe_sddmm(context, task, REPACKING, &described));
    job.problem = described.sddmm;
    job.columns = pattern->columns;
    job.u_pitch = RowPitch::of(job.problem.u.row_stride, size);
    job.v_pitch = RowPitch::of(job.problem.v.row_stride, size);
    job.nnz = pattern->nnz;
    job.rounds = static_cast<int>(SPX_MIN_OF(1 + job.nnz / THREADS / ENOUGH_BLOCKS, MOST_ROUNDS));
    task->variant = strided_is_in_words(&job.problem.u, size) && strided_is_in_words(&job.problem.v, size);
    return SPX_OK;
}

spx_status launch_sddmm(context *context, task *const *tasks, size_t count)
{
    return with_run(tasks[0]->dtype, tasks[0]->variant, [&](auto tag, auto run_length) {
        GroupLauncher<sddmm_kernel<typename decltype(tag)::type, decltype(run_length)::value>> launcher(
            context, THREADS, true);

        for (size_t t = 0; t < count; t++) {
            const auto &[described, job] = *static_cast<const Prepared *>(tasks[t]->plan);

            SPX_TRY(product_stage(context, tasks[t]->dtype, &described));
            SPX_TRY(launcher.add(job, ceil_div(job.nnz, job.rounds * THREADS)));
        }
        return launcher.flush();
    });
}

} // namespace

const kernel cuda_sddmm_kernel = {.prepare = prepare_sddmm, .launch = launch_sddmm};
