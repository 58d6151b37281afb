/* New values on a known structure whose rows are short and whose runs are long. A group of lanes sums a row
 * in shared memory, a stroke at a time, so its loads of B are of neighbours. Building the strokes is for a
 * lane. */
#include "kernels/cuda/prefetch.cuh"
#include "kernels/cuda/spgemm_map.cuh"
#include "kernels/cuda/spgemm_sums.cuh"

namespace sparse_product
{
namespace
{

constexpr int THREADS = 128;
constexpr int LOADS = 8;          /* strokes that a group loads at once */
constexpr int PREFETCHED = 256;   /* strokes of a row */
constexpr int MOST_SUMS = 3584;   /* of a block */
constexpr int WIDE_RUN = 20;      /* from this mean length on, a stroke takes a whole warp */
constexpr int LEAST_TERMS = 2;    /* of an entry, on average */
constexpr double LEAST_USE = 0.5; /* of the strokes' lanes */

/* Building ***********************************************************************************************/

/* A warp takes a row. */
__global__ void __launch_bounds__(THREADS)
    count_strokes(const __grid_constant__ Job job, Strokes map, int *longest)
{
    const int64_t row = own_item() / WARP;
    int64_t count = 0;

    if (row >= job.end_row)
        return;
    for (int64_t p = job.a.offsets[row] + lane_index(); p < job.a.offsets[row + 1]; p += WARP)
        count += ceil_div(static_cast<unsigned>(Run::of_entry(job, p).length), map.lanes);
    map.firsts[row] = warp_total(count);

    const int length = job.a.length(row) < Stroke::MOST_RUNS ? job.c.length(row) : INT32_MAX;
    if (lane_index() == 0 && length > *longest)
        atomicMax(longest, length);
}

__global__ void __launch_bounds__(THREADS) list_strokes(const __grid_constant__ Job job, Strokes map)
{
    const int64_t row = own_item() / WARP;

    if (row >= job.end_row)
        return;

    const int32_t *columns = job.c.columns + job.c.offsets[row];
    int64_t next = map.firsts[row];
    for (int k = 0, runs = job.a.length(row), entries = job.c.length(row); k < runs; k++) {
        const Run run = Run::of_entry(job, job.a.offsets[row] + k);

        for (int n = lane_index(); n < run.length; n += WARP) {
            const int32_t column = job.b.columns[run.start + n];

            map.places[next * map.lanes + n] =
                ThreadSearch::first_true(0, entries, [&](int place) { return columns[place] >= column; });
            if (n % map.lanes == 0)
                map.strokes[next + n / map.lanes] = {static_cast<uint32_t>(run.start + n),
                                                     static_cast<uint32_t>(k) << Stroke::LENGTH_BITS |
                                                         min(run.length - n, map.lanes)};
        }
        next += ceil_div(run.length, map.lanes);
    }
}

/* Summing ************************************************************************************************/

struct Refresh {
    Strokes map;
    const int64_t *a_offsets, *c_offsets;
    const void *a, *b;
    void *c;
    int64_t rows;
    scalar alpha;
};

/* A group of lanes. A warp's groups go in step. */
template <class T, int LANES>
class RowSum
{
    using V = Value<T>;
    using wide = typename V::wide;

  public:
    struct alignas(16) Lead {
        uint32_t first_in_b;
        int last; /* its length, less one */
        wide factor;
    };

    __device__ static void work(const Refresh &job, int64_t row, Lead *leads, wide *sums)
    {
        const int64_t next_row = min(row + 1, job.rows), first = job.map.firsts[row],
                      start = job.c_offsets[row];
        const int count = static_cast<int>(job.map.firsts[next_row] - first);
        const int entries = static_cast<int>(job.c_offsets[next_row] - start), most = warp_max(count);
        const T *a = static_cast<const T *>(job.a) + job.a_offsets[row];
        const Stroke *strokes = job.map.strokes + first;
        const uint16_t *places = job.map.places + first * LANES;
        const auto fetch = [&](int n) { return n < count ? strokes[n] : Stroke{1, 0}; };
        Stroke stroke = fetch(own());

        if (own() == 0)
            prefetch(places, places + min(count, PREFETCHED) * LANES);
#pragma unroll 1
        for (int n = own(); n < entries; n += LANES)
            sums[n] = {};
        for (int done = 0; done < most; done += LANES) {
            leads[own()] = {stroke.first_in_b, stroke.length() - 1,
                            stroke.tag ? V::widen(a[stroke.tag >> Stroke::LENGTH_BITS]) : wide{}};
            stroke = fetch(done + LANES + own());
            __syncwarp();
#pragma unroll 1
            for (int k = 0; k < min(most - done, LANES); k += LOADS)
                add(job, leads + k, places + int64_t{min(done + k, count)} * LANES + own(), sums);
        }

        const wide alpha = V::scalar_value(job.alpha);
#pragma unroll 1
        for (int n = own(); n < entries; n += LANES)
            ::Run<T, 1>::of({V::narrow(V::scaled(alpha, sums[n]))})
                .store(static_cast<T *>(job.c) + start + n);
    }

