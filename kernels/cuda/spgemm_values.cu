/* The values of C = alpha A B on a known pattern. Products that fall outside it are dropped.
 * A warp sums a row, or a panel of a long one, in shared memory. Products from different entries of A take
 * turns, in A's order, so no sum depends on timing and none needs an atomic. */
#include "kernels/cuda/spgemm.cuh"
#include "kernels/cuda/value.cuh"

namespace sparse_product
{
namespace
{

constexpr int WARPS = 4;
constexpr int STAGED_ENTRIES = 448; /* of 32 tiny rows, which then leave in whole stores */

/* A position that no product reaches is 0, even if alpha is not finite. */
template <class T>
__device__ T finish(typename Value<T>::wide alpha, typename Value<T>::wide sum, bool is_reached)
{
    return is_reached ? Value<T>::narrow(Value<T>::scaled(alpha, sum)) : T{};
}

template <class T>
__device__ void sum_merged(const Numeric &job, TinyMerge &merge, int64_t row, int32_t *columns, T *values)
{
    using V = Value<T>;
    const Patterns &in = job.in;
    const T *a = static_cast<const T *>(job.a) + in.a.offsets[row], *b = static_cast<const T *>(job.b);
    const int32_t *given = in.c.columns + in.c.offsets[row];
    const typename V::wide alpha = V::scalar_value(job.alpha);

    for (int n = 0, count = static_cast<int>(in.c.length(row)); n < count; n++) {
        const int32_t column = job.has_structure ? given[n] : columns[n] = merge.least();
        typename V::wide sum{};
        bool is_reached = false;

#pragma unroll
        for (int k = 0; k < TINY_ENTRIES; k++) {
            while (merge.heads[k] < column)
                merge.advance(in, k);
            if (merge.heads[k] == column) {
                sum = V::multiply_add(V::widen(a[k]), V::widen(b[merge.runs[k].start]), sum);
                is_reached = true;
                merge.advance(in, k);
            }
        }
        values[n] = finish<T>(alpha, sum, is_reached);
    }
}

/* For a whole warp. */
__device__ void queue_row(const Numeric &job, int64_t row, int64_t entries)
{
    job.queues[1].push_if(entries > 0 && entries <= PANEL_ENTRIES, row);
    if (entries <= PANEL_ENTRIES)
        return;

    const int panels = static_cast<int>(ceil_div(entries, PANEL_ENTRIES));
    Item *items = job.queues[0].reserve(panels);
    for (int panel = 0; panel < panels; panel++)
        items[panel] = {static_cast<int32_t>(row), panel};
}

/* Raw, since complex types have constructors and shared memory cannot. */
template <class T, int COUNT>
struct Cells {
    alignas(T) char bytes[COUNT * sizeof(T)];

    __device__ T &operator[](int64_t n)
    {
        return reinterpret_cast<T *>(bytes)[n];
    }
};

template <class T>
struct Stage {
    Cells<T, STAGED_ENTRIES> values;
    int32_t columns[STAGED_ENTRIES];

    __device__ void write(const Numeric &job, int64_t first, int64_t count)
    {
        __syncwarp();
        for (int n = lane_index(); n < count; n += WARP) {
            static_cast<T *>(job.c)[first + n] = values[n];
            if (!job.has_structure)
                job.in.c.columns[first + n] = columns[n];
        }
    }
};

template <class T>
__global__ void __launch_bounds__(WARPS *WARP) sum_tiny(const __grid_constant__ Numeric job)
{
    __shared__ Stage<T> stages[WARPS];
    Stage<T> &stage = stages[warp_index()];
    const Patterns &in = job.in;
    const int64_t row = int64_t{blockIdx.x} * WARPS * WARP + threadIdx.x;
    const int64_t start = in.c.offsets[min(row, in.rows)], end = in.c.offsets[min(row + 1, in.rows)];
    const int64_t first = __shfl_sync(ALL_LANES, start, 0),
                  span = __shfl_sync(ALL_LANES, end, WARP - 1) - first;
    TinyMerge merge;
    const bool sums = start < end && end - start <= TINY_PRODUCTS && is_tiny(merge.open(in, row));
    const bool is_staged = __any_sync(ALL_LANES, sums) && span <= STAGED_ENTRIES;

    queue_row(job, row, sums ? 0 : end - start);
    if (sums)
        sum_merged<T>(job, merge, row, is_staged ? &stage.columns[start - first] : &in.c.columns[start],
                      is_staged ? &stage.values[start - first] : static_cast<T *>(job.c) + start);
    if (is_staged)
        stage.write(job, first, span);
}

/* One warp's sums, for `count` neighbouring entries of a row of C. */
template <class T>
struct Panel {
    using V = Value<T>;
    using wide = typename V::wide;

    Cells<wide, PANEL_ENTRIES> sums;
    Cells<wide, WARP> factors; /* the entries of A in the present chunk, by run */
    int64_t shifts[WARP];
    int32_t columns[PANEL_ENTRIES];
    bool is_reached[PANEL_ENTRIES];

