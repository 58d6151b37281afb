/* C = A op B for two patterns, along one merge path.
 *
 * The path visits, row by row, the entries of A and B in column order and then the row's end. A step takes an
 * entry of A, one of B, a pair in the same column, or the end. The path is cut into equal tiles, whatever the
 * rows' lengths. The first pass records each step in three bits; the second only streams. */
#include "kernels/cuda/primitives.cuh"
#include "kernels/cuda/value.cuh"
#include "kernels/cuda/warp.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int STEPS = 8; /* of one thread: a byte of each plane */
constexpr int TILE = THREADS * STEPS;
constexpr int TILE_WORDS = TILE / WARP;
constexpr int WORDS_IN_FLIGHT = 4; /* loaded by a warp before it stores any */
constexpr int SCANNED = 4;         /* tiles that a thread scans at once */

/* Two patterns, or one tile's part of them. */
template <class Offset>
struct Patterns {
    const Offset *a_offsets, *b_offsets;
    const int32_t *a_columns, *b_columns;
};

/* How much of each kind lies before a place on the path. */
template <class Index>
struct Point {
    Index a, b, row;
};

/* A bit for each step. */
template <class Bits>
struct Planes {
    Bits takes_a, takes_b, ends_row;
};

struct Merge {
    Patterns<int64_t> patterns;
    int64_t rows, length;
    bool is_union;
    Point<int64_t> *starts;     /* of each tile */
    int64_t *outputs;           /* how many each tile has, then how many lie before it */
    Planes<uint32_t> *recorded; /* TILE_WORDS for each tile */
    unsigned *tiles_done;
    int64_t *nnz; /* in pinned memory */

    __device__ unsigned gives_output(unsigned takes_a, unsigned takes_b) const
    {
        return is_union ? takes_a | takes_b : takes_a & takes_b;
    }
};

/* The place `distance` along the path, or the next one where that would part a pair. */
template <class Search, class Index, class Offset>
__device__ Point<Index> locate(const Patterns<Offset> &in, Index rows, Index distance)
{
    const Index row = Search::first_true(Index{0}, rows, [&](Index i) {
        return in.a_offsets[i + 1] + in.b_offsets[i + 1] + i + 1 > distance;
    });
    const Index a_start = in.a_offsets[row], b_start = in.b_offsets[row], entries = distance - row;

    if (row == rows)
        return {a_start, b_start, row};

    const Index a_end = in.a_offsets[row + 1], b_end = in.b_offsets[row + 1];
    const Index a =
        Search::first_true(max(a_start, entries - b_end), min(a_end, entries - b_start),
                           [&](Index p) { return in.a_columns[p] > in.b_columns[entries - 1 - p]; });
    const Index b = entries - a;
    return {a, b + (a > a_start && b < b_end && in.a_columns[a - 1] == in.b_columns[b]), row};
}

/* A tile as a small merge of its own, whose last row is cut short. */
struct Tile {
    Point<int64_t> bounds[2];
    uint16_t a_offsets[TILE + 2], b_offsets[TILE + 2];
    int32_t columns[TILE + 1]; /* A's, then B's */
    unsigned outputs;

    __device__ Point<int> size() const
    {
        return {static_cast<int>(bounds[1].a - bounds[0].a), static_cast<int>(bounds[1].b - bounds[0].b),
                static_cast<int>(bounds[1].row - bounds[0].row)};
    }

    __device__ void load(const Patterns<int64_t> &in)
    {
        const Point<int64_t> start = bounds[0];
        const Point<int> count = size();

#pragma unroll 4
        for (int p = threadIdx.x; p < count.a + count.b; p += THREADS)
            columns[p] =
                __ldg(p < count.a ? &in.a_columns[start.a + p] : &in.b_columns[start.b + p - count.a]);
        for (int i = threadIdx.x; i <= count.row + 1; i += THREADS) {
            a_offsets[i] = i == 0 ? 0 : i > count.row ? count.a : in.a_offsets[start.row + i] - start.a;
            b_offsets[i] = i == 0 ? 0 : i > count.row ? count.b : in.b_offsets[start.row + i] - start.b;
        }
    }

    /* The steps that start from `first` on, for one thread. */
    __device__ Planes<unsigned> walk(int first) const
    {
        const Point<int> count = size();
        const int length = count.a + count.b + count.row, end = min(first + STEPS, length);
        const Patterns<uint16_t> in = {a_offsets, b_offsets, columns, columns + count.a};
        Point<int> at = locate<ThreadSearch>(in, count.row + 1, min(first, length));
        Planes<unsigned> steps{};

        for (unsigned bit = 1; at.a + at.b + at.row < end; bit *= 2) {
            const int32_t a = at.a < a_offsets[at.row + 1] ? in.a_columns[at.a] : NO_COLUMN;
            const int32_t b = at.b < b_offsets[at.row + 1] ? in.b_columns[at.b] : NO_COLUMN;
            const bool ends_row = min(a, b) == NO_COLUMN, takes_a = !ends_row && a <= b,
                       takes_b = !ends_row && b <= a;

            steps = {steps.takes_a | takes_a * bit, steps.takes_b | takes_b * bit,
                     steps.ends_row | ends_row * bit};
            at = {at.a + takes_a, at.b + takes_b, at.row + ends_row};
        }
        return steps;
    }
};

