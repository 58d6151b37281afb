/* A launch for each phase, for large systems and between triangular solves. The last block to finish adds up
 * the sums in a fixed order, and works out the scalars. */
#include "kernels/cuda/arrivals.cuh"
#include "kernels/cuda/krylov.cuh"

namespace
{

constexpr size_t COUNTER_BYTES = 16; /* a system's exchange is a counter, then each sum's parts */

template <class T>
__device__ T *block_totals()
{
    __shared__ alignas(16) char room[(SPX_MAX_RESTART + 1) * sizeof(T)];

    return reinterpret_cast<T *>(room);
}

template <class T, int ID>
__device__ void conclude(const krylov &k, const System<T> &s, int part, T (&sums)[MOST_SUMS])
{
    constexpr int SUMS = Phase<T, ID>::SUMS;
    const int count = SUMS == PROJECTS ? Phases<T>::direction_count(&s) : SUMS;
    char *exchange = k.exchange + s.index * k.exchange_bytes;
    T *partials = reinterpret_cast<T *>(exchange + COUNTER_BYTES), *totals = block_totals<T>();

    if constexpr (SUMS == PROJECTS) {
        for (int j = warp_index(); j < count && lane_index() == 0; j += warp_count())
            partials[j * k.parts + part] = totals[j];
    } else {
        BlockSums<T>::get().template gather<SUMS>(sums);
#pragma unroll
        for (int j = 0; j < SUMS; j++)
            if (threadIdx.x == 0)
                partials[j * k.parts + part] = sums[j];
    }
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && arrives_last(reinterpret_cast<unsigned *>(exchange), k.parts)))
        return;
    for (int j = warp_index(); j < count; j += warp_count()) {
        T sum{};

#pragma unroll 8
        for (int other = lane_index(); other < k.parts; other += WARP)
            sum += partials[j * k.parts + other];
        sum = Value<T>::warp_sum(sum);
        if (lane_index() == 0)
            (SUMS == PROJECTS ? Phases<T>::components_of(&s, ID) : totals)[j] = sum;
    }
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    if constexpr (SUMS != PROJECTS)
        Phase<T, ID>::end(s, totals);
    else if (ID == PHASE_gmres_reproject)
        Phases<T>::gmres_rotate(&s);
}

template <int ID>
constexpr bool READS_BASIS =
    ID == PHASE_gmres_project || ID == PHASE_gmres_reproject || ID == PHASE_gmres_combine;

/* A projection finds the tile's part of the basis in L1, from the phase's own loop. */
template <class T, int ID>
__global__ void __launch_bounds__(KRYLOV_THREADS,
                                  blocks_that_fit(READS_BASIS<ID> || sizeof(T) == 16 ? 2 : 4, KRYLOV_THREADS))
    phase_kernel(const __grid_constant__ krylov k, int stage, int parts)
{
    const System<T> s = Phases<T>::system_of(&k, blockIdx.x / parts);
    const int part = blockIdx.x % parts;

    let_next_launch_start();
    await_earlier_launch();
    if (s.standing->stage != stage)
        return;

    const int tiles = static_cast<int>(ceil_div(k.rows, KRYLOV_THREADS));
    T sums[MOST_SUMS];

    sums[0] = sums[1] = T{};
#pragma unroll 1
    for (int tile = part; tile < tiles; tile += parts) {
        const int begin = tile * KRYLOV_THREADS;
        const int count = min(static_cast<int>(k.rows) - begin, KRYLOV_THREADS);

        if (threadIdx.x < count)
            Phase<T, ID>::run(s, begin + threadIdx.x, sums);
        if (ID == PHASE_gmres_reproject)
            __syncthreads();
        if constexpr (Phase<T, ID>::SUMS == PROJECTS)
            project_rows<T, 8>(s, begin, count, tile == part, block_totals<T>());
    }
    if constexpr (Phase<T, ID>::SUMS != 0)
        conclude<T, ID>(k, s, part, sums);
}

/* All blocks are on the chip at once, so they move through the rows together. */
int parts_of(const context *context, const krylov &k, int multiprocessor_blocks)
{
    return static_cast<int>(std::clamp<int64_t>(ceil_div(k.rows, KRYLOV_THREADS), 1,
                                                multiprocessor_blocks * device_of(context).multiprocessors));
}

#define PHASE_CASE(name, count)                                                                              \
    case PHASE_##name:                                                                                       \
        return launch<phase_kernel<T, PHASE_##name>>(context, grid, k, stage, parts);

template <class T>
spx_status launch_phase(context *context, const krylov &k, int stage, int phase)
{
    const int parts = phase == PHASE_gmres_normalise ? parts_of(context, k, 4) : k.parts;
    const Grid grid{k.systems * parts, KRYLOV_THREADS, 0, 1, true};

    switch (phase) {
        PLAIN_PHASES(PHASE_CASE)
        PROJECTING_PHASES(PHASE_CASE)
        SUMMING_PHASES(PHASE_CASE)
    default:
        return spx_fail(SPX_ERR_INTERNAL, "there is no phase %d", phase);
    }
}

spx_status divide(context *context, pattern *a, krylov *k)
{
    const size_t size = spx_dtype_size(k->dtype);

    if (!k->has_triangles)
        SPX_TRY(cuda_divide_whole(context, a, k));
    if (k->whole_plan)
        return SPX_OK;
    k->parts = parts_of(context, *k, k->restart || size == 16 ? 2 : 4);
    k->exchange_bytes = COUNTER_BYTES + ceil_div(krylov_most_sums(k) * k->parts * size, 16) * 16;
    return SPX_OK;
}

} // namespace

spx_status cuda_run_phase(context *context, const krylov *k, int stage, int phase)
{
    return with_full_type(k->dtype, [&](auto tag) {
        return launch_phase<typename decltype(tag)::type>(context, *k, stage, phase);
    });
}

const solving cuda_solving = {.plan_substitution = cuda_plan_substitution,
                              .substitute = cuda_substitute,
                              .eliminate = cuda_eliminate,
                              .divide = divide,
                              .run_phase = cuda_run_phase,
                              .run_whole = cuda_run_whole};
