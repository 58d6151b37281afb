/* What SpMM and SDDMM share: how a block's lanes spread over a tile, and over the rows of a dense operand.
 *
 * A group of lanes spans a panel of columns. A team of groups takes the entries of a segment in turn. */
#pragma once

#include "kernels/cuda/run.cuh"
#include "kernels/cuda/tiles.cuh"
#include "kernels/cuda/warp.cuh"

#include <cuda_pipeline.h>

extern "C" {
#include "kernels/products.h"
}

constexpr repack_policy REPACKING = {int64_t{1} << 21, true};

/* What is not needed in the inner loops waits here, and leaves them the registers. */
struct SharedTile {
    Tile tile;
    Segment segments[MOST_TILE_SEGMENTS];
};

/* What a lane loads of a dense row at once. */
enum Reach { ONE_WORD, TWO_WORDS, FOUR_VALUES, REACHES };

/* All that a product's kernel is compiled for. A lane has RUNS runs of N columns, in each of ROWS rows. */
template <class Type, Reach REACH, bool HAS_BUNDLES>
struct Shape {
    using T = Type;
    static constexpr int N = REACH == FOUR_VALUES ? 1 : WORD_BYTES / sizeof(T);
    static constexpr int RUNS = 1 << REACH;
    static constexpr int ROWS = HAS_BUNDLES ? BUNDLE_ROWS : 1;
    static constexpr bool IS_IN_WORDS = REACH != FOUR_VALUES;

    /* Few enough for many blocks on a multiprocessor, at the price of a few spills. */
    static constexpr int REGISTERS = REACH == FOUR_VALUES && sizeof(T) > 4 ? 128
                                     : HAS_BUNDLES && sizeof(T) != 4       ? (REACH == ONE_WORD ? 80 : 128)
                                                                           : 64;
};

/* A dense operand's columns, cut into panels. */
struct Panels {
    Reach reach;
    int lane_bits; /* of a group */
    int columns;   /* of a panel */
    int count;

    static Panels of(int64_t width, size_t value_bytes, bool is_in_words, const Tiles &plan,
                     int most_words = WARP)
    {
        const int run = is_in_words ? WORD_BYTES / value_bytes : 1;
        const int64_t runs = SPX_MIN_OF(ceil_div(width, run), is_in_words ? most_words : WARP);
        const Reach reach = !is_in_words                     ? FOUR_VALUES
                            : runs > 16 && !plan.has_bundles ? TWO_WORDS
                                                             : ONE_WORD;
        int lane_bits = 0;

        while (1 << (lane_bits + reach) < runs && lane_bits < 5)
            lane_bits++;

        const int columns = run << (lane_bits + reach);
        return {reach, lane_bits, columns, static_cast<int>(ceil_div(width, columns))};
    }

    template <class S>
    __device__ Panels in_shape() const
    {
        return {reach, S::RUNS == 2 ? 4 : lane_bits, columns, count};
    }

    __device__ int lanes() const
    {
        return 1 << lane_bits;
    }

    __device__ int lane() const
    {
        return threadIdx.x & (lanes() - 1);
    }
};

/* One lane's columns of a dense matrix. */
template <class S>
class Strip
{
  public:
    using T = typename S::T;
    using Runs = Run<T, S::N>[S::RUNS];

    __device__ Strip(const strided &x, RowPitch pitch, int64_t batch, int64_t width, const Panels &panels,
                     unsigned panel)
        : pitch_(pitch), gap_(S::N << panels.lane_bits), col_stride_(S::IS_IN_WORDS ? 1 : x.col_stride)
    {
        const unsigned first = panel * panels.columns + panels.lane() * S::N;

        data_ = settled(static_cast<T *>(x.data) + batch * x.batch_stride + first * col_stride_);
        columns_left_ = static_cast<int>(width - first);
    }

    __device__ bool has(int run) const
    {
        return run * gap_ < columns_left_;
    }

    /* For a lane that has its first run. Leaves those past the last column as they are. */
    __device__ void load(Runs &runs, uint32_t key) const
    {
#pragma unroll
        for (int r = 0; r < S::RUNS; r++)
            if (r == 0 || has(r))
                runs[r] = Run<T, S::N>::cached(pitch_.row(data_, key) + r * gap_ * col_stride_);
    }

