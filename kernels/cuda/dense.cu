/* Between CSR and a row-major array. Both ways cut the array into equal tiles, whatever its shape, and pass
 * over it once. */
#include "kernels/cuda/prefetch.cuh"
#include "kernels/cuda/primitives.cuh"
#include "kernels/cuda/value.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/steps/assemble.h"
#include "kernels/steps/filter.h"
#include "kernels/steps/map.h"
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

/* The way back gives each warp a tile. Its first pass sets aside what it keeps, since picking a few values
 * out of the array again would cost as much as reading all of it. */
constexpr int TILE = 2048;
constexpr int SET_ASIDE = TILE / 4; /* a fuller tile is read again */
constexpr int SIFT_THREADS = 128, WARPS = SIFT_THREADS / WARP;

/* A tile's kept values, and after them their places in the tile, so that both take few sectors. */
template <class T>
struct alignas(128) Aside {
    static constexpr int WORDS = SET_ASIDE * (sizeof(T) + sizeof(uint16_t)) / sizeof(uint4);

    uint4 words[WORDS];

    __device__ static int value_words(int kept)
    {
        return ceil_div(kept * sizeof(T), sizeof(uint4));
    }

    __device__ T *values()
    {
        return reinterpret_cast<T *>(words);
    }

    __device__ uint16_t *places(int kept)
    {
        return reinterpret_cast<uint16_t *>(words + value_words(kept));
    }
};

template <class T>
struct Sifting {
    const T *in;
    int64_t elements, tiles; /* the last tile is not full */
    double threshold;
    int64_t *ranks; /* how many each tile keeps, then how many lie before it */
    Aside<T> *asides;
};

template <class T>
struct Sieve : Value<T> {
    using V = Value<T>;
    using typename V::real, typename V::value, typename V::wide;
    using V::IS_COMPLEX, V::widen, V::narrow, V::make_wide, V::magnitude;

#include "kernels/steps/structure_typed.h"

    static constexpr int LOADS = sizeof(T) <= 4 ? 16 : 64 / sizeof(T);

    /* Calls keep(rank, place, value) on what it keeps, and returns how many that is. */
    template <bool IS_FULL, class Keep>
    STEP int sift_as(const Sifting<T> &job, int64_t tile, Keep keep)
    {
        /* The same test, in the values' own precision. */
        const real threshold =
            sizeof(real) < sizeof(double) ? __double2float_rd(job.threshold) : job.threshold;
        const T *in = job.in + tile * TILE;
        const int length = IS_FULL ? TILE : static_cast<int>(min(job.elements - tile * TILE, int64_t{TILE}));
        int kept = 0;

#pragma unroll 1
        for (int first = lane_index(); first < TILE; first += LOADS * WARP) {
            T values[LOADS];

#pragma unroll
            for (int k = 0; k < LOADS; k++)
                values[k] = IS_FULL || first + k * WARP < length ? in[first + k * WARP] : T{};
#pragma unroll
            for (int k = 0; k < LOADS; k++) {
                const bool keeps =
                    is_large(widen(values[k]), threshold) && (IS_FULL || first + k * WARP < length);
                const unsigned keepers = __ballot_sync(ALL_LANES, keeps);

                if (keeps)
                    keep(kept + __popc(keepers & lanes_before()), first + k * WARP, values[k]);
                kept += __popc(keepers);
            }
        }
        __syncwarp();
        return kept;
    }

    template <class Keep>
    STEP int sift(const Sifting<T> &job, int64_t tile, Keep keep)
    {
        return tile < job.tiles - 1 ? sift_as<true>(job, tile, keep) : sift_as<false>(job, tile, keep);
    }
};

template <class T>
__global__ void __launch_bounds__(SIFT_THREADS) sift_tiles(const Sifting<T> job)
{
    __shared__ Aside<T> stages[WARPS];
    Aside<T> &stage = stages[warp_index()];
    const int64_t tile = own_item() / WARP;

    if (tile >= job.tiles)
        return;

    const int kept = Sieve<T>::sift(job, tile, [&](int rank, int place, T value) {
        if (rank < SET_ASIDE) {
            stage.values()[rank] = value;
            stage.places(SET_ASIDE)[rank] = place;
        }
    });
    if (lane_index() == 0)
        job.ranks[tile] = kept;
    if (kept > SET_ASIDE)
        return;

    /* Whole pairs of sectors, which memory then need not read. */
    const int value_words = stage.value_words(kept), gap = stage.value_words(SET_ASIDE) - value_words;
    const int words = ceil_div(value_words + ceil_div(kept * 2, 16), 4) * 4;
    for (int w = lane_index(); w < words; w += WARP)
        job.asides[tile].words[w] = stage.words[min(w < value_words ? w : w + gap, stage.WORDS - 1)];
}

template <class T>
__global__ void __launch_bounds__(SIFT_THREADS)
    gather_tiles(const Sifting<T> job, const pattern out, T *__restrict__ values)
{
    constexpr int LOADS = 8;
    __shared__ uint16_t all_places[WARPS][TILE];
    uint16_t *places = all_places[warp_index()];
    const int64_t tile = own_item() / WARP, first = tile * TILE;

    if (tile >= job.tiles)
        return;

    const int64_t rank = job.ranks[tile], top = first / out.cols;
    const int kept = static_cast<int>(job.ranks[tile + 1] - rank);
    const auto cols = static_cast<uint32_t>(out.cols), left = static_cast<uint32_t>(first - top * cols);
    const auto keep = [&](int q, int place, T value) {
        values[rank + q] = value;
        out.columns[rank + q] = left + place < cols ? left + place : (left + place) % cols;
        places[q] = place;
    };

    if (kept > SET_ASIDE)
        Sieve<T>::template sift_as<false>(job, tile, keep);
    for (int base = lane_index(); base < kept && kept <= SET_ASIDE; base += LOADS * WARP) {
        T own[LOADS];
        int own_places[LOADS];

#pragma unroll
        for (int k = 0; k < LOADS; k++)
            if (const int q = base + k * WARP; q < kept) {
                own[k] = job.asides[tile].values()[q];
                own_places[k] = job.asides[tile].places(kept)[q];
            }
#pragma unroll
        for (int k = 0; k < LOADS; k++)
            if (base + k * WARP < kept)
                keep(base + k * WARP, own_places[k], own[k]);
    }
    __syncwarp();
    for (int64_t i = top + (left > 0) + lane_index(); i <= out.rows && i * cols < first + TILE; i += WARP)
        out.offsets[i] =
            rank + ThreadSearch::first_true(0, kept, [&](int q) { return places[q] >= i * cols - first; });
}

template <class T>
spx_status sift(context *context, const sifting &source, matrix **out)
{
    const int64_t elements = source.rows * source.cols;
    Sifting<T> job = {static_cast<const T *>(source.values), elements, elements / TILE + 1, source.threshold};
    const Grid grid = grid_over(job.tiles * WARP, SIFT_THREADS);
    pattern *kept;
    int64_t nnz;

    SPX_TRY(SCRATCH(context, job.ranks, job.tiles + 1));
    SPX_TRY(SCRATCH(context, job.asides, job.tiles));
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
