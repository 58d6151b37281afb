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
constexpr int FEW_TILES = 4 * THREADS;
constexpr size_t MOST_SPARE_BYTES = 8 << 20;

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
    int64_t rows, length, tiles;
    bool is_union;
    bool is_small;              /* then nobody waits for the count, and `outputs` is not scanned */
    Point<int64_t> *starts;     /* of each tile, and then the path's end */
    int64_t *outputs;           /* how many each tile has, then how many lie before it */
    Planes<uint32_t> *recorded; /* TILE_WORDS for each tile */
    int64_t *nnz;               /* in pinned memory */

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

/* For a whole warp. */
__device__ Point<int64_t> tile_start(const Merge &merge, int64_t tile)
{
    return locate<WarpSearch>(merge.patterns, merge.rows, min(tile * TILE, merge.length));
}

__global__ void __launch_bounds__(THREADS) cut_path(const Merge merge)
{
    const int64_t tile = int64_t{blockIdx.x} * (THREADS / WARP) + warp_index();

    let_next_launch_start();
    if (tile > merge.tiles)
        return;

    const Point<int64_t> start = tile_start(merge, tile);
    if (lane_index() == 0)
        merge.starts[tile] = start;
}

/* A tile as a small merge of its own, whose last row is cut short. */
struct Tile {
    uint16_t a_offsets[TILE + 2], b_offsets[TILE + 2];
    int32_t columns[TILE + 1]; /* A's, then B's */

    __device__ void load(const Patterns<int64_t> &in, Point<int64_t> start, Point<int> count)
    {
        const int32_t *a = in.a_columns + start.a, *b = in.b_columns + start.b - count.a;

#pragma unroll
        for (int k = 0; k < STEPS; k++)
            if (const int p = k * THREADS + threadIdx.x; p < count.a + count.b)
                columns[p] = __ldg(&(p < count.a ? a : b)[p]);
        if (threadIdx.x == 0 && count.a + count.b > TILE)
            columns[TILE] = b[TILE];
        for (int i = threadIdx.x; i <= count.row + 1; i += THREADS) {
            a_offsets[i] = i == 0 ? 0 : i > count.row ? count.a : in.a_offsets[start.row + i] - start.a;
            b_offsets[i] = i == 0 ? 0 : i > count.row ? count.b : in.b_offsets[start.row + i] - start.b;
        }
    }