  private:
    __device__ static int own()
    {
        return threadIdx.x % LANES;
    }

    /* Every entry has a term, so sums may start from 0 and still get the bits that Sum gives. Lanes past
     * a stroke's end load all the same, which spares a branch, and get the place -1. */
    __device__ static void add(const Refresh &job, const Lead *leads, const uint16_t *places, wide *sums)
    {
        const T *b = static_cast<const T *>(job.b);
        T values[LOADS];
        int own_places[LOADS];

#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            const int last = leads[k].last;

            own_places[k] = places[k * LANES] | (last - own()) >> 31;
            values[k] = b[leads[k].first_in_b + min(own(), last)];
        }
#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            __syncwarp();
            if (own_places[k] >= 0)
                sums[own_places[k]] += V::multiply(leads[k].factor, V::widen(values[k]));
        }
        __syncwarp();
    }
};

template <class T, int LANES>
__global__ void __launch_bounds__(THREADS, sizeof(T) > 8 ? 1 : blocks_that_fit(9, THREADS))
    sum_rows(const __grid_constant__ Group<Refresh, 24> group)
{
    using Us = RowSum<T, LANES>;
    __shared__ Cells<typename Us::Lead, THREADS> leads;
    const auto [job, block, blocks] = group.share();
    const int seat = threadIdx.x / LANES;

    let_next_launch_start();
    await_earlier_launch();
    Us::work(job, min(int64_t{block} * (THREADS / LANES) + seat, job.rows), &leads[seat * LANES],
             shared_items<typename Value<T>::wide>() + seat * (job.map.longest_row + 1));
    group.signal.raise();
}

template <class T, int LANES>
spx_status launch_as(context *context, task *const *tasks, size_t count)
{
    constexpr int ROWS = THREADS / LANES;
    GroupLauncher<sum_rows<T, LANES>> launcher(context, THREADS, true);

    for (size_t t = 0; t < count; t++) {
        const spgemm in = spgemm_of_task(tasks[t]);
        const Strokes &map = static_cast<const Map *>(tasks[t]->plan)->strokes;

        SPX_TRY(launcher.add({map, in.a->pattern->offsets, in.structure->offsets, in.a->values, in.b->values,
                              tasks[t]->operands[0].data, in.structure->rows, in.alpha},
                             ceil_div(in.structure->rows, ROWS),
                             ROWS * (map.longest_row + 1) * sizeof(typename Value<T>::wide)));
    }
    return launcher.flush();
}

} // namespace

spx_status try_strokes(context *context, plan *plan, const spgemm &operands, const Job &job, int64_t products,
                       size_t most_bytes, Strokes *out)
{
    const int64_t rows = job.end_row;
    const Grid grid = grid_over(rows * WARP, THREADS);
    Strokes map = {.lanes = products < WIDE_RUN * operands.a->pattern->nnz ? WARP / 2 : WARP};
    int64_t *firsts;
    int *longest;

    if (products < LEAST_TERMS * operands.structure->nnz)
        return SPX_OK;
    SPX_TRY(SCRATCH(context, firsts, rows + 1));
    SPX_TRY(SCRATCH(context, longest, 1));
    SPX_TRY(context_zero(context, longest, sizeof *longest));
    map.firsts = firsts;
    SPX_TRY(launch<count_strokes>(context, grid, job, map, longest));
    SPX_TRY(counts_to_offsets(context, firsts, rows, &map.count));
    SPX_TRY(context_copy_host(context, &map.longest_row, longest, sizeof *longest));
    if (map.longest_row > MOST_SUMS / (THREADS / map.lanes) || products < LEAST_USE * map.count * map.lanes ||
        map.bytes() > most_bytes)
        return SPX_OK;

    SPX_TRY(PLAN_ALLOCATE(context, plan, map.places, (map.count + LOADS) * map.lanes));
    SPX_TRY(PLAN_ALLOCATE(context, plan, map.strokes, map.count));
    SPX_TRY(PLAN_ALLOCATE(context, plan, map.firsts, rows + 1));
    SPX_TRY(context_copy(context, map.firsts, firsts, (rows + 1) * sizeof *firsts));
    SPX_TRY(context_zero(context, map.places, (map.count + LOADS) * map.lanes * sizeof *map.places));
    *out = map;
    return launch<list_strokes>(context, grid, job, map);
}

spx_status launch_strokes(context *context, task *const *tasks, size_t count)
{
    const bool is_wide = static_cast<const Map *>(tasks[0]->plan)->strokes.lanes == WARP;

    return with_type(tasks[0]->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        return is_wide ? launch_as<T, WARP>(context, tasks, count)
                       : launch_as<T, WARP / 2>(context, tasks, count);
    });
}

} // namespace sparse_product
