/* Cutting a pattern into stretches: each run of 32 rows is halved until its pieces suit a warp. */
#include "kernels/cuda/stretches.cuh"

extern "C" {
#include "kernels/primitives.h"
}

namespace
{

constexpr int THREADS = 256;
constexpr int ENOUGH_STRETCHES = 8192; /* to fill the chip; smaller patterns get shorter stretches */
constexpr int LEAST_STRETCH_ENTRIES = 64;
constexpr int LEAST_PART_ENTRIES = 128; /* below this, a second warp costs more than it saves */
constexpr int LONGEST_ROW_FRACTION = 2; /* of a stretch of many rows, where one team works alone on each */

/* One scan counts both: stretches in the low half, and slots in the high one. */
constexpr int64_t ONE_SLOT = int64_t{1} << 32;

struct Cutting {
    const int64_t *offsets;
    int64_t rows;
    int entries, part_entries;

    __device__ bool suits_a_warp(int64_t first, int run) const
    {
        const int64_t end = SPX_MIN_OF(first + run, rows);
        const int longest = entries / max(1, min(run / 2, LONGEST_ROW_FRACTION));

        if (offsets[end] - offsets[first] > entries)
            return false;
        for (int64_t i = first; i < end; i++)
            if (offsets[i + 1] - offsets[i] > longest)
                return false;
        return true;
    }

    /* What starts at row i. */
    __device__ int64_t count(int64_t i) const
    {
        const int64_t parts = ceil_div(offsets[i + 1] - offsets[i], part_entries);

        if (parts > 1)
            return parts + parts * ONE_SLOT;
        for (int run = WARP; i % run != 0; run /= 2)
            if (suits_a_warp(i - i % run, run))
                return 0;
        return 1;
    }
};

__global__ void __launch_bounds__(THREADS) count_stretches(Cutting cutting, int64_t *counts)
{
    const int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x;

    if (i < cutting.rows)
        counts[i] = cutting.count(i);
}

__global__ void __launch_bounds__(THREADS)
    place_stretches(Stretches plan, int64_t rows, const int64_t *before)
{
    const int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x;

    if (i > rows)
        return;

    const int64_t count = i < rows ? (before[i + 1] - before[i]) % ONE_SLOT : 1;
    for (int64_t part = 0; part < count; part++)
        plan.starts[before[i] % ONE_SLOT + part] = {
            plan.offsets[i] + part * plan.part_entries, static_cast<int32_t>(i),
            static_cast<int32_t>(count > 1 ? before[i] / ONE_SLOT + part : -1)};
}

spx_status build_stretches(context *context, plan *plan, void *owner, void *payload)
{
    const auto &source = *static_cast<const pattern *>(owner);
    auto &out = *static_cast<Stretches *>(payload);
    const int entries = SPX_MAX_OF(LEAST_STRETCH_ENTRIES,
                                   power_of_two_over(source.nnz / ENOUGH_STRETCHES, MOST_STRETCH_ENTRIES));
    const Cutting cutting{source.offsets, source.rows, entries, SPX_MAX_OF(entries, LEAST_PART_ENTRIES)};
    const Grid grid{ceil_div(source.rows + 1, THREADS), THREADS};
    int64_t *counts, total;

    SPX_TRY(SCRATCH(context, counts, source.rows + 1));
    SPX_TRY(launch<count_stretches>(context, grid, cutting, counts));
    SPX_TRY(counts_to_offsets(context, counts, source.rows, &total));
    out = {nullptr, source.offsets, total % ONE_SLOT, static_cast<int32_t>(total / ONE_SLOT),
           cutting.part_entries};
    SPX_TRY(PLAN_ALLOCATE(context, plan, out.starts, out.count + 1));
    return launch<place_stretches>(context, grid, out, source.rows, counts);
}

} // namespace

spx_status pattern_stretches(context *context, pattern *pattern, Stretches *out)
{
    static const plan_type type = {sizeof(Stretches), build_stretches};
    const Stretches *kept;

    SPX_TRY(pattern_plan(context, pattern, PATTERN_STRETCHES, &type, &kept));
    *out = *kept;
    return SPX_OK;
}
