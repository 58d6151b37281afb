/* What SpMM and SDDMM share. A group of lanes takes a segment, and spans a panel of a dense operand's
 * columns. */
#pragma once

#include "kernels/cuda/run.cuh"
#include "kernels/cuda/tiles.cuh"
#include "kernels/cuda/warp.cuh"

extern "C" {
#include "kernels/products.h"
}

constexpr repack_policy REPACKING = {int64_t{3} << 20, true};
constexpr int LINE_LANES = 8; /* whose words make up a cache line */
constexpr int TILE_THREADS = 128, WAVE_THREADS = 512;

/* What a lane loads of a dense row at once. Two words are a cache line apart, and two halves half of one. */
enum Reach { ONE_WORD, TWO_WORDS, TWO_HALVES, ONE_VALUE, FOUR_VALUES, REACHES };

constexpr bool is_in_words(Reach reach)
{
    return reach < ONE_VALUE;
}

constexpr int runs_of(Reach reach)
{
    return reach == FOUR_VALUES ? 4 : reach == TWO_WORDS || reach == TWO_HALVES ? 2 : 1;
}

/* All that a product's kernel is compiled for. A lane has RUNS runs of N columns, in each of ROWS rows. */
template <class Type, Reach WHICH, bool HAS_BUNDLES>
struct Shape {
    using T = Type;
    static constexpr Reach REACH = WHICH;
    static constexpr bool IS_IN_WORDS = is_in_words(REACH);
    static constexpr int N = IS_IN_WORDS ? WORD_BYTES / sizeof(T) : 1;
    static constexpr int RUNS = runs_of(REACH);
    static constexpr int ROWS = HAS_BUNDLES ? BUNDLE_ROWS : 1;
};

/* A dense operand's columns, cut into panels. */
struct Panels {
    Reach reach;
    int lane_bits; /* of a group */
    int columns;   /* of a panel */
    int count;

    static Panels of(int64_t width, size_t value_bytes, Reach reach, int most_lane_bits)
    {
        const int each = runs_of(reach) * (is_in_words(reach) ? WORD_BYTES / value_bytes : 1);
        int lane_bits = reach == TWO_WORDS ? 3 : 0;

        while (each << lane_bits < width && lane_bits < most_lane_bits)
            lane_bits++;
        return {reach, lane_bits, each << lane_bits, static_cast<int>(ceil_div(width, each << lane_bits))};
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

/* Leaves the run as it is unless `wanted`. The compiler would branch, and wait for each load by itself. A
 * load that is one of a sequence has L2 fetch the whole line. */
template <bool IS_SEQUENTIAL, class T, int N>
__device__ void load_if(bool wanted, Run<T, N> &run, const T *from)
{
#define LOAD_IF(flag, rest, ...)                                                                             \
    if constexpr (IS_SEQUENTIAL)                                                                             \
        asm volatile("{.reg .pred p; setp.ne.u32 p, " flag ", 0; @p ld.global.L2::128B" rest ";}"            \
                     : __VA_ARGS__                                                                           \
                     : "r"(unsigned{wanted}), "l"(from));                                                    \
    else                                                                                                     \
        asm volatile("{.reg .pred p; setp.ne.u32 p, " flag ", 0; @p ld.global" rest ";}"                     \
                     : __VA_ARGS__                                                                           \
                     : "r"(unsigned{wanted}), "l"(from))
    auto &bits = run.bits;

    if constexpr (sizeof bits == 16) {
        LOAD_IF("%4", ".v4.u32 {%0, %1, %2, %3}, [%5]", "+r"(bits.x), "+r"(bits.y), "+r"(bits.z),
                "+r"(bits.w));
    } else if constexpr (sizeof bits == 8) {
        LOAD_IF("%2", ".v2.u32 {%0, %1}, [%3]", "+r"(bits.x), "+r"(bits.y));
    } else if constexpr (sizeof bits == 4) {
        LOAD_IF("%1", ".u32 %0, [%2]", "+r"(bits));
    } else {
        LOAD_IF("%1", ".u16 %0, [%2]", "+h"(bits));
    }
#undef LOAD_IF
}

/* first + index * bytes, in one instruction. */
template <class T>
__device__ T *advanced(T *first, uint32_t index, uint32_t bytes = sizeof(T))
{
    asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(first) : "r"(index), "r"(bytes));
    __builtin_assume(__isGlobal(first));
    return first;
}

/* The rows of a dense operand, from one lane's first column on. */
template <class S>
class DenseRows
{
  public:
    __device__ DenseRows(const typename S::T *start, RowPitch pitch) : start_(start), pitch_(pitch)
    {
    }