/* Joins the bytes of four neighbouring lanes, in the first of them. */
__device__ unsigned join_bytes(unsigned bits)
{
    bits |= __shfl_down_sync(ALL_LANES, bits, 1) << STEPS;
    return bits | __shfl_down_sync(ALL_LANES, bits, 2) << 2 * STEPS;
}

__device__ void record(const Merge &merge, Planes<unsigned> steps)
{
    constexpr int LANES = WARP / STEPS;
    const Planes<uint32_t> word = {join_bytes(steps.takes_a), join_bytes(steps.takes_b),
                                   join_bytes(steps.ends_row)};

    if (threadIdx.x % LANES == 0)
        merge.recorded[int64_t{blockIdx.x} * TILE_WORDS + threadIdx.x / LANES] = word;
}

/* The sum of x over the threads before this one, plus `total`, which then grows by the sum over all. */
__device__ int64_t block_sum_before(int x, int64_t &total)
{
    __shared__ int of_warp[THREADS / WARP];
    const int so_far = warp_running_total(x);

    __syncthreads();
    if (lane_index() == WARP - 1)
        of_warp[warp_index()] = so_far;
    __syncthreads();

    const int64_t before =
        total + warp_total(lane_index() < warp_index() ? of_warp[lane_index()] : 0) + so_far - x;
    total += warp_total(lane_index() < THREADS / WARP ? of_warp[lane_index()] : 0);
    return before;
}

/* The last block to finish does this, since for most matrices a launch would take longer than the scan. */
__device__ void scan_outputs(const Merge &merge)
{
    volatile int64_t *outputs = merge.outputs;
    int64_t total = 0;

    for (int64_t base = 0; base < gridDim.x; base += THREADS * SCANNED) {
        const int64_t first = base + threadIdx.x * SCANNED;
        int counts[SCANNED], sum = 0;

#pragma unroll
        for (int k = 0; k < SCANNED; k++)
            sum += counts[k] = first + k < gridDim.x ? static_cast<int>(outputs[first + k]) : 0;

        int64_t before = block_sum_before(sum, total);
#pragma unroll
        for (int k = 0; k < SCANNED; before += counts[k++])
            if (first + k < gridDim.x)
                outputs[first + k] = before;
    }
    if (threadIdx.x == 0)
        *merge.nnz = total;
}

/* Tells all threads whether every other tile has been reported. */
__device__ bool report(const Merge &merge, const Tile &tile)
{
    bool is_last = false;

    if (threadIdx.x == 0) {
        merge.starts[blockIdx.x] = tile.bounds[0];
        merge.outputs[blockIdx.x] = tile.outputs;
        __threadfence();
        is_last = atomicInc(merge.tiles_done, gridDim.x - 1) == gridDim.x - 1;
        if (is_last)
            __threadfence();
    }
    return __syncthreads_or(is_last);
}

__device__ void open_tile(const Merge &merge, Tile &tile)
{
    if (warp_index() < 2) {
        const int64_t distance = min((int64_t{blockIdx.x} + warp_index()) * TILE, merge.length);
        const Point<int64_t> bound = locate<WarpSearch>(merge.patterns, merge.rows, distance);

        if (lane_index() == 0)
            tile.bounds[warp_index()] = bound;
    }
    if (threadIdx.x == 0)
        tile.outputs = 0;
    __syncthreads();
    tile.load(merge.patterns);
    __syncthreads();
}

__global__ void __launch_bounds__(THREADS) trace_path(const Merge merge)
{
    __shared__ Tile tile;

    open_tile(merge, tile);

    const Planes<unsigned> steps = tile.walk(threadIdx.x * STEPS);
    const int outputs = warp_total(__popc(merge.gives_output(steps.takes_a, steps.takes_b)));

    record(merge, steps);
    if (lane_index() == 0)
        atomicAdd(&tile.outputs, outputs);
    __syncthreads();
    if (report(merge, tile))
        scan_outputs(merge);
}

/* What some steps of one tile have taken and given, in fields that add up together. */
struct Progress {
    uint64_t fields;

    __device__ static Progress of(const Merge &merge, Planes<uint32_t> word, unsigned steps)
    {
        const unsigned low = __popc(word.takes_a & steps) | __popc(word.takes_b & steps) << 16;
        const unsigned high = __popc(word.ends_row & steps) |
                              __popc(merge.gives_output(word.takes_a, word.takes_b) & steps) << 16;

        return {low | uint64_t{high} << 32};
    }

