/* Building the sweeps: see whether they pay, give each row its slots, sort the entries, and cut the strides.
 */
#include "kernels/cuda/spmv_sweeps.cuh"

extern "C" {
#include "kernels/primitives.h"
#include "kernels/step.h"
}

#include <cmath>
#include <cstdlib>

namespace
{

constexpr int THREADS = 256;
constexpr int CHIP_BLOCKS = 132; /* fixed, since the layout decides the bits of a result */
constexpr int64_t LEAST_ENTRIES = 3 << 20;
constexpr int MOST_ROW_SLOTS = 1024; /* one thread adds them up */
constexpr int SECTOR_BITS = 2;       /* the elements of x that come from L2 together */
constexpr int LINE_BITS = 4;         /* entries need no order among these */
constexpr int SAMPLES = 64, SAMPLE_ENTRIES = 4096;

/* Each block counts the sectors of x that one run of entries touches. A few of them share a mark. */
__global__ void __launch_bounds__(THREADS) sample_kernel(const int32_t *columns, int64_t nnz, int *sectors)
{
    constexpr int MARK_BITS = 17;
    __shared__ unsigned marks[(1 << MARK_BITS) / WARP];
    int own = 0;

    columns += (nnz - SAMPLE_ENTRIES) / SAMPLES * blockIdx.x;
    for (int i = threadIdx.x; i < (1 << MARK_BITS) / WARP; i += THREADS)
        marks[i] = 0;
    __syncthreads();
    for (int p = threadIdx.x; p < SAMPLE_ENTRIES; p += THREADS) {
        const unsigned mark = (columns[p] >> SECTOR_BITS) * 0x9e3779b1U >> (32 - MARK_BITS),
                       bit = 1U << mark % WARP;

        own += !(atomicOr(&marks[mark / WARP], bit) & bit);
    }
    atomicAdd(sectors, own);
}

/* About how many sectors of x slices would fetch from L2. */
spx_status estimate_slices(context *context, const pattern &a, double *out)
{
    int *counter, sectors;

    SPX_TRY(SCRATCH(context, counter, 1));
    SPX_TRY(context_zero(context, counter, sizeof *counter));
    SPX_TRY(launch<sample_kernel>(context, {SAMPLES, THREADS}, a.columns, a.nnz, counter));
    SPX_TRY(context_copy_host(context, &sectors, counter, sizeof sectors));
    *out = static_cast<double>(a.nnz) * sectors / (SAMPLES * SAMPLE_ENTRIES);
    return SPX_OK;
}

/* Counts sectors too: those of x that each band touches, if at random, and the partial sums, out and in. */
bool sweeps_pay(const pattern &a, int64_t slots, double slice_sectors)
{
    const int64_t bands = ceil_div(slots, BAND_SLOTS), windows = ceil_div(a.cols, 1 << WINDOW_BITS);
    const auto within_reach = static_cast<double>(bands * ceil_div(a.cols, 1 << SECTOR_BITS));
    const double of_x = -within_reach * std::expm1(-static_cast<double>(a.nnz) / within_reach);
    const auto of_sums = static_cast<double>(2 * SweepLayout::partials_at(CHIP_BLOCKS, bands) >> SECTOR_BITS);

    return bands <= UINT16_MAX && bands * windows <= a.nnz / (CHUNK_ENTRIES / 2) &&
           of_x + of_sums < 0.9 * slice_sectors;
}

struct Planner {
    const int64_t *offsets;
    const int32_t *columns;
    int64_t nnz, windows;
    int32_t *rows;      /* of each entry; then what it is sorted by */
    uint32_t *places;   /* among its row's entries in its window; then its key */
    int64_t *row_slots; /* counts; then offsets */
};

/* A row that needs too many slots asks for so many that sweeps do not pay. */
__global__ void __launch_bounds__(THREADS) place_kernel(const Planner planner)
{
    const int64_t p = own_item();

    if (p >= planner.nnz)
        return;

    const int32_t row = planner.rows[p], window = planner.columns[p] >> WINDOW_BITS;
    const auto is_inside = [&](int64_t q) { return planner.columns[q] >> WINDOW_BITS >= window; };
    const int64_t begin = planner.offsets[row];
    const int64_t place =
        p > begin && is_inside(p - 1) ? p - ThreadSearch::first_true(begin, p - 1, is_inside) : 0;
    const int64_t slots = place / ROUNDS + 1;

    planner.places[p] = static_cast<uint32_t>(place);
    if (p == begin || (place > 0 && place % ROUNDS == 0))
        atomicMax(reinterpret_cast<long long *>(&planner.row_slots[row]),
                  slots > MOST_ROW_SLOTS ? INT32_MAX : slots);
}

__global__ void __launch_bounds__(THREADS) key_kernel(const Planner planner)
{
    const int64_t p = own_item();

    if (p >= planner.nnz)
        return;

    const uint32_t place = planner.places[p], window = planner.columns[p] >> WINDOW_BITS,
                   column = planner.columns[p] % (1 << WINDOW_BITS);
    const auto slot = static_cast<uint32_t>(planner.row_slots[planner.rows[p]] + place / ROUNDS);
    const int64_t cell = slot / BAND_SLOTS * planner.windows + window;

    planner.places[p] = SweepKey::of(slot % BAND_SLOTS, place % ROUNDS, column).bits;
    planner.rows[p] = static_cast<int32_t>(cell << (WINDOW_BITS - LINE_BITS) | column >> LINE_BITS);
}

/* A stride starts with each cell, which is a band's window, and with each chunk. A thread takes a cell. */
__global__ void __launch_bounds__(THREADS)
    stride_kernel(const SweepLayout layout, const int32_t *sorted, int64_t nnz, int64_t windows)
{
    const int64_t cell = own_item();
    const auto start_of = [&](int64_t c) {
        return ThreadSearch::first_true(
            int64_t{0}, nnz, [&](int64_t p) { return sorted[p] >> (WINDOW_BITS - LINE_BITS) >= c; });
    };

    if (cell > layout.bands * windows)
        return;

    const int64_t first = start_of(cell), end = start_of(cell + 1);
    if (cell % windows == 0)
        layout.band_strides[cell / windows] = static_cast<int32_t>(cell + first / CHUNK_ENTRIES);
    for (int64_t chunk = first / CHUNK_ENTRIES; chunk <= end / CHUNK_ENTRIES; chunk++)
        layout.strides[cell + chunk] = {static_cast<uint32_t>(max(first, chunk * CHUNK_ENTRIES)),
                                        static_cast<uint16_t>(cell / windows),
                                        static_cast<uint16_t>(cell % windows)};
}

constexpr int REORDERED = 8; /* by a thread */

/* An entry moves only within its band, which stays in L2 while blocks go in order. */
template <class Word>
__global__ void __launch_bounds__(THREADS)
    reorder_kernel(Word *__restrict__ out, const Word *__restrict__ in, const int32_t *order, int64_t count)
{
    const int64_t first = int64_t{blockIdx.x} * THREADS * REORDERED;
    Word own[REORDERED];

#pragma unroll
    for (int k = 0; k < REORDERED; k++)
        own[k] = in[stream_in(order + min(first + k * THREADS + threadIdx.x, count - 1))];
#pragma unroll
    for (int k = 0; k < REORDERED; k++)
        if (const int64_t p = first + k * THREADS + threadIdx.x; p < count)
            __stcs(out + p, own[k]);
}

template <class Word>
spx_status reorder(context *context, void *out, const void *in, const int32_t *order, int64_t count)
{
    return launch<reorder_kernel<Word>>(context, {ceil_div(count, THREADS * REORDERED), THREADS},
                                        static_cast<Word *>(out), static_cast<const Word *>(in), order,
                                        count);
}

spx_status count_slots(context *context, const pattern &a, Planner &planner, int64_t *slots)
{
    SPX_TRY(SCRATCH(context, planner.rows, a.nnz));
    SPX_TRY(SCRATCH(context, planner.places, a.nnz));
    SPX_TRY(SCRATCH(context, planner.row_slots, a.rows + 1));
    SPX_TRY(context_zero(context, planner.row_slots, a.rows * sizeof *planner.row_slots));
    SPX_TRY(expand_offsets(context, planner.rows, a.offsets, a.rows, a.nnz));
    SPX_TRY(launch<place_kernel>(context, grid_over(a.nnz, THREADS), planner));
    return counts_to_offsets(context, planner.row_slots, a.rows, slots);
}

spx_status allocate(context *context, plan *plan, const Planner &planner, SweepLayout &layout)
{
    const int64_t strides = layout.bands * planner.windows + planner.nnz / CHUNK_ENTRIES;
    const int64_t waves = ceil_div(strides, CHIP_BLOCKS * MOST_BLOCK_STRIDES);

    layout.stride_count = static_cast<int32_t>(strides);
    layout.block_strides = static_cast<int32_t>(ceil_div(strides, CHIP_BLOCKS * waves));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.keys, planner.nnz));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.order, planner.nnz));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.row_slots, int64_t{layout.rows} + 1));
    SPX_TRY(PLAN_ALLOCATE(context, plan, layout.strides, strides + 1));
    return PLAN_ALLOCATE(context, plan, layout.band_strides, layout.bands + 1);
}