    /* The steps that start from `first` on, for one thread. */
    __device__ Planes<unsigned> walk(Point<int> count, int first) const
    {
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

__device__ int block_total(int x)
{
    __shared__ int of_warp[THREADS / WARP];

    x = warp_total(x);
    if (lane_index() == 0)
        of_warp[warp_index()] = x;
    __syncthreads();
    return warp_total(lane_index() < THREADS / WARP ? of_warp[lane_index()] : 0);
}

/* In a small merge each block finds its own bounds, which saves a launch. */
template <bool IS_SMALL>
__global__ void __launch_bounds__(THREADS, blocks_that_fit(IS_SMALL ? 6 : 8, THREADS))
    trace_path(const Merge merge)
{
    __shared__ Tile tile;
    __shared__ Point<int64_t> own_bounds[2];

    let_next_launch_start();
    await_earlier_launch();
    if constexpr (IS_SMALL) {
        if (warp_index() < 2)
            if (const Point<int64_t> bound = tile_start(merge, blockIdx.x + warp_index()); lane_index() == 0)
                own_bounds[warp_index()] = bound;
        __syncthreads();
        if (threadIdx.x == 0)
            merge.starts[blockIdx.x] = own_bounds[0];
    }

    const Point<int64_t> *bounds = IS_SMALL ? own_bounds : merge.starts + blockIdx.x;
    const Point<int64_t> start = bounds[0], end = bounds[1];
    const Point<int> count = {static_cast<int>(end.a - start.a), static_cast<int>(end.b - start.b),
                              static_cast<int>(end.row - start.row)};
    tile.load(merge.patterns, start, count);
    __syncthreads();

    const Planes<unsigned> steps = tile.walk(count, threadIdx.x * STEPS);
    record(merge, steps);

    const int outputs = block_total(__popc(merge.gives_output(steps.takes_a, steps.takes_b)));
    if (threadIdx.x == 0)
        merge.outputs[blockIdx.x] = outputs;
}

/* The last block of a small merge also reports the count. */
__device__ int64_t outputs_before(const Merge &merge)
{
    if (!merge.is_small)
        return merge.outputs[blockIdx.x];

    int own = 0;
#pragma unroll
    for (int k = 0; k < FEW_TILES / THREADS; k++)
        if (const unsigned tile = k * THREADS + threadIdx.x; tile < blockIdx.x)
            own += static_cast<int>(merge.outputs[tile]);

    const int before = block_total(own);
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0)
        *merge.nnz = before + merge.outputs[blockIdx.x];
    return before;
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
struct Following {
    Merge merge;
    Values<T> values;
};

template <class T>
__global__ void __launch_bounds__(THREADS) follow_path(const __grid_constant__ Group<Following<T>, 1> group)
{
    using V = Value<T>;
    const auto &[merge, values] = group.share().job;

    await_earlier_launch();

    const Planes<uint32_t> *words = &merge.recorded[int64_t{blockIdx.x} * TILE_WORDS];
    const Point<int64_t> start = merge.starts[blockIdx.x];
    const int64_t first_output = outputs_before(merge);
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
    group.signal.raise();
}

/* Waiting for the count would take as long as all the rest of a small merge. So that makes room for the most
 * entries that there can be, which is too many by the smaller operand's at worst. */
Merge describe(op operation, const matrix &a, const matrix &b)
{
    const pattern &left = *a.pattern, &right = *b.pattern;
    const int64_t length = left.rows + left.nnz + right.nnz, tiles = length / TILE + 1;
    const size_t spare_bytes = std::min(left.nnz, right.nnz) * (sizeof(int32_t) + spx_dtype_size(a.dtype));

    return {{left.offsets, right.offsets, left.columns, right.columns},
            left.rows,
            length,
            tiles,
            merge_is_union(operation),
            tiles <= FEW_TILES && spare_bytes <= MOST_SPARE_BYTES};
}

Grid tile_grid(const Merge &merge)
{
    return {.blocks = merge.tiles, .threads = THREADS, .starts_early = true};
}

spx_status trace(context *context, Merge &merge)
{
    merge.nnz = reinterpret_cast<int64_t *>(context->stream->pinned->bounce);
    SPX_TRY(SCRATCH(context, merge.starts, merge.tiles + 1));
    SPX_TRY(SCRATCH(context, merge.outputs, merge.tiles + 1));
    SPX_TRY(SCRATCH(context, merge.recorded, merge.tiles * TILE_WORDS));
    if (merge.is_small)
        return launch<trace_path<true>>(context, tile_grid(merge), merge);
    SPX_TRY(launch<cut_path>(context, {ceil_div(merge.tiles + 1, THREADS / WARP), THREADS}, merge));
    return launch<trace_path<false>>(context, tile_grid(merge), merge);
}

spx_status follow(context *context, const Merge &merge, op operation, const matrix &a, const matrix &b,
                  const matrix &c)
{
    return with_type(c.dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        GroupLauncher<follow_path<T>> launcher(context, THREADS, true);

        SPX_TRY(launcher.add({merge,
                              {operation, static_cast<const T *>(a.values), static_cast<const T *>(b.values),
                               static_cast<T *>(c.values), c.pattern->offsets, c.pattern->columns}},
                             merge.tiles));
        return launcher.flush();
    });
}

} // namespace

spx_status cuda_merge(context *context, op operation, const matrix *a, const matrix *b, matrix **out)
{
    const pattern &left = *a->pattern, &right = *b->pattern;
    Merge merge = describe(operation, *a, *b);
    int64_t room = merge.is_union ? left.nnz + right.nnz : std::min(left.nnz, right.nnz);
    pattern *c;

    SPX_TRY(trace(context, merge));
    if (!merge.is_small)
        SPX_TRY(counts_to_offsets(context, merge.outputs, merge.tiles, &room));
    SPX_TRY(pattern_create(context, left.rows, left.cols, &c));
    SPX_TRY(pattern_allocate_columns(context, c, room));
    SPX_TRY(matrix_create(context, c, a->dtype, nullptr, out));
    SPX_TRY(follow(context, merge, operation, *a, *b, **out));
    SPX_TRY(context_wait(context));
    c->nnz = merge.is_small ? *merge.nnz : room;
    return SPX_OK;
}