    /* Rows that are read in words are never so far apart as to need a key. */
    __device__ const typename S::T *operator[](int32_t row) const
    {
        return advanced(start_, S::IS_IN_WORDS ? row : pitch_.key(row), pitch_.bytes);
    }

  private:
    const typename S::T *start_;
    RowPitch pitch_;
};

/* One lane's columns of a panel. */
template <class S>
class Strip
{
  public:
    using T = typename S::T;
    using Runs = Run<T, S::N>[S::RUNS];

    __device__ Strip(const Panels &panels, unsigned panel, int64_t width)
        : gap_(gap_of(panels)), first_(panel * panels.columns + first_run(panels) * S::N),
          columns_left_(static_cast<int>(width) - first_)
    {
    }

    __device__ bool has(int run, int k = 0) const
    {
        return run * gap_ + k < columns_left_;
    }

    /* Puts two halves in rising order, and tells whether they were not. */
    __device__ bool straighten()
    {
        const int back = min(gap_, 0);

        first_ += back;
        columns_left_ -= back;
        gap_ = LINE_LANES / 2 * S::N;
        return back < 0;
    }

    __device__ int first_column() const
    {
        return first_;
    }

    /* Of a run's first column from that. */
    __device__ int distance(int run) const
    {
        return run * gap_;
    }

    __device__ DenseRows<S> rows(const strided &x, RowPitch pitch, unsigned batch = 0) const
    {
        return {
            settled_global(static_cast<const T *>(x.data) + batch * x.batch_stride + first_ * col_stride(x)),
            pitch};
    }

    /* Leaves the runs past the last column as they are. */
    __device__ void load(bool wanted, Runs &runs, const strided &x, const T *in_row) const
    {
#pragma unroll
        for (int r = 0; r < S::RUNS; r++)
            load_if<false>(wanted && has(r), runs[r], in_row + r * gap_ * col_stride(x));
    }

  private:
    /* Every other group starts with its second half, so that neighbours use different banks of the cache. */
    __device__ static int first_run(const Panels &panels)
    {
        return panels.lane() + (S::REACH == TWO_WORDS    ? panels.lane() & LINE_LANES
                                : S::REACH == TWO_HALVES ? threadIdx.x & LINE_LANES / 2
                                                         : 0);
    }

    __device__ static int gap_of(const Panels &panels)
    {
        if (S::REACH == TWO_HALVES)
            return (threadIdx.x & LINE_LANES / 2 ? -1 : 1) * LINE_LANES / 2 * S::N;
        return S::IS_IN_WORDS ? LINE_LANES * S::N : panels.lanes();
    }

    __device__ static int64_t col_stride(const strided &x)
    {
        return S::IS_IN_WORDS ? 1 : x.col_stride;
    }

    int gap_, first_, columns_left_;
};

/* Goes through a segment of one row, COUNT entries at a time. It reads only the pattern. */
template <int COUNT>
class RowWalk
{
  public:
    __device__ RowWalk(const Tiles &plan, const Segment &segment)
        : from_(settled_global(plan.columns + segment.begin())), left_(segment.length())
    {
        fetch(0);
    }

    __device__ bool has(int e) const
    {
        return e < left_;
    }

    __device__ unsigned column(int e) const
    {
        return columns_[e];
    }