spx_status fill(context *context, const Planner &planner, const SweepLayout &layout)
{
    const int64_t nnz = planner.nnz, cells = layout.bands * planner.windows;
    const shift_indices_step narrow = {indices_32(layout.row_slots), indices_64(planner.row_slots), 0};
    auto *sorted = reinterpret_cast<int32_t *>(layout.keys);

    SPX_TRY(run_step(context, STEP_shift_indices, SPX_F64, &narrow, int64_t{layout.rows} + 1));
    SPX_TRY(launch<key_kernel>(context, grid_over(nnz, THREADS), planner));
    SPX_TRY(sort_pairs(context, {nnz,
                                 bits_under(cells) + WINDOW_BITS - LINE_BITS,
                                 indices_32(planner.rows),
                                 indices_32(sorted),
                                 {},
                                 indices_32(layout.order)}));
    SPX_TRY(
        launch<stride_kernel>(context, grid_over(cells + 1, THREADS), layout, sorted, nnz, planner.windows));
    return reorder<uint32_t>(context, layout.keys, planner.places, layout.order, nnz);
}

/* Leaves the layout without bands if sweeps do not pay. */
spx_status build_sweeps(context *context, plan *plan, void *owner, void *payload)
{
    const auto &a = *static_cast<const pattern *>(owner);
    auto &layout = *static_cast<SweepLayout *>(payload);
    Planner planner{a.offsets, a.columns, a.nnz, ceil_div(a.cols, 1 << WINDOW_BITS)};
    double slice_sectors;
    int64_t slots;

    SPX_TRY(estimate_slices(context, a, &slice_sectors));
    if (slice_sectors < 0.5 * static_cast<double>(a.nnz))
        return SPX_OK;
    SPX_TRY(count_slots(context, a, planner, &slots));
    if (!sweeps_pay(a, slots, slice_sectors))
        return SPX_OK;
    layout.rows = static_cast<int32_t>(a.rows);
    layout.bands = static_cast<int32_t>(ceil_div(slots, BAND_SLOTS));
    SPX_TRY(allocate(context, plan, planner, layout));
    return fill(context, planner, layout);
}

} // namespace

