/* y = alpha A x + beta y, on the layout of spmv_sweeps.cuh. One launch sweeps, and a second adds up each
 * row's slots. The blocks of several vectors run side by side, and so share their pass over the matrix in L2.
 */
#include "kernels/cuda/spmv_sweeps.cuh"

namespace
{

constexpr int SWEEP_THREADS = 1024, FINISH_THREADS = 256;
constexpr int FINISH_ROWS = 224; /* which mostly have no more slots than there are threads */
constexpr int LOADS = CHUNK_ENTRIES / SWEEP_THREADS;
constexpr int MOST_VECTORS = 8;

template <class T>
struct Job {
    SweepLayout layout;
    const void *values;
    const T *dictionary;
    Vector<T> vectors[MOST_VECTORS];
};

/* One thread's share of a block's strides. */
template <class T, class Stored>
class Sweeper
{
    using V = Value<T>;
    using wide = typename V::wide;

  public:
    __device__ Sweeper(const Job<T> &job, const Stride *strides, wide *sums)
        : job_(job), strides_(strides), sums_(sums)
    {
    }

    /* While one stride is added, the next one's values and the keys of the one after are on their way. */
    __device__ void sweep(int first, int end) const
    {
        Keys next = load_keys(first, end);

        await_earlier_launch();

        Factors factors = load_factors(first, next);
        next = load_keys(first + 1, end);
#pragma unroll 1
        for (int s = first; s < end; s++) {
            const Keys keys = factors.keys;
            wide terms[LOADS];

#pragma unroll
            for (int k = 0; k < LOADS; k++)
                terms[k] = V::multiply(decode(job_.dictionary, factors.values[k]), V::widen(factors.x[k]));
            factors = load_factors(s + 1, next);
            next = load_keys(s + 2, end);
            __syncwarp(); /* or the assembler puts some of those loads behind the additions */
            add(keys, terms);
        }
    }

  private:
    struct Keys {
        SweepKey at[LOADS];
    };

    struct Factors {
        Keys keys;
        Stored values[LOADS];
        T x[LOADS];
    };

    __device__ static unsigned own_entry(const Stride &stride)
    {
        return stride.first / CHUNK_ENTRIES * CHUNK_ENTRIES + threadIdx.x;
    }

    __device__ Keys load_keys(int s, int end) const
    {
        const Stride stride = strides_[min(s, end)];
        const unsigned count = strides_[min(s + 1, end)].first - stride.first, p = own_entry(stride);
        const SweepKey *keys = settled(job_.layout.keys + p);
        Keys own;

#pragma unroll
        for (int k = 0; k < LOADS; k++)
            own.at[k] = p + k * SWEEP_THREADS - stride.first < count ? stream_in(keys + k * SWEEP_THREADS)
                                                                     : SweepKey::none();
        return own;
    }

    __device__ Factors load_factors(int s, const Keys &keys) const
    {
        const Stride stride = strides_[s];
        const Stored *values = settled(static_cast<const Stored *>(job_.values) + own_entry(stride));
        const T *x = settled_global(job_.vectors[blockIdx.x].x + (stride.window << WINDOW_BITS));
        Factors own{keys};

#pragma unroll
        for (int k = 0; k < LOADS; k++)
            if (keys.at[k].bits != SweepKey::none().bits) {
                own.values[k] = stream_in(values + k * SWEEP_THREADS);
                own.x[k] = x[keys.at[k].column()];
            }
        return own;
    }

    __device__ void add(const Keys &keys, const wide (&terms)[LOADS]) const
    {
#pragma unroll
        for (int round = 0; round < ROUNDS; round++) {
            wide before[LOADS];

#pragma unroll
            for (int k = 0; k < LOADS; k++)
                if (const unsigned slot = keys.at[k].slot_in(round); slot < BAND_SLOTS)
                    before[k] = sums_[slot];
#pragma unroll
            for (int k = 0; k < LOADS; k++)
                if (const unsigned slot = keys.at[k].slot_in(round); slot < BAND_SLOTS)
                    sums_[slot] = before[k] + terms[k];
            __syncthreads();
        }
    }

