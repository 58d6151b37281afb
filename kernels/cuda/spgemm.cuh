/* What the kernels of C = alpha A B share: queues of rows, and ways through a row's products.
 *
 * Tiny rows take a thread each. The others wait in queues, for warps or blocks that stay on the chip and take
 * one piece of work after another. Those leave room on every multiprocessor, and pause after a slice of time,
 * so that short jobs get through and the host can cancel. */
#pragma once

#include "kernels/cuda/primitives.cuh"
#include "kernels/cuda/warp.cuh"

namespace sparse_product
{

constexpr int TINY_ENTRIES = 8;            /* a tiny row has at most so many in A, */
constexpr int TINY_PRODUCTS = 64;          /* and so many products */
constexpr int BATCHES = 4;                 /* of 32 products, which a warp loads at once */
constexpr int MOST_TAKEN = 8;              /* neighbouring rows that a warp takes at once, */
constexpr int LEAST_TURNS = 16;            /* as long as that leaves it so many turns */
constexpr int FREE_SHARE = 5;              /* one part in so many of a multiprocessor is left free */
constexpr int64_t SLICE_CYCLES = 50000000; /* between the host's chances to cancel */

using Counter = unsigned long long;

struct Csr {
    int64_t *offsets;
    int32_t *columns;

    __device__ int64_t length(int64_t row) const
    {
        return offsets[row + 1] - offsets[row];
    }
};

struct Patterns {
    Csr a, b, c;
    int64_t rows, cols; /* of C */
};

enum QueueName { LIGHT_ROWS, HEAVY_ROWS, WHOLE_ROWS, PANELS, QUEUES };
enum Pass { COUNTING, FILLING, PASSES };

/* All that the host reads back. */
struct Tally {
    Counter queued[QUEUES], taken[PASSES][QUEUES];
    Counter entries; /* of C, counted so far */
    Counter paused;  /* work is left, so later kernels do nothing and the host launches all again */
};

struct Item {
    int32_t row;
    int32_t detail; /* which panel; or what counting found out */
};

/* Its order depends on timing, which no result does. */
struct Queue {
    Item *items;
    Tally *tally;
    QueueName name;

    __device__ int64_t size() const
    {
        return static_cast<int64_t>(tally->queued[name]);
    }

    __device__ Item *reserve(int64_t count) const
    {
        return items + atomicAdd(&tally->queued[name], static_cast<Counter>(count));
    }

    /* For a whole warp, whose rows stay together. */
    __device__ void push_if(bool pushes, int64_t row) const
    {
        const unsigned lanes = __ballot_sync(ALL_LANES, pushes);
        const int64_t first = lane_index() == 0 && lanes ? reserve(__popc(lanes)) - items : 0;
        const int64_t place = __shfl_sync(ALL_LANES, first, 0) + __popc(lanes & lanes_before());

        if (pushes)
            items[place] = {static_cast<int32_t>(row), 0};
    }
};

/* How the first thread of a warp or a block takes work. It takes some before it pauses. */
class Taker
{
  public:
    static constexpr int64_t NOTHING = INT64_MAX / 2;

    __device__ Taker(Tally *tally, Pass pass) : taken_(tally->taken[pass]), paused_(&tally->paused)
    {
        start_ = clock64();
    }

    /* The place of the first of `count` items, perhaps past the queue's end. */
    __device__ int64_t take(const Queue &queue, int count, bool is_first) const
    {
        if (!is_first && clock64() - start_ > SLICE_CYCLES) {
            *paused_ = 1;
            return NOTHING;
        }
        return is_first && *paused_ ? NOTHING : atomicAdd(&taken_[queue.name], static_cast<Counter>(count));
    }

  private:
    Counter *taken_;
    volatile Counter *paused_;
    int64_t start_;
};

/* Calls work(item) with a whole warp. */
template <class Work>
__device__ void warp_take_all(const Queue &queue, Pass pass, int most_taken, Work work)
{
    const Taker taker(queue.tally, pass);
    const int64_t size = queue.size();
    const unsigned turns = gridDim.x * (blockDim.x / WARP) * LEAST_TURNS;
    const int count = max(1, min(static_cast<int>(static_cast<unsigned>(size) / turns), most_taken));

    for (bool is_first = true; size > 0; is_first = false) {
        const int64_t first =
            __shfl_sync(ALL_LANES, lane_index() == 0 ? taker.take(queue, count, is_first) : 0, 0);

        if (first >= size)
            return;
        for (Item *item = queue.items + first, *end = queue.items + min(first + count, size); item < end;
             item++)
            work(*item);
    }
}

/* Launches up to `most_blocks`, but never so many that a multiprocessor is full. */
template <auto Kernel, int THREADS, class... Arguments>
spx_status launch_takers(context *context, int64_t most_blocks, const Arguments &...arguments)
{
    int fitting = 0;

    if (most_blocks == 0)
        return SPX_OK;
    CUDA_TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, Kernel, THREADS, 0));

    const int64_t blocks =
        SPX_MAX_OF(fitting - ceil_div(fitting, FREE_SHARE), 1) * device_of(context).multiprocessors;
    return launch<Kernel>(context, {SPX_MIN_OF(blocks, most_blocks), THREADS}, arguments...);
}