    __device__ Point<int> point() const
    {
        return {static_cast<uint16_t>(fields), static_cast<uint16_t>(fields >> 16),
                static_cast<uint16_t>(fields >> 32)};
    }

    __device__ int outputs() const
    {
        return static_cast<int>(fields >> 48);
    }
};

template <class T>
struct Values {
    op operation;
    const T *a, *b;
    T *c;
    int64_t *c_offsets;
    int32_t *c_columns;
};

template <class T>
struct Output {
    int place; /* in the tile; -1 if the step gives none */
    int32_t column;
    T a, b;
};

/* A lane's step of `word`. It reads the operands of an output, or writes the offset that ends a row. */
template <class T>
__device__ Output<T> take_step(const Merge &merge, const Values<T> &values, const Point<int64_t> &start,
                               int64_t first_output, Planes<uint32_t> word, Progress before)
{
    const Progress mine = {before.fields + Progress::of(merge, word, lanes_before()).fields};
    const int64_t a = start.a + mine.point().a, b = start.b + mine.point().b;
    const bool gives = has_lane(merge.gives_output(word.takes_a, word.takes_b));
    const bool reads_a = gives && has_lane(word.takes_a), reads_b = gives && has_lane(word.takes_b);

    if (has_lane(word.ends_row))
        values.c_offsets[start.row + mine.point().row + 1] = first_output + mine.outputs();
    return {gives ? mine.outputs() : -1,
            gives ? *(reads_a ? &merge.patterns.a_columns[a] : &merge.patterns.b_columns[b]) : 0,
            reads_a ? values.a[a] : T{}, reads_b ? values.b[b] : T{}};
}

template <class T>
__global__ void __launch_bounds__(THREADS) follow_path(const Merge merge, const Values<T> values)
{
    using V = Value<T>;
    const Planes<uint32_t> *words = &merge.recorded[int64_t{blockIdx.x} * TILE_WORDS];
    const Point<int64_t> start = merge.starts[blockIdx.x];
    const int64_t first_output = merge.outputs[blockIdx.x];
    const int first_word = warp_index() * STEPS;
    Progress before{};

    if (blockIdx.x == 0 && threadIdx.x == 0)
        values.c_offsets[0] = 0;
    for (int w = lane_index(); w < first_word; w += WARP)
        before.fields += Progress::of(merge, words[w], ALL_LANES).fields;
    before.fields = warp_total(before.fields);

    for (int w = first_word; w < first_word + STEPS; w += WORDS_IN_FLIGHT) {
        Output<T> outputs[WORDS_IN_FLIGHT];

#pragma unroll
        for (int k = 0; k < WORDS_IN_FLIGHT; k++) {
            const Planes<uint32_t> word = words[w + k];

            outputs[k] = take_step(merge, values, start, first_output, word, before);
            before.fields += Progress::of(merge, word, ALL_LANES).fields;
        }
#pragma unroll
        for (const Output<T> &out : outputs)
            if (out.place >= 0) {
                values.c_columns[first_output + out.place] = out.column;
                values.c[first_output + out.place] =
                    V::narrow(V::apply_operator(values.operation, V::widen(out.a), V::widen(out.b)));
            }
    }
}

spx_status trace(context *context, Grid grid, Merge &merge)
{
    merge.tiles_done = context->stream->blocks_done;
    merge.nnz = reinterpret_cast<int64_t *>(context->stream->pinned->bounce);
    SPX_TRY(SCRATCH(context, merge.starts, grid.blocks));
    SPX_TRY(SCRATCH(context, merge.outputs, grid.blocks));
    SPX_TRY(SCRATCH(context, merge.recorded, grid.blocks * TILE_WORDS));
    SPX_TRY(launch<trace_path>(context, grid, merge));
    SPX_TRY(context_wait(context));
    return context_check(context);
}

} // namespace

spx_status cuda_merge(context *context, op operation, const matrix *a, const matrix *b, matrix **out)
{
    const pattern &left = *a->pattern, &right = *b->pattern;
    Merge merge = {{left.offsets, right.offsets, left.columns, right.columns},
                   left.rows,
                   left.rows + left.nnz + right.nnz,
                   merge_is_union(operation)};
    const Grid grid = {merge.length / TILE + 1, THREADS};
    pattern *c;

    SPX_TRY(trace(context, grid, merge));
    SPX_TRY(pattern_create(context, left.rows, left.cols, &c));
    SPX_TRY(pattern_allocate_columns(context, c, *merge.nnz));
    SPX_TRY(matrix_create(context, c, a->dtype, nullptr, out));
    return with_type(a->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;

        return launch<follow_path<T>>(context, grid, merge,
                                      Values<T>{operation, static_cast<const T *>(a->values),
                                                static_cast<const T *>(b->values),
                                                static_cast<T *>((*out)->values), c->offsets, c->columns});
    });
}