    /* Once the columns have been used. */
    __device__ void look_ahead()
    {
        fetch(COUNT);
    }

    __device__ void advance()
    {
        from_ += COUNT;
        left_ -= COUNT;
    }

  private:
    __device__ void fetch(int skipped)
    {
#pragma unroll
        for (int e = 0; e < COUNT; e++)
            if (has(skipped + e))
                columns_[e] = __ldg(from_ + skipped + e);
    }

    const int32_t *from_;
    int left_;
    int32_t columns_[COUNT] = {};
};

/* The same for a bundle, a quad at a time. Of each eight lanes, two look after a row's entries. */
class BundleWalk
{
  public:
    struct Places {
        unsigned at[2]; /* in the CSR arrays */
        bool has[2];
    };

    __device__ BundleWalk(const Tiles &plan, const Segment &segment, unsigned index)
        : from_(settled_global(plan.keys + segment.begin())), left_(segment.length()),
          entry_(segment.length() > 0 ? __ldg(plan.entries + size_t{index} * BUNDLE_ROWS + own_row()) : 0)
    {
        keys_ = quad_if(left_ > 0, from_);
    }

    __device__ static int own_row()
    {
        return threadIdx.x % BUNDLE_ROWS;
    }

    /* Whether the lane has the quad's last two columns. */
    __device__ static bool is_upper()
    {
        return threadIdx.x & BUNDLE_ROWS;
    }

    __device__ bool has(int e) const
    {
        return key(e).bits != 0;
    }

    __device__ bool has(int e, int row) const
    {
        return key(e).has(row);
    }

    __device__ unsigned column(int e) const
    {
        return key(e).column();
    }

    /* Once for each quad. */
    __device__ Places claim()
    {
        const unsigned low_bytes =
            __byte_perm(__byte_perm(keys_.x, keys_.y, 0x40), __byte_perm(keys_.z, keys_.w, 0x40), 0x5410);
        const unsigned all = low_bytes >> (own_row() + 1) & 0x01010101U, own = is_upper() ? all >> 16 : all;
        const unsigned first = entry_ + __popc(all & (is_upper() ? 0xffffU : 0));

        entry_ += __popc(all);
        return {{first, first + (own & 1)}, {(own & 1) != 0, (own & 0x100) != 0}};
    }

    __device__ void look_ahead()
    {
        next_ = quad_if(left_ > QUAD, from_ + QUAD);
    }

    __device__ void advance()
    {
        from_ += QUAD;
        left_ -= QUAD;
        keys_ = next_;
    }

  private:
    __device__ static uint4 quad_if(bool exists, const BundleKey *from)
    {
        Run<BundleKey, QUAD> quad = {};

        load_if<true>(exists, quad, from);
        return quad.bits;
    }

    __device__ BundleKey key(int e) const
    {
        return {e == 0 ? keys_.x : e == 1 ? keys_.y : e == 2 ? keys_.z : keys_.w};
    }

    const BundleKey *from_;
    int left_;
    unsigned entry_;
    uint4 keys_, next_;
};

__device__ inline Segment segment_at(const Tiles &plan, unsigned index)
{
    const uint4 words = index < plan.count * TILE_SEGMENTS
                            ? __ldg(reinterpret_cast<const uint4 *>(plan.segments + index))
                            : uint4{};

    return {words.x, words.y, static_cast<int32_t>(words.z), static_cast<int32_t>(words.w)};
}

/* How a product is spread over the chip. */
struct Spread {
    Tiles plan;
    Panels panels;
    int threads;

    /* For one pass over the tiles. */
    int64_t blocks() const
    {
        return ceil_div(int64_t{plan.count} * TILE_SEGMENTS << panels.lane_bits, threads);
    }

    __device__ unsigned own_segment(unsigned block) const
    {
        return block * (blockDim.x >> panels.lane_bits) + (threadIdx.x >> panels.lane_bits);
    }

