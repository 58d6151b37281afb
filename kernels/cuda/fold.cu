/* out[line] = a fold of the line's elements: dot, and reduce. The tree of each sum follows from the shape or
 * the pattern alone. */
#include "kernels/cuda/prefetch.cuh"
#include "kernels/cuda/run.cuh"
#include "kernels/cuda/stretches.cuh"
#include "kernels/cuda/table.cuh"

extern "C" {
#include "kernels/folding.h"
}

namespace
{

constexpr int THREADS = 256;
constexpr int GROUP_JOBS = 16;
constexpr int BYTES_IN_FLIGHT = 64;    /* in each thread */
constexpr int THREAD_ELEMENTS = 16;    /* a dense line is shared out until each thread has about this many */
constexpr int MOST_SPLIT_BLOCKS = 528; /* a large chip runs so many at once */
constexpr int MANY_STRETCHES = 32768;  /* so a warp takes two, and asks for the second ahead */
constexpr int MOST_THREAD_PARTIALS = 32;
static_assert(MOST_SPLIT_BLOCKS / 2 <= TASK_COUNTERS);

enum Variant { ELEMENTS, WORDS, ROWS };

struct FoldJob {
    folding problem;
    Stretches
        rows; /* of a sparse matrix; else a block takes one of `parts` of THREADS / line_threads lines */
    int line_threads, parts;
    bool is_in_words; /* each line is a run of whole words, and a thread takes one word at a time */
    int warp_stretches;
    fold *partials;
    unsigned *counters;
    int64_t blocks;
};

/* A fold of real numbers has more than one part only if it is a 2-norm. */
__device__ __forceinline__ fold merge_in_team(int how, bool is_complex, fold own, int team)
{
    for (int mask = team / 2; mask > 0; mask /= 2) {
        fold other{__shfl_xor_sync(ALL_LANES, own.main, mask), 0, 0};

        if ((how == SPX_SUM && is_complex) || how == SPX_NORM2)
            other.second = __shfl_xor_sync(ALL_LANES, own.second, mask);
        if (how == SPX_NORM2)
            other.third = __shfl_xor_sync(ALL_LANES, own.third, mask);
        own = fold_merge(how, own, other);
    }
    return own;
}

__device__ fold merge_partials(int how, const fold *partials, int first, int count, int step)
{
    fold sum = fold_start(how);

#pragma unroll 4
    for (int part = first; part < count; part += step)
        sum = fold_merge(how, sum, partials[part]);
    return sum;
}

/* A thread's place in a block of dense lines. Neighbouring threads take neighbouring elements. */
struct Seat {
    int line, place, threads, gap;

    __device__ explicit Seat(const FoldJob &job) : threads(job.line_threads)
    {
        const int thread = static_cast<int>(threadIdx.x);

        gap = job.problem.stride == 1 ? 1 : THREADS / threads;
        place = thread / gap % threads;
        line = job.problem.stride == 1 ? thread / threads : thread % gap;
    }

    /* The result is at place 0. */
    __device__ fold merge(int how, fold own) const
    {
        __shared__ fold folds[THREADS];

        for (int half = threads / 2; half > 0; half /= 2) {
            if (place >= half && place < 2 * half)
                folds[threadIdx.x] = own;
            __syncthreads();
            if (place < half)
                own = fold_merge(how, own, folds[threadIdx.x + half * gap]);
        }
        return own;
    }
};

template <class T>
struct Folds : Value<T> {
    using V = Value<T>;
    using typename V::real, typename V::value, typename V::wide;
    using V::IS_COMPLEX, V::widen, V::real_part, V::imag_part, V::round_once;

#include "kernels/steps/fold_typed.h"

    /* Takes N neighbouring elements at each step. */
    template <int HOW, int N>
    STEP void add_run(fold *sum, const T *x, const T *y, int64_t first, int64_t end, int64_t step)
    {
        using Own = Run<T, N>;
        constexpr int LOADS = BYTES_IN_FLIGHT / SPX_MAX_OF(Own::BYTES, 4) / (HOW >= FOLD_DOT ? 2 : 1);

        for (int64_t p = first; p < end; p += LOADS * step) {
            Own xs[LOADS], ys[LOADS];

#pragma unroll
            for (int k = 0; k < LOADS; k++) {
                xs[k] = p + k * step < end ? Own::at(x + p + k * step) : Own{};
                ys[k] = p + k * step < end && fold_is_dot(HOW) ? Own::at(y + p + k * step) : Own{};
            }
#pragma unroll
            for (int k = 0; k < LOADS; k++)
                if (p + k * step < end)
#pragma unroll
                    for (int i = 0; i < N; i++)
                        fold_add(HOW, sum, widen(xs[k][i]), widen(ys[k][i]));
        }
    }