/* Some neighbouring entries of a row of B. */
struct Run {
    int64_t start;
    int length;

    /* The row that A's entry `p` multiplies, or nothing from `end` on. */
    __device__ static Run of_entry(const Patterns &in, int64_t p, int64_t end)
    {
        if (p >= end)
            return {};

        const int32_t row = in.a.columns[p];
        return {in.b.offsets[row], static_cast<int>(in.b.length(row))};
    }

    __device__ int count_under(const Patterns &in, int64_t column) const
    {
        return ThreadSearch::first_true(0, length, [&](int n) { return in.b.columns[start + n] >= column; });
    }

    __device__ Run skip(int count) const
    {
        return {start + count, length - count};
    }
};

/* A lane's product in a batch of 32. */
struct Product {
    bool exists;
    int64_t position; /* in B */
    int run;          /* among the chunk's runs that are not empty */
    unsigned heads;   /* the lanes, except the first, at which a run starts */
};

/* The runs of 32 entries of A, laid end to end, so that every lane has a product however short they are. */
class Chunk
{
  public:
    int64_t products;
    int rank; /* of this lane's run, unless that is empty */

    /* `shifts` is the warp's own shared memory. */
    __device__ Chunk(Run run, int64_t (&shifts)[WARP]) : shifts_(shifts)
    {
        const int64_t end = warp_running_total(int64_t{run.length});

        products = __shfl_sync(ALL_LANES, end, WARP - 1);
        rank = __popc(__ballot_sync(ALL_LANES, run.length > 0) & lanes_before());
        first_ = run.length > 0 ? end - run.length : INT64_MAX;
        __syncwarp();
        if (run.length > 0)
            shifts[rank] = run.start - first_;
        __syncwarp();
    }

    __device__ Product batch_from(int64_t base) const
    {
        if (base >= products)
            return {};

        const int64_t place = first_ - base;
        const unsigned heads = warp_or(place > 0 && place < WARP ? 1U << place : 0);
        const int run = __popc(__ballot_sync(ALL_LANES, place <= 0)) - 1 + __popc(heads & lanes_so_far());
        return {base + lane_index() < products, shifts_[run] + base + lane_index(), run, heads};
    }

  private:
    const int64_t *shifts_;
    int64_t first_; /* where this lane's run starts among the products */
};

/* A thread's merge of the few rows of B that a tiny row takes. The loops over k unroll into registers. */
struct TinyMerge {
    Run runs[TINY_ENTRIES];
    int32_t heads[TINY_ENTRIES];

    /* The row's products, or -1 if it has too many entries. Only a tiny row is ready to merge. */
    __device__ int64_t open(const Patterns &in, int64_t row)
    {
        const int64_t start = in.a.offsets[row], end = in.a.offsets[row + 1];
        int64_t products = 0;

        if (end - start > TINY_ENTRIES)
            return -1;
#pragma unroll
        for (int k = 0; k < TINY_ENTRIES; k++) {
            runs[k] = Run::of_entry(in, start + k, end);
            products += runs[k].length;
        }
#pragma unroll
        for (int k = 0; k < TINY_ENTRIES; k++)
            advance(in, k, 0);
        return products;
    }

    __device__ void advance(const Patterns &in, int k, int count = 1)
    {
        runs[k] = runs[k].skip(count);
        heads[k] = runs[k].length > 0 ? in.b.columns[runs[k].start] : NO_COLUMN;
    }

    __device__ int32_t least() const
    {
        int32_t column = NO_COLUMN;

#pragma unroll
        for (const int32_t head : heads)
            column = min(column, head);
        return column;
    }
};

__device__ inline bool is_tiny(int64_t products)
{
    return products >= 0 && products <= TINY_PRODUCTS;
}

/* Columns 32 index to 32 index + 31 of a row. */
struct alignas(8) Word {
    int32_t index;
    uint32_t bits;
};

/* The arguments of the kernels that work out C's pattern. */
struct Symbolic {
    Patterns in;
    Queue light, heavy;
    Word *stash; /* what counting found in light rows, where it fits: so many words for each entry of A */
    int stash_words;
};

/* And of those that sum its values. */
struct Numeric {
    Patterns in;
    Queue queues[2]; /* the panels of long rows, which go first; then whole rows */
    const void *a, *b;
    void *c;
    scalar alpha;
    bool has_structure;
};

constexpr int PANEL_ENTRIES = 384; /* of C, which one warp sums */

/* Counts the tiny rows into C's offsets, and queues the others. */
spx_status count_tiny_rows(context *context, const Symbolic &symbolic);
/* These count the queued rows, or write their columns. */
spx_status work_light_rows(context *context, const Symbolic &symbolic, Pass pass, int64_t most_rows);
spx_status work_heavy_rows(context *context, const Symbolic &symbolic, Pass pass, int64_t most_rows);

/* Writes the tiny rows, and queues the others, whose columns and values it may overwrite with rubbish. */
spx_status sum_tiny_rows(context *context, spx_dtype dtype, const Numeric &numeric);
spx_status sum_queued_rows(context *context, spx_dtype dtype, const Numeric &numeric, int64_t most_items);

} // namespace sparse_product