    const Job<T> &job_;
    const Stride *strides_;
    wide *sums_;
};

template <class T, class Stored>
__global__ void __launch_bounds__(SWEEP_THREADS, 1) sweep_kernel(const __grid_constant__ Job<T> job)
{
    using wide = typename Value<T>::wide;
    __shared__ Stride strides[MOST_BLOCK_STRIDES + 1];
    const SweepLayout &layout = job.layout;
    const int first = blockIdx.y * layout.block_strides,
              count = min(layout.block_strides, layout.stride_count - first);
    auto *sums = shared_items<wide>();

    let_next_launch_start();
    if (threadIdx.x <= count)
        strides[threadIdx.x] = layout.strides[first + threadIdx.x];
    for (int s = 0, end; s < count; s = end) {
        for (int slot = threadIdx.x; slot < BAND_SLOTS; slot += SWEEP_THREADS)
            sums[slot] = {};
        __syncthreads();

        const int band = strides[s].band;
        wide *partials = job.vectors[blockIdx.x].partials + layout.partials_at(blockIdx.y, band);

        end = min(layout.band_strides[band + 1] - first, count);
        Sweeper<T, Stored>(job, strides, sums).sweep(s, end);
        for (int slot = threadIdx.x; slot < BAND_SLOTS; slot += SWEEP_THREADS)
            partials[slot] = sums[slot];
    }
}

/* Over the blocks that have a part in its band. */
template <class Wide>
__device__ Wide add_slot(const SweepLayout &layout, const Wide *partials, unsigned slot)
{
    const unsigned band = slot / BAND_SLOTS, each = layout.block_strides;
    const unsigned block = layout.band_strides[band] / each,
                   parts = (layout.band_strides[band + 1] - 1) / each + 1 - block;
    const Wide *own = partials + layout.partials_at(block, band) + slot % BAND_SLOTS;
    Wide sum{};

#pragma unroll 1
    for (unsigned part = 0; part < parts; part += 4) {
        Wide some[4];

#pragma unroll
        for (int k = 0; k < 4; k++)
            some[k] = part + k < parts ? own[(part + k) * BAND_SLOTS] : Wide{};
        sum += (some[0] + some[1]) + (some[2] + some[3]);
    }
    return sum;
}

/* A thread adds up a slot, and then a row. */
template <class T>
__global__ void __launch_bounds__(FINISH_THREADS, blocks_that_fit(8, FINISH_THREADS))
    finish_kernel(const __grid_constant__ Job<T> job)
{
    using wide = typename Value<T>::wide;
    __shared__ alignas(wide) char room[FINISH_THREADS * sizeof(wide)];
    const SweepLayout &layout = job.layout;
    const Vector<T> &vector = job.vectors[blockIdx.y];
    const auto start_of = [&](unsigned i) {
        return layout.row_slots[min(blockIdx.x * FINISH_ROWS + min(i, FINISH_ROWS), layout.rows)];
    };
    const int block_end = start_of(FINISH_ROWS), first = start_of(threadIdx.x),
              end = start_of(threadIdx.x + 1);
    auto *of_slots = reinterpret_cast<wide *>(room);
    int base = start_of(0);
    wide sum{};

    await_earlier_launch();
    for (; base < block_end; base += FINISH_THREADS) {
        if (base + threadIdx.x < block_end)
            of_slots[threadIdx.x] = add_slot(layout, vector.partials, base + threadIdx.x);
        __syncthreads();
        for (int slot = max(first, base); slot < min(end, base + FINISH_THREADS); slot++)
            sum += of_slots[slot - base];
        __syncthreads();
    }
    if (threadIdx.x < FINISH_ROWS && blockIdx.x * FINISH_ROWS + threadIdx.x < layout.rows)
        vector.finish(blockIdx.x * FINISH_ROWS + threadIdx.x, sum);
}

template <class T, class Stored>
spx_status launch_pass(context *context, task *const *tasks, int count)
{
    const SpmvPlan &plan = plan_of(tasks[0]);
    const SweepLayout &layout = *plan.sweeps;
    Job<T> job{layout, plan.packed, static_cast<const T *>(plan.values.dictionary)};

    std::transform(tasks, tasks + count, job.vectors, Vector<T>::of);
    SPX_TRY(
        (launch<sweep_kernel<T, Stored>>(context,
                                         {count, SWEEP_THREADS, BAND_SLOTS * sizeof(typename Value<T>::wide),
                                          static_cast<unsigned>(layout.blocks()), true},
                                         job)));
    return launch<finish_kernel<T>>(
        context,
        {ceil_div(int64_t{layout.rows}, FINISH_ROWS), FINISH_THREADS, 0, static_cast<unsigned>(count), true},
        job);
}

} // namespace

spx_status sweeps_prepare(context *context, task *task)
{
    const SweepLayout &layout = *plan_of(task).sweeps;

    return context_scratch(context, layout.partials_at(layout.blocks(), layout.bands),
                           spx_dtype_size(dtype_wide(task->dtype)), &task->scratch);
}

spx_status sweeps_launch(context *context, task **tasks, size_t count)
{
    for (size_t t = 0; t < count;) {
        const int vectors = take_pass(tasks + t, count - t, MOST_VECTORS);

        SPX_TRY(with_stored_type(tasks[t], [&](auto tag, auto stored) {
            using T = typename decltype(tag)::type;

            if constexpr (sizeof(T) <= MOST_SUM_BYTES)
                return launch_pass<T, typename decltype(stored)::type>(context, tasks + t, vectors);
            else
                return spx_fail(SPX_ERR_INTERNAL, "a band of such sums does not fit in shared memory");
        }));
        t += vectors;
    }
    return SPX_OK;
}