    template <int N>
    STEP fold fold_run(const folding &problem, int64_t first, int64_t end, int64_t step)
    {
        const auto *x = static_cast<const T *>(problem.x), *y = static_cast<const T *>(problem.y);
        fold sum = fold_start(problem.how);

#define ADD_RUN(how) add_run<how, N>(&sum, x, y, first, end, step)
        WITH_FOLD(problem.how, ADD_RUN)
        return sum;
    }

    template <int N>
    STEP void fold_lines(const FoldJob &job, unsigned block)
    {
        const folding &problem = job.problem;
        const Seat seat(job);
        const int64_t band = block / job.parts, part = block % job.parts;
        const int64_t line = band * (THREADS / seat.threads) + seat.line, first = line * problem.line_stride;
        const bool exists = line < problem.lines;
        fold sum = seat.merge(
            problem.how, fold_run<N>(problem, first + (part * seat.threads + seat.place) * N * problem.stride,
                                     exists ? first + problem.length * problem.stride : 0,
                                     job.parts * seat.threads * N * problem.stride));

        if (job.parts > 1) {
            if (exists && seat.place == 0)
                job.partials[line * job.parts + part] = sum;
            __syncthreads();
            if (!__syncthreads_or(threadIdx.x == 0 && arrives_last(job.counters + band, job.parts)))
                return;
            sum = seat.merge(problem.how, merge_partials(problem.how, job.partials + line * job.parts,
                                                         seat.place, exists ? job.parts : 0, seat.threads));
        }
        if (exists && seat.place == 0)
            fold_store(&problem, line, sum, problem.length);
    }

    STEP void finish_split_row(const FoldJob &job, const Stretch &stretch, fold sum)
    {
        const int how = job.problem.how, lane = lane_index();
        const SplitRow row(job.rows, stretch);

        if (lane == 0)
            job.partials[stretch.slot] = sum;
        if (!row.is_complete(job.counters))
            return;
        sum = merge_in_team(how, IS_COMPLEX,
                            merge_partials(how, job.partials + row.first_slot, lane, row.parts, WARP), WARP);
        if (lane == 0)
            fold_store(&job.problem, stretch.row, sum, row.length);
    }

    /* The warp reads all of a stretch at once, so that short rows do not wait for memory in turn. */
    STEP void stage(T *staged, const T *values, int count)
    {
        T own[MOST_STRETCH_ENTRIES / WARP];

#pragma unroll
        for (int k = 0; k < MOST_STRETCH_ENTRIES / WARP; k++)
            own[k] = k * WARP + lane_index() < count ? values[k * WARP + lane_index()] : T{};
#pragma unroll
        for (int k = 0; k < MOST_STRETCH_ENTRIES / WARP; k++)
            staged[k * WARP + lane_index()] = own[k];
        __syncwarp();
    }

    template <int HOW>
    STEP fold fold_staged(const T *staged, int first, int end, int team)
    {
        fold sum = fold_start(HOW);

#pragma unroll 2
        for (int p = first; p < end; p += team)
            fold_add(HOW, &sum, widen(staged[p]), wide{});
        return merge_in_team(HOW, IS_COMPLEX, sum, team);
    }