    struct Term {
        int32_t column;
        T b;
        int run;
        unsigned heads;
        int nearest; /* the last of the panel's columns that is not past it, or else the first */
    };

    __device__ void open(const int32_t *given, int count)
    {
        __syncwarp();
        for (int n = lane_index(); n < count; n += WARP) {
            columns[n] = given[n];
            sums[n] = wide{};
            is_reached[n] = false;
        }
        __syncwarp();
    }

    __device__ Run clip(const Patterns &in, Run run, int count) const
    {
        const Run rest = run.skip(run.count_under(in, columns[0]));

        return {rest.start, rest.count_under(in, columns[count - 1] + 1)};
    }

    /* The searches go in step, to hide each other's waits. */
    __device__ void search(Term (&terms)[BATCHES], int count) const
    {
        for (; count > 1; count -= count / 2)
#pragma unroll
            for (Term &term : terms)
                if (columns[term.nearest + count / 2] <= term.column)
                    term.nearest += count / 2;
    }

    /* A run has each column once, so its lanes go together. */
    __device__ void add_in_turns(const Term &term)
    {
        const int n = term.nearest;
        const int turn = columns[n] == term.column ? __popc(term.heads & lanes_so_far()) : -1;
        const wide factor = factors[term.run];

        if (turn >= 0)
            is_reached[n] = true;
#pragma unroll 1
        for (int now = 0, last = __popc(term.heads); now <= last; now++) {
            if (now == turn)
                sums[n] = V::multiply_add(factor, V::widen(term.b), sums[n]);
            __syncwarp();
        }
    }

    __device__ void add_chunk(const Numeric &job, const Chunk &chunk, int count)
    {
        for (int64_t base = 0; base < chunk.products; base += BATCHES * WARP) {
            Term terms[BATCHES];

#pragma unroll
            for (int k = 0; k < BATCHES; k++) {
                const Product product = chunk.batch_from(base + k * WARP);

                terms[k] = {product.exists ? job.in.b.columns[product.position] : NO_COLUMN,
                            product.exists ? static_cast<const T *>(job.b)[product.position] : T{},
                            product.run, product.heads, 0};
            }
            search(terms, count);
#pragma unroll
            for (int k = 0; k < BATCHES; k++)
                if (base + k * WARP < chunk.products)
                    add_in_turns(terms[k]);
        }
    }

    /* A run is clipped where much of it must fall outside the panel. */
    __device__ void add_row(const Numeric &job, int64_t row, int count, bool is_whole)
    {
        const int64_t end = job.in.a.offsets[row + 1];

        for (int64_t p = job.in.a.offsets[row] + lane_index(); p - lane_index() < end; p += WARP) {
            const T factor = p < end ? static_cast<const T *>(job.a)[p] : T{};
            const Run whole = Run::of_entry(job.in, p, end);
            const Run run = is_whole && whole.length <= count ? whole : clip(job.in, whole, count);
            const Chunk chunk(run, shifts);

            if (run.length > 0)
                factors[chunk.rank] = V::widen(factor);
            __syncwarp();
            add_chunk(job, chunk, count);
        }
    }

    __device__ void sum(const Numeric &job, Item item)
    {
        const int64_t length = job.in.c.length(item.row), skipped = int64_t{item.detail} * PANEL_ENTRIES;
        const int64_t first = job.in.c.offsets[item.row] + skipped;
        const int count = static_cast<int>(min(length - skipped, int64_t{PANEL_ENTRIES}));

        open(job.in.c.columns + first, count);
        add_row(job, item.row, count, count == length);

        const wide alpha = V::scalar_value(job.alpha);
        for (int n = lane_index(); n < count; n += WARP)
            static_cast<T *>(job.c)[first + n] = finish<T>(alpha, sums[n], is_reached[n]);
    }
};

template <class T>
__global__ void __launch_bounds__(WARPS *WARP) sum_queued(const __grid_constant__ Numeric job)
{
    __shared__ Panel<T> panels[WARPS];

#pragma unroll 1
    for (const Queue &queue : job.queues)
        warp_take_all(queue, FILLING, queue.name == PANELS ? 1 : MOST_TAKEN,
                      [&](Item item) { panels[warp_index()].sum(job, item); });
}

} // namespace

spx_status sum_tiny_rows(context *context, spx_dtype dtype, const Numeric &numeric)
{
    return with_type(dtype, [&](auto tag) {
        return launch<sum_tiny<typename decltype(tag)::type>>(
            context, {ceil_div(numeric.in.rows, WARPS * WARP), WARPS * WARP}, numeric);
    });
}

spx_status sum_queued_rows(context *context, spx_dtype dtype, const Numeric &numeric, int64_t most_items)
{
    return with_type(dtype, [&](auto tag) {
        return launch_takers<sum_queued<typename decltype(tag)::type>, WARPS * WARP>(
            context, ceil_div(most_items, WARPS), numeric);
    });
}

} // namespace sparse_product
