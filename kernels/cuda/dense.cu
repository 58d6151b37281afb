/* Between CSR and a row-major array. Both ways cut the array into equal tiles, whatever its shape, and pass
 * over it once. */
#include "kernels/cuda/prefetch.cuh"
#include "kernels/cuda/primitives.cuh"
#include "kernels/cuda/value.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/steps/assemble.h"
#include "kernels/steps/filter.h"
#include "kernels/steps/ranges.h"

namespace
{

constexpr int THREADS = 256, SPREAD_BYTES = 32768; /* of a block's tile */

struct Spreading {
    pattern in;
    const void *values;
    char *out;
};

/* The first entry at or after an element of the array. For a whole warp. */
struct Place {
    int64_t row, entry;

    __device__ static Place of(const pattern &in, int64_t element)
    {
        const int64_t row = min(element / in.cols, in.rows - 1), column = element - row * in.cols;
        const int64_t first = in.offsets[row], end = in.offsets[row + 1];

        if (column == 0)
            return {row, first};
        return {row, WarpSearch::first_true(first, end, [&](int64_t p) { return in.columns[p] >= column; })};
    }
};

__device__ void store_tile(char *to, const uint4 *tile, int bytes)
{
    const int words = bytes / static_cast<int>(sizeof *tile);

    for (int w = threadIdx.x; w < words; w += THREADS)
        __stcs(reinterpret_cast<uint4 *>(to) + w, tile[w]);
    if (const int rest = words * sizeof *tile + threadIdx.x; rest < bytes)
        to[rest] = reinterpret_cast<const char *>(tile)[rest];
}

/* A block puts its tile together in shared memory. */
template <class Element>
__global__ void __launch_bounds__(THREADS) spread_tiles(const Spreading job)
{
    constexpr int ELEMENTS = SPREAD_BYTES / sizeof(Element);
    __shared__ uint4 tile[SPREAD_BYTES / sizeof(uint4)];
    __shared__ Place bounds[2];
    const pattern &in = job.in;
    const int64_t first = int64_t{blockIdx.x} * ELEMENTS, end = min(first + ELEMENTS, in.rows * in.cols);

    if (warp_index() < 2) {
        const Place bound = Place::of(in, warp_index() ? end : first);

        if (lane_index() == 0)
            bounds[warp_index()] = bound;
    }
    for (int w = threadIdx.x; w < SPREAD_BYTES / sizeof *tile; w += THREADS)
        tile[w] = {};
    __syncthreads();
    if (threadIdx.x == 0) {
        prefetch(in.columns + bounds[0].entry, in.columns + bounds[1].entry);
        prefetch(static_cast<const Element *>(job.values) + bounds[0].entry,
                 static_cast<const Element *>(job.values) + bounds[1].entry);
    }
    const int64_t top = bounds[0].row, bottom = bounds[1].row, last = bounds[1].entry;
    for (int64_t p = bounds[0].entry + threadIdx.x; p < last; p += THREADS) {
        const Element value = static_cast<const Element *>(job.values)[p];
        const int32_t column = in.columns[p];

        reinterpret_cast<Element *>(
            tile)[row_holding(in.offsets, top, bottom, p) * in.cols + column - first] = value;
    }
    __syncthreads();
    store_tile(job.out + first * sizeof(Element), tile, static_cast<int>((end - first) * sizeof(Element)));
}

/* The way back gives each warp a tile. Its first pass marks what to keep, and sets those values aside, since
 * picking a few out of the array again would cost as much as reading all of it. */
constexpr int TILE = WARP * WORD_BITS;
constexpr int SET_ASIDE = TILE / 4; /* a fuller tile is read again */
constexpr int WARPS = THREADS / WARP;

template <class T>
struct Sifting {
    const T *in;
    int64_t elements, tiles; /* the last tile is not full */
    double threshold;
    uint64_t *marks; /* a word for each lane */
    int64_t *ranks;  /* how many each tile keeps, then how many lie before it */
    T *aside;
};

template <class T>
struct Sieve : Value<T> {
    using V = Value<T>;
    using typename V::real, typename V::value, typename V::wide;
    using V::IS_COMPLEX, V::widen, V::narrow, V::make_wide, V::magnitude;

#include "kernels/steps/structure_typed.h"

    static constexpr int LOADS = sizeof(T) <= 4 ? 16 : 64 / sizeof(T);

