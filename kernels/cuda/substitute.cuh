/* What the kernels that solve on the layouts of schedule.cuh are given. */
#pragma once

#include "kernels/cuda/schedule.cuh"

template <class T>
struct PackedJob {
    Schedule schedule;
    const LaneValues<T> *values;
    const T *pivots, *b;
    T *x;
    int64_t count_stride;
    unsigned last_row, row_bytes, count;
    bool upper;
    unsigned *tickets;

    static PackedJob of(const context *context, const substitution &given)
    {
        const auto &packed = *static_cast<const PackedTriangle *>(given.plan);

        return {packed.schedule,
                static_cast<const LaneValues<T> *>(packed.values),
                static_cast<const T *>(given.pivots),
                static_cast<const T *>(given.b),
                static_cast<T *>(given.x),
                given.count_stride,
                static_cast<unsigned>(given.triangle.rows - 1),
                static_cast<unsigned>(given.row_stride * sizeof(T)),
                static_cast<unsigned>(given.count),
                given.upper,
                context->stream->counters};
    }
};
