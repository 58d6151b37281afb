/* The primitives that are not CUB's. */
#include "kernels/cuda/entry_rows.cuh"
#include "kernels/cuda/primitives.cuh"
#include "kernels/cuda/scan.cuh"
#include "kernels/steps/team.h"

namespace
{

constexpr int THREADS = 256;
constexpr int ITEMS = 4; /* of a thread */

__global__ void __launch_bounds__(THREADS) sample_rows(const EntryRows out, int64_t rows, int64_t count)
{
    if (const int64_t s = int64_t{blockIdx.x} * THREADS + threadIdx.x; s < count)
        out.samples[s] = static_cast<int32_t>(row_holding(out.offsets, 0, rows - 1, s * EntryRows::GAP));
}

__global__ void __launch_bounds__(THREADS) list_rows(int32_t *out, const EntryRows rows, int64_t count)
{
    const int64_t first = int64_t{blockIdx.x} * THREADS * ITEMS;

    for (int64_t p = first + threadIdx.x; p < min(first + THREADS * ITEMS, count); p += THREADS)
        out[p] = rows.of(p);
}

spx_status expand(context *context, int32_t *out, const int64_t *offsets, int64_t rows, int64_t count)
{
    EntryRows entry_rows;

    SPX_TRY(sample_entry_rows(context, offsets, rows, count, &entry_rows));
    return launch<list_rows>(context, {ceil_div(count, THREADS * ITEMS), THREADS}, out, entry_rows, count);
}

struct ShortScan {
    int64_t *offsets, *total;
    int count;
};

__global__ void __launch_bounds__(SCAN_THREADS) scan_few(const __grid_constant__ Group<ShortScan, 1> group)
{
    const ShortScan &job = group.share().job;

    if (const int64_t total = scan_in_block(job.offsets, job.count); job.total && threadIdx.x == 0)
        *job.total = total;
    group.signal.raise();
}

/* CUB takes two launches, and reading the total a third. */
spx_status make_offsets(context *context, int64_t *offsets, int64_t count, int64_t *total)
{
    constexpr int64_t FEW_COUNTS = 1 << 14;
    auto *pinned = reinterpret_cast<int64_t *>(context->stream->pinned->bounce);
    GroupLauncher<scan_few> launcher(context, SCAN_THREADS);

    if (count > FEW_COUNTS) {
        SPX_TRY(cuda_scan(context, offsets, count + 1));
        return total ? context_copy_host(context, total, &offsets[count], sizeof *total) : SPX_OK;
    }
    SPX_TRY(launcher.add({offsets, total ? pinned : nullptr, static_cast<int>(count)}, 1));
    SPX_TRY(launcher.flush(total != nullptr));
    if (!total)
        return SPX_OK;
    SPX_TRY(context_wait(context));
    *total = *pinned;
    return SPX_OK;
}

} // namespace

spx_status sample_entry_rows(context *context, const int64_t *offsets, int64_t rows, int64_t count,
                             EntryRows *out)
{
    const int64_t samples = ceil_div(count, EntryRows::GAP) + 1;

    out->offsets = offsets;
    SPX_TRY(SCRATCH(context, out->samples, samples));
    return launch<sample_rows>(context, {ceil_div(samples, THREADS), THREADS}, *out, rows, samples);
}

const primitives cuda_primitives = {
    .team = TEAM,
    .offsets = make_offsets,
    .sort = cuda_sort,
    .expand = expand,
    .top_positions = cuda_top_positions,
    .most_ranked = 0,
    .top_entries = cuda_top_entries,
    .transpose = cuda_transpose,
    .scatter = nullptr,
    .spread = cuda_spread,
    .sift = cuda_sift,
    .merge = cuda_merge,
    .spgemm = cuda_spgemm,
};