    /* Returns how many it keeps. */
    template <bool IS_FULL>
    STEP int sift(const Sifting<T> &job, int64_t tile)
    {
        /* The same test, in the values' own precision. */
        const real threshold =
            sizeof(real) < sizeof(double) ? __double2float_rd(job.threshold) : job.threshold;
        const T *in = job.in + tile * TILE + lane_index();
        const int length = IS_FULL ? TILE : static_cast<int>(job.elements % TILE) - lane_index();
        T *aside = job.aside + tile * SET_ASIDE;
        auto *marks = reinterpret_cast<unsigned *>(job.marks + tile * WARP);
        unsigned own = 0;
        int kept = 0;

#pragma unroll 1
        for (int word = 0; word < TILE / WARP; word += LOADS) {
            T values[LOADS];

            if (IS_FULL && lane_index() == 0 && word + LOADS < TILE / WARP)
                prefetch(in + (word + LOADS) * WARP, in + (word + 2 * LOADS) * WARP);

#pragma unroll
            for (int k = 0; k < LOADS; k++)
                values[k] = IS_FULL || (word + k) * WARP < length ? in[(word + k) * WARP] : T{};
#pragma unroll
            for (int k = 0; k < LOADS; k++) {
                const bool keeps =
                    is_large(widen(values[k]), threshold) && (IS_FULL || (word + k) * WARP < length);
                const unsigned keepers = __ballot_sync(ALL_LANES, keeps);
                const unsigned place = kept + __popc(keepers & lanes_before());

                if (keeps && place < SET_ASIDE)
                    aside[place] = values[k];
                own = lane_index() % LOADS == k ? keepers : own;
                kept += __popc(keepers);
            }
            if (lane_index() < LOADS)
                marks[word + lane_index()] = own;
        }
        return kept;
    }
};

template <class T>
__global__ void __launch_bounds__(THREADS) sift_tiles(const Sifting<T> job)
{
    const int64_t tile = int64_t{blockIdx.x} * WARPS + warp_index();

    if (tile >= job.tiles)
        return;

    const int kept = tile < job.tiles - 1 ? Sieve<T>::template sift<true>(job, tile)
                                          : Sieve<T>::template sift<false>(job, tile);
    if (lane_index() == 0)
        job.ranks[tile] = kept;
}

/* Lists the places of the marks in the lanes' words. */
__device__ void list_marks(uint16_t *places, uint64_t marks)
{
    const int own = __popcll(marks);

    places += warp_running_total(own) - own;
    for (int half = 0; half < 2; half++)
        for (auto bits = static_cast<unsigned>(marks >> half * WARP); bits; bits &= bits - 1)
            *places++ = lane_index() * WORD_BITS + half * WARP + __ffs(bits) - 1;
    __syncwarp();
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    gather_tiles(const Sifting<T> job, const pattern out, T *__restrict__ values)
{
    __shared__ uint16_t all_places[WARPS][TILE];
    uint16_t *places = all_places[warp_index()];
    const int64_t tile = int64_t{blockIdx.x} * WARPS + warp_index(), first = tile * TILE;

    if (tile >= job.tiles)
        return;

    const uint64_t marks = job.marks[tile * WARP + lane_index()];
    const int64_t rank = job.ranks[tile], top = first / out.cols;
    const int kept = static_cast<int>(job.ranks[tile + 1] - rank);
    const auto cols = static_cast<uint32_t>(out.cols), left = static_cast<uint32_t>(first - top * cols);

    if (lane_index() == 0 && kept <= SET_ASIDE)
        prefetch(job.aside + tile * SET_ASIDE, job.aside + tile * SET_ASIDE + kept);
    list_marks(places, marks);
    for (int base = lane_index(); base < kept; base += 4 * WARP) {
        T own[4];
#pragma unroll
        for (int k = 0; k < 4; k++)
            if (const int q = base + k * WARP; q < kept)
                own[k] = kept <= SET_ASIDE ? job.aside[tile * SET_ASIDE + q] : job.in[first + places[q]];
#pragma unroll
        for (int k = 0; k < 4; k++)
            if (const int q = base + k * WARP; q < kept) {
                const uint32_t column = left + places[q];

                values[rank + q] = own[k];
                out.columns[rank + q] = column < cols ? column : column % cols;
            }
    }
    for (int64_t i = top + (left > 0) + lane_index(); i <= out.rows && i * cols < first + TILE; i += WARP)
        out.offsets[i] =
            rank + ThreadSearch::first_true(0, kept, [&](int q) { return places[q] >= i * cols - first; });
}

template <class T>
spx_status sift(context *context, const sifting &source, matrix **out)
{
    const int64_t elements = source.rows * source.cols;
    Sifting<T> job = {static_cast<const T *>(source.values), elements, elements / TILE + 1, source.threshold};
    const Grid grid = {ceil_div(job.tiles, WARPS), THREADS};
    pattern *kept;
    int64_t nnz;

    SPX_TRY(SCRATCH(context, job.marks, job.tiles * WARP));
    SPX_TRY(SCRATCH(context, job.ranks, job.tiles + 1));
    SPX_TRY(SCRATCH(context, job.aside, job.tiles * SET_ASIDE));
    SPX_TRY(launch<sift_tiles<T>>(context, grid, job));
    SPX_TRY(counts_to_offsets(context, job.ranks, job.tiles, &nnz));
    SPX_TRY(pattern_create(context, source.rows, source.cols, &kept));
    SPX_TRY(pattern_allocate_columns(context, kept, nnz));
    SPX_TRY(matrix_create(context, kept, source.dtype, nullptr, out));
    return launch<gather_tiles<T>>(context, grid, job, *kept, static_cast<T *>((*out)->values));
}

} // namespace

spx_status cuda_spread(context *context, const matrix *in, void *out)
{
    const int size = spx_dtype_size(in->dtype);
    const Spreading job = {*in->pattern, in->values, static_cast<char *>(out)};
    const Grid grid = {ceil_div(job.in.rows * job.in.cols, SPREAD_BYTES / size), THREADS};

    switch (size) {
    case 2:
        return launch<spread_tiles<uint16_t>>(context, grid, job);
    case 4:
        return launch<spread_tiles<uint32_t>>(context, grid, job);
    case 8:
        return launch<spread_tiles<uint64_t>>(context, grid, job);
    default:
        return launch<spread_tiles<uint4>>(context, grid, job);
    }
}

spx_status cuda_sift(context *context, const sifting *source, matrix **out)
{
    return with_type(source->dtype,
                     [&](auto tag) { return sift<typename decltype(tag)::type>(context, *source, out); });
}
