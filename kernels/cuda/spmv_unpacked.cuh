/* A lane's values where they lie in the CSR arrays, taken in the order that they have in its slice. So a
 * matrix that is multiplied only once need not be packed, and gives the same bits. */
#pragma once

#include "kernels/cuda/spmv_slices.cuh"

template <class T>
class UnpackedLane
{
  public:
    UnpackedLane() = default;

    __device__ UnpackedLane(const SliceLayout &layout, const int64_t *offsets, const T *values, unsigned row)
        : begin_(offsets[min(row, static_cast<unsigned>(layout.rows))]), values_(values),
          lanes_(1 << layout.lanes_log2)
    {
    }

    /* For the whole warp. The near entries are a run, with the far ones on both sides. */
    __device__ void start_near(const int32_t *columns, int base, int near, int far)
    {
        const int totals = row_total(near << 16 | far);

        near_length_ = totals >> 16;
        near_begin_ = ThreadSearch::first_true(0, near_length_ > 0 ? totals & UINT16_MAX : 0,
                                               [&](int k) { return columns[begin_ + k] >= base; });
        next_ = near_begin_ + place();
    }

    __device__ void start_far()
    {
        next_ = place();
        skipped_ = near_length_;
    }

    __device__ T take(bool exists)
    {
        const int k = next_ + (next_ >= near_begin_ ? skipped_ : 0);

        next_ += exists ? lanes_ : 0;
        return exists ? values_[begin_ + k] : T{};
    }

  private:
    __device__ int place() const
    {
        return lane_index() & (lanes_ - 1);
    }

    __device__ int row_total(int x) const
    {
        for (int mask = lanes_ / 2; mask > 0; mask /= 2)
            x += __shfl_xor_sync(ALL_LANES, x, mask);
        return x;
    }

    int64_t begin_;
    const T *values_;
    int lanes_, next_ = 0, near_begin_ = 0, near_length_ = 0, skipped_ = 0;
};
