/* ILU(0): for each entry (i, k) left of the diagonal in turn, a[i, k] /= u[k, k] and a[i, :] -= a[i, k] u[k,
 * :]. Two kernels do it, with the same bits: one follows a tape, and one works entry by entry where there is
 * none. */
#pragma once

#include "kernels/cuda/handover.cuh"
#include "kernels/cuda/levels.cuh"

namespace incomplete_lu
{

constexpr int WARPS = 8, THREADS = WARPS * WARP;

template <class T>
struct Rules : Value<T> {
    using V = Value<T>;
    using typename V::real, typename V::wide;
    using V::IS_COMPLEX, V::real_part, V::imag_part, V::make_wide, V::conjugate;

#include "kernels/solve/elimination_typed.h"
};

struct Job {
    elimination given;
    LevelOrder order;
    void *work; /* a value for each entry, for rows that do not fit into shared memory */
    const volatile bool *alarm;
    Tickets tickets;

    Grid grid(const context *context, size_t warp_bytes) const
    {
        return {tickets.blocks(context, order.depth), THREADS, WARPS * warp_bytes};
    }
};

/* Divides the row's entry `factor` by the value at `source`, if `place` is that entry. Or else subtracts the
 * product of the two from the entry `place`. */
struct alignas(8) Operation {
    uint32_t source;
    uint16_t factor, place;
};

struct alignas(16) TapedRow {
    uint32_t begin;
    uint16_t length, split;
    uint32_t first, count; /* of its operations */
};

/* A plan of the pattern. */
struct Tape {
    TapedRow *rows; /* in level order; NULL if the tape would be too long */
    Operation *operations;
    int longest; /* row */
};

spx_status pattern_tape(context *context, const Job &job, const Tape **out);
spx_status launch_entries(context *context, const Job &job);

template <class T>
__device__ T from_lane(T x, int lane)
{
    if constexpr (Value<T>::IS_COMPLEX)
        return {from_lane(x.real(), lane), from_lane(x.imag(), lane)};
    else
        return __shfl_sync(ALL_LANES, x, lane);
}

/* One row may take long, so what bounds a wait is the alarm. For a whole warp. */
class Vigil
{
  public:
    __device__ explicit Vigil(const volatile bool *alarm) : alarm_(alarm)
    {
    }

    __device__ void look()
    {
        has_given_up_ = __any_sync(ALL_LANES, lane_index() == 0 && *alarm_);
    }

    __device__ bool goes_on(unsigned &polls)
    {
        if (++polls % 8192 == 0)
            look();
        return !has_given_up_;
    }

    __device__ bool has_given_up() const
    {
        return has_given_up_;
    }

  private:
    const volatile bool *alarm_;
    bool has_given_up_ = false;
};

} // namespace incomplete_lu