    /* Tasks share a launch only if they have the same shape and threads. */
    int variant() const
    {
        return (threads * 2 + (plan.keys != nullptr)) * REACHES + panels.reach;
    }
};

inline int threads_of(const task *task)
{
    return task->variant / (2 * REACHES);
}

inline bool has_word_rows(const strided &x, size_t value_bytes)
{
    return strided_is_in_words(&x, value_bytes) && x.row_stride * value_bytes <= UINT32_MAX;
}

/* Where neighbouring rows have neighbouring columns, a lane a row reads a column-major operand well enough
 * that only many reads of each element repay a copy. */
inline void reconsider_repack(const pattern &pattern, const Tiles &plan, int64_t least_products,
                              repack_step &step, strided &x)
{
    constexpr int LEAST_READS = 8;

    if (step.out && step.in.col_stride != 1 && !plan.is_scattered &&
        (pattern.nnz < LEAST_READS * step.rows || pattern.nnz < least_products / step.cols / step.batch)) {
        x = step.in;
        step.out = nullptr;
    }
}

/* For operands that are not in words. */
inline Panels panels_of_values(int64_t width, size_t value_bytes, const strided &x, bool spans_narrow_rows)
{
    if (x.col_stride == 1 && (width == 1 || (width <= QUAD && spans_narrow_rows)))
        return Panels::of(width, value_bytes, ONE_VALUE, 2);
    return Panels::of(width, value_bytes, FOUR_VALUES, x.col_stride == 1 ? 3 : 0);
}

/* Given the panels. Takes bundles if a group spans a cache line and they have few enough keys. Rows of one
 * line take fewer instructions in halves, but more requests to L2, so those are for short and local rows. */
inline spx_status choose_plan(context *context, pattern *pattern, const RowTiles &tiles, int most_key_percent,
                              Spread &spread)
{
    constexpr int SHORT_ROW = 64;
    Panels &panels = spread.panels;
    Tiles bundles{};

    spread.plan = panels.lane_bits <= 1 ? tiles.fine : tiles.usual;
    if (!is_in_words(panels.reach) || 1 << panels.lane_bits < LINE_LANES || spread.plan.is_scattered)
        return SPX_OK;
    if (most_key_percent > 0)
        SPX_TRY(pattern_bundles(context, pattern, &bundles));
    if (bundles.keys && bundles.key_percent <= most_key_percent)
        spread.plan = bundles;
    else if (panels.reach == ONE_WORD && pattern->nnz <= SHORT_ROW * pattern->rows)
        panels = {TWO_HALVES, panels.lane_bits - 1, panels.columns, panels.count};
    return SPX_OK;
}

/* In one wave of large blocks, a multiprocessor's rows pass along the dense operand in step, and find each
 * other's loads in L1. Changes nothing where there are bundles, or the rows make no wave. */
inline bool take_wave(const RowTiles &tiles, const Panels &panels, Spread &spread)
{
    const Tiles &wave = tiles.waves[1 << panels.lane_bits > LINE_LANES];

    if (spread.plan.keys || !is_in_words(panels.reach) || 1 << panels.lane_bits < LINE_LANES || !wave.count)
        return false;
    spread = {wave, panels, WAVE_THREADS};
    return true;
}

/* Calls body(Shape). */
template <class Body>
spx_status with_shape(const task *task, Body body)
{
    return with_type(task->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        switch (task->variant % (2 * REACHES)) {
        case ONE_WORD:
            return body(Shape<T, ONE_WORD, false>{});
        case TWO_WORDS:
            return body(Shape<T, TWO_WORDS, false>{});
        case TWO_HALVES:
            return body(Shape<T, TWO_HALVES, false>{});
        case ONE_VALUE:
            return body(Shape<T, ONE_VALUE, false>{});
        case FOUR_VALUES:
            return body(Shape<T, FOUR_VALUES, false>{});
        case REACHES + ONE_WORD:
            return body(Shape<T, ONE_WORD, true>{});
        default:
            return body(Shape<T, TWO_WORDS, true>{});
        }
    });
}