  private:
    T *data_;
    RowPitch pitch_;
    int gap_, columns_left_;
    int64_t col_stride_;
};

/* What a group does in one turn of its warp. */
struct Turn {
    Segment segment; /* of no entries if none is left */
    bool exists;
    int team, step; /* in lanes, and in entries */
    int first, end; /* among the tile's entries */
};

/* A block's tile. The pattern and its plan may be read before the launch's wait. */
class TileWork
{
  public:
    __device__ TileWork(const Tiles &plan, unsigned index, const Panels &panels, SharedTile &shared)
        : tile(plan.tiles[index]), shared_(shared), lane_bits_(panels.lane_bits)
    {
        const int spare_bits = __clz(max(tile.short_segments, 1) - 1) - __clz(blockDim.x - 1);

        team_bits_ = max(lane_bits_, min(5, spare_bits));
        for (int s = threadIdx.x; s < tile.long_segments + tile.short_segments; s += blockDim.x)
            __pipeline_memcpy_async(shared.segments + s, plan.segments + tile.first_segment + s,
                                    sizeof(Segment));
        __pipeline_commit();
        if (threadIdx.x == 0)
            shared.tile = tile;
    }

    /* Calls keep(p, load(p)) for the tile's entries, with many loads in flight. */
    template <class Load, class Keep>
    __device__ void stage(Load load, Keep keep) const
    {
        constexpr int AT_ONCE = 8;
        const int threads = blockDim.x;

#pragma unroll 1
        for (int first = threadIdx.x; first < tile.entries; first += AT_ONCE * threads) {
            decltype(load(0)) loaded[AT_ONCE];

#pragma unroll
            for (int k = 0; k < AT_ONCE; k++)
                if (first + k * threads < tile.entries)
                    loaded[k] = load(first + k * threads);
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++)
                if (first + k * threads < tile.entries)
                    keep(first + k * threads, loaded[k]);
        }
        __pipeline_wait_prior(0);
    }

    /* A long segment has a warp to itself. The others get as many lanes as the block can spare. */
    template <int AT_ONCE, class Take>
    __device__ void for_each_turn(Take take) const
    {
        const int count = tile.long_segments + tile.short_segments;

#pragma unroll 1
        for (int index = threadIdx.x - tile.long_segments * WARP;; index += blockDim.x) {
            const int bits = index < 0 ? 5 : team_bits_, s = tile.long_segments + (index >> bits);

            if (tile.long_segments + ((index & -WARP) >> bits) >= count)
                break;

            const Segment segment = s < count ? shared_.segments[s] : Segment::of(0, 0, 1, 0);
            const int team = 1 << bits, begin = segment.begin();
            take(Turn{segment, s < count, team, (team >> lane_bits_) * AT_ONCE,
                      begin + ((index & (team - 1)) >> lane_bits_) * AT_ONCE, begin + segment.length()});
        }
    }

    __device__ const Tile &kept() const
    {
        return shared_.tile;
    }

    const Tile tile;

  private:
    const SharedTile &shared_;
    int lane_bits_, team_bits_;
};

/* Tasks share a launch only if they have the same shape and threads, which decide the order of their sums. */
constexpr int SHAPES = 2 * REACHES;

inline int variant_of(const Panels &panels, const Tiles &plan, int two_word_threads)
{
    const bool is_narrow = panels.reach == ONE_WORD && panels.lane_bits < 4;
    const int threads = panels.reach == TWO_WORDS ? two_word_threads : is_narrow ? 128 : 256;

    return threads * SHAPES + panels.reach + REACHES * plan.has_bundles;
}

inline int threads_of(const task *task)
{
    return task->variant / SHAPES;
}

/* Calls body(Shape). */
template <class Body>
spx_status with_shape(const task *task, Body body)
{
    return with_type(task->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        switch (task->variant % SHAPES) {
        case ONE_WORD:
            return body(Shape<T, ONE_WORD, false>{});
        case TWO_WORDS:
            return body(Shape<T, TWO_WORDS, false>{});
        case FOUR_VALUES:
            return body(Shape<T, FOUR_VALUES, false>{});
        case REACHES + ONE_WORD:
            return body(Shape<T, ONE_WORD, true>{});
        default:
            return body(Shape<T, FOUR_VALUES, true>{});
        }
    });
}