spx_status sweeps_plan(context *context, const matrix &a, const SweepLayout **out)
{
    static const plan_type type = {sizeof(SweepLayout), build_sweeps};
    constexpr size_t SHARED_BYTES = BAND_SLOTS * MOST_SUM_BYTES + (MOST_BLOCK_STRIDES + 1) * sizeof(Stride);
    const SweepLayout *layout = nullptr;

    if (a.pattern->nnz >= LEAST_ENTRIES && !needs_64_bits(a.pattern->nnz + CHUNK_ENTRIES) &&
        spx_dtype_size(a.dtype) <= MOST_SUM_BYTES &&
        static_cast<size_t>(device_of(context).shared_memory_bytes) >= SHARED_BYTES)
        SPX_TRY(pattern_plan(context, a.pattern, PATTERN_SWEEPS, &type, &layout));
    *out = layout && layout->bands > 0 ? layout : nullptr;
    return SPX_OK;
}

spx_status sweeps_pack(context *context, plan *plan, const pattern &a, SpmvPlan &out)
{
    constexpr decltype(&reorder<Code>) by_size[] = {reorder<Code>, reorder<uint16_t>, reorder<uint32_t>,
                                                    reorder<uint2>};
    const size_t size = out.values.size_bytes;

    SPX_TRY(plan_allocate(context, plan, a.nnz, size, &out.packed));
    return by_size[__builtin_ctzll(size)](context, out.packed, out.values.data, out.sweeps->order, a.nnz);
}
