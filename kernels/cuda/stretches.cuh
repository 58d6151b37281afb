/* Stretches: a pattern cut into pieces of about equal entries, one for each warp. A stretch is up to 32 whole
 * rows of similar length, or one part of a long row. */
#pragma once

#include "kernels/cuda/arrivals.cuh"

constexpr int MOST_STRETCH_ENTRIES = 256;

struct alignas(16) StretchStart {
    int64_t first;
    int32_t row;
    int32_t slot; /* its number among the parts of split rows; -1 if it has whole rows */
};

/* A plan, which kernels take by value. */
struct Stretches {
    StretchStart *starts; /* count + 1 */
    const int64_t *offsets;
    int64_t count;
    int32_t slots, part_entries;
};

spx_status pattern_stretches(context *context, pattern *pattern, Stretches *out);

/* The least power of two that is at least n, or `most`. */
__host__ __device__ constexpr int power_of_two_over(int64_t n, int most)
{
    int power = 1;

    while (power < n && power < most)
        power *= 2;
    return power;
}

/* A stretch, as the lanes of its warp see it. */
struct Stretch {
    int64_t first;
    int row, rows, entries, slot;
    int lane_start; /* where the row with this lane's number starts, among the stretch's entries */

    __device__ Stretch(const Stretches &plan, int64_t index)
    {
        const StretchStart start = plan.starts[index], next = plan.starts[index + 1];
        const int lane = lane_index();

        first = start.first;
        row = start.row;
        slot = start.slot;
        rows = slot < 0 ? next.row - row : 1;
        entries = static_cast<int>(next.first - first);
        lane_start = lane == 0     ? 0
                     : lane < rows ? static_cast<int>(__ldg(plan.offsets + row + lane) - first)
                                   : entries;
    }

    /* The lanes that share a row: as many as there are to spare. */
    __device__ int team() const
    {
        return WARP >> (32 - __clz(rows - 1));
    }

    /* Calls visit(row, begin, end) in all lanes together. A team with no row left gets row -1 and no entries.
     */
    template <class Visit>
    __device__ void for_each_row(int team, Visit visit) const
    {
        const int shift = __ffs(team) - 1, own = lane_index() >> shift;

        for (int r = own; r - own < rows; r += WARP >> shift) {
            const int begin = __shfl_sync(ALL_LANES, lane_start, r),
                      next = __shfl_sync(ALL_LANES, lane_start, r + 1);

            visit(r < rows ? row + r : -1, begin, r + 1 < WARP ? next : entries);
        }
    }
};

/* The row that a stretch is one part of. */
struct SplitRow {
    int64_t length;
    int parts, first_slot;

    __device__ SplitRow(const Stretches &plan, const Stretch &stretch)
    {
        const int64_t first = plan.offsets[stretch.row];

        length = plan.offsets[stretch.row + 1] - first;
        parts = static_cast<int>(
            ceil_div(static_cast<uint32_t>(length), static_cast<uint32_t>(plan.part_entries)));
        first_slot = stretch.slot - static_cast<int>(stretch.first - first) / plan.part_entries;
    }

    /* A split row has at least two slots, so slots / 2 counters serve them all. */
    __device__ bool is_complete(unsigned *counters) const
    {
        return warp_arrives_last(counters + first_slot / 2, parts);
    }
};