    STEP void fold_stretch(const FoldJob &job, const Stretch &stretch, T *staged)
    {
        const int team = stretch.team(), place = threadIdx.x & (team - 1);

        if (job.problem.how != FOLD_LENGTH)
            stage(staged, static_cast<const T *>(job.problem.x) + stretch.first, stretch.entries);
        stretch.for_each_row(team, [&](int row, int begin, int end) {
            fold sum{};

#define FOLD_STAGED(how) sum = fold_staged<how>(staged, begin + place, end, team)
            WITH_FOLD(job.problem.how, FOLD_STAGED)
            if (stretch.slot >= 0)
                finish_split_row(job, stretch, sum);
            else if (row >= 0 && place == 0)
                fold_store(&job.problem, row, sum, end - begin);
        });
    }
};

template <class T, int N>
__global__ void __launch_bounds__(THREADS, 4)
    fold_lines(const __grid_constant__ Group<FoldJob, GROUP_JOBS> group)
{
    const auto share = group.share();

    Folds<T>::template fold_lines<N>(share.job, share.block);
    group.signal.raise();
}

template <class T>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(sizeof(T) < 16 ? 6 : 3, THREADS))
    fold_rows(const __grid_constant__ Group<FoldJob, GROUP_JOBS> group)
{
    __shared__ uint4 staged[THREADS / WARP][MOST_STRETCH_ENTRIES * sizeof(T) / sizeof(uint4)];
    const auto share = group.share();
    const FoldJob &job = share.job;
    const int64_t first = (int64_t{share.block} * (THREADS / WARP) + warp_index()) * job.warp_stretches,
                  end = min(first + job.warp_stretches, job.rows.count);

    if (first + 1 < end && lane_index() == 0) {
        const StretchStart from = job.rows.starts[first + 1], to = job.rows.starts[end];
        const T *values = static_cast<const T *>(job.problem.x);

        prefetch(values + from.first, values + to.first);
        prefetch(job.rows.offsets + from.row, job.rows.offsets + to.row);
    }
    for (int64_t index = first; index < end; index++) {
        __syncwarp();
        Folds<T>::fold_stretch(job, Stretch(job.rows, index), reinterpret_cast<T *>(staged[warp_index()]));
    }
    group.signal.raise();
}

spx_status divide_lines(context *context, FoldJob &job, size_t value_bytes)
{
    const folding &problem = job.problem;
    const int64_t wanted_threads = ceil_div(problem.length, THREAD_ELEMENTS);
    const int least_lines = problem.stride == 1 ? 1 : power_of_two_over(problem.lines, WARP);

    job.is_in_words = problem.stride == 1 && problem.length * value_bytes % sizeof(uint4) == 0;
    job.line_threads = power_of_two_over((job.is_in_words ? 1 : 2) * wanted_threads, THREADS / least_lines);

    const int64_t bands = ceil_div(problem.lines, THREADS / job.line_threads);
    const int64_t most_parts =
        SPX_MIN_OF(MOST_SPLIT_BLOCKS / SPX_MAX_OF(bands, 1), MOST_THREAD_PARTIALS * job.line_threads);

    job.parts = static_cast<int>(SPX_MAX_OF(1, SPX_MIN_OF(wanted_threads / job.line_threads, most_parts)));
    job.blocks = bands * job.parts;
    return job.parts > 1 ? SCRATCH(context, job.partials, problem.lines * job.parts) : SPX_OK;
}

spx_status prepare_fold(context *context, task *task)
{
    FoldJob *job;
    pattern *rows;

    SPX_TRY(context_host_scratch(context, sizeof *job, &job));
    task->plan = job;
    SPX_TRY(task_folding(context, task, &job->problem, &rows));
    if (!rows) {
        SPX_TRY(divide_lines(context, *job, spx_dtype_size(task->dtype)));
        task->variant = job->is_in_words ? WORDS : ELEMENTS;
        return SPX_OK;
    }
    task->variant = ROWS;
    SPX_TRY(pattern_stretches(context, rows, &job->rows));
    job->warp_stretches = job->rows.count > MANY_STRETCHES ? 2 : 1;
    job->blocks = ceil_div(job->rows.count, THREADS / WARP * job->warp_stretches);
    if (job->rows.slots > 0)
        SPX_TRY(SCRATCH(context, job->partials, job->rows.slots));
    return reserve_counters(context, task, job->rows.slots / 2);
}

template <auto Kernel>
spx_status launch_jobs(context *context, task *const *tasks, size_t count)
{
    GroupLauncher<Kernel> launcher(context, THREADS);

    for (size_t t = 0; t < count; t++) {
        FoldJob job = *static_cast<const FoldJob *>(tasks[t]->plan);

        job.counters = counters_of(context, tasks, t);
        SPX_TRY(launcher.add(job, job.blocks));
    }
    return launcher.flush();
}

spx_status launch_folds(context *context, task *const *tasks, size_t count)
{
    return with_type(tasks[0]->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        return (tasks[0]->variant == ROWS    ? launch_jobs<fold_rows<T>>
                : tasks[0]->variant == WORDS ? launch_jobs<fold_lines<T, sizeof(uint4) / sizeof(T)>>
                                             : launch_jobs<fold_lines<T, 1>>)(context, tasks, count);
    });
}

} // namespace

const kernel cuda_fold_kernel = {.prepare = prepare_fold, .launch = launch_folds};
