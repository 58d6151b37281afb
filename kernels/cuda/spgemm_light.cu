/* The pattern of the short rows of A B. A thread counts a tiny row by merging. A warp gathers a light row's
 * words in a hash table, and sorts them; a row that turns out too large for that is passed on as heavy. */
#include "kernels/cuda/spgemm_words.cuh"

namespace sparse_product
{
namespace
{

constexpr int TINY_THREADS = 128;

constexpr int LIGHT_WARPS = 4;
constexpr int LIGHT_ENTRIES = 1024;  /* a light row has at most so many in A, */
constexpr int LIGHT_PRODUCTS = 8192; /* so many products, */
constexpr int LIGHT_WORDS = 384;     /* and so many words */
constexpr int SLOT_BITS = 9;
constexpr int BUCKET_BITS = 7;

constexpr int SLOTS = 1 << SLOT_BITS, BUCKETS = 1 << BUCKET_BITS;
constexpr int32_t FREE = -1, TOO_HEAVY = -1;
static_assert(LIGHT_WORDS + WARP < SLOTS, "probing ends at a free slot");

__device__ int count_merged(const Patterns &in, TinyMerge &merge)
{
    int count = 0;

    for (int32_t column; (column = merge.least()) != NO_COLUMN; count++)
#pragma unroll
        for (int k = 0; k < TINY_ENTRIES; k++)
            if (merge.heads[k] == column)
                merge.advance(in, k);
    return count;
}

__global__ void __launch_bounds__(TINY_THREADS) count_tiny(const __grid_constant__ Symbolic job)
{
    const int64_t row = int64_t{blockIdx.x} * TINY_THREADS + threadIdx.x;
    const bool exists = row < job.in.rows;
    TinyMerge merge;
    const int64_t products = exists ? merge.open(job.in, row) : 0;
    const bool is_heavy = exists && (products > LIGHT_PRODUCTS || job.in.a.length(row) > LIGHT_ENTRIES);
    const int count = exists && is_tiny(products) ? count_merged(job.in, merge) : 0;

    if (row <= job.in.rows)
        job.in.c.offsets[row] = count;
    job.light.push_if(!is_tiny(products) && !is_heavy, row);
    job.heavy.push_if(is_heavy, row);
    add_entries(job.light.tally, warp_total(count));
}

/* One warp's hash table. Between rows all slots are free. */
struct Table {
    Word slots[SLOTS];
    uint16_t used[LIGHT_WORDS + WARP];
    int64_t shifts[WARP];

    __device__ void init()
    {
        for (int slot = lane_index(); slot < SLOTS; slot += WARP)
            slots[slot] = {FREE, 0};
        __syncwarp();
    }

    __device__ void clear(int count)
    {
        __syncwarp();
        for (int n = lane_index(); n < count; n += WARP)
            slots[used[n]] = {FREE, 0};
        __syncwarp();
    }

    /* Returns the slot if this lane was the one to claim it, or else -1. */
    __device__ int insert(int32_t column)
    {
        const int32_t index = column >> 5;

        for (unsigned slot = index * 0x9e3779b1U >> (32 - SLOT_BITS);; slot = (slot + 1) % SLOTS) {
            int32_t found = static_cast<volatile int32_t &>(slots[slot].index);

            if (found == FREE)
                found = atomicCAS(&slots[slot].index, FREE, index);
            if (found == FREE || found == index) {
                set_bit(slots[slot].bits, column);
                return found == FREE ? static_cast<int>(slot) : -1;
            }
        }
    }

    __device__ int insert_batch(int32_t column, int count)
    {
        const int claimed = column != NO_COLUMN ? insert(column) : -1;
        const unsigned claimers = __ballot_sync(ALL_LANES, claimed >= 0);

        if (claimed >= 0)
            used[count + __popc(claimers & lanes_before())] = claimed;
        return count + __popc(claimers);
    }

    /* Returns how many words the row has, or TOO_HEAVY with the table clear. */
    __device__ int gather(const Patterns &in, int64_t row)
    {
        const int64_t end = in.a.offsets[row + 1];
        int64_t products = 0;
        int count = 0;
        const auto mark = [&](int32_t column) {
            return (count = insert_batch(column, count)) <= LIGHT_WORDS;
        };

        for (int64_t p = in.a.offsets[row]; p < end; p += WARP) {
            const Chunk chunk(Run::of_entry(in, p + lane_index(), end), shifts);

            if ((products += chunk.products) > LIGHT_PRODUCTS || !mark_columns(in, chunk, 0, 1, mark)) {
                clear(count);
                return TOO_HEAVY;
            }
        }
        __syncwarp();
        return count;
    }

    __device__ void restore(const Word *words, int count)
    {
        for (int n = lane_index(); n < count; n += WARP) {
            slots[n] = words[n];
            used[n] = n;
        }
        __syncwarp();
    }

    __device__ Word word(int n) const
    {
        return slots[used[n]];
    }
};

/* Orders a table's used slots: by counting into equal ranges of words, then by rank within each range. */
struct Sorter {
    int ends[BUCKETS];
    uint16_t grouped[LIGHT_WORDS];

    struct Ranges {
        int32_t least;
        int shift;

        __device__ int of(int32_t index) const
        {
            return (index - least) >> shift;
        }
    };

    __device__ static Ranges ranges_for(const Table &table, int count)
    {
        int32_t least = INT32_MAX, most = 0;

        for (int n = lane_index(); n < count; n += WARP) {
            least = min(least, table.word(n).index);
            most = max(most, table.word(n).index);
        }
        least = warp_min(least);
        return {least, max(32 - BUCKET_BITS - __clz(-warp_min(-most) - least), 0)};
    }

    __device__ void counts_to_starts()
    {
        constexpr int EACH = BUCKETS / WARP;
        int *mine = &ends[lane_index() * EACH], total = 0;

        for (int k = 0; k < EACH; k++)
            total += mine[k];

        int start = warp_running_total(total);
        for (int k = EACH - 1; k >= 0; k--)
            mine[k] = start -= mine[k];
    }

    __device__ void group(const Table &table, int count, Ranges ranges)
    {
        for (int bucket = lane_index(); bucket < BUCKETS; bucket += WARP)
            ends[bucket] = 0;
        __syncwarp();
        for (int n = lane_index(); n < count; n += WARP)
            atomicAdd(&ends[ranges.of(table.word(n).index)], 1);
        __syncwarp();
        counts_to_starts();
        __syncwarp();
        for (int n = lane_index(); n < count; n += WARP)
            grouped[atomicAdd(&ends[ranges.of(table.word(n).index)], 1)] = table.used[n];
        __syncwarp();
    }

    __device__ void sort(Table &table, int count)
    {
        const Ranges ranges = ranges_for(table, count);

        group(table, count, ranges);
        for (int n = lane_index(); n < count; n += WARP) {
            const int32_t index = table.slots[grouped[n]].index;
            const int bucket = ranges.of(index), end = ends[bucket];
            int place = bucket > 0 ? ends[bucket - 1] : 0;

            for (int other = place; other < end; other++)
                place += table.slots[grouped[other]].index < index;
            table.used[place] = grouped[n];
        }
        __syncwarp();
    }
};

/* Where a row's words are kept between the passes, or null if they do not fit. */
__device__ Word *stash_of(const Symbolic &job, int64_t row, int words)
{
    return words <= job.in.a.length(row) * job.stash_words
               ? job.stash + job.in.a.offsets[row] * job.stash_words
               : nullptr;
}

/* Returns the row's entries, or 0 after passing it on as heavy. */
__device__ int count_light_row(const Symbolic &job, Table &table, Item &item)
{
    const int32_t row = item.row;
    const int words = table.gather(job.in, row);
    Word *stash = stash_of(job, row, words);
    int count = 0;

    for (int n = lane_index(); n < words; n += WARP) {
        count += __popc(table.word(n).bits);
        if (stash)
            stash[n] = table.word(n);
    }
    count = warp_total(count);
    table.clear(words);
    if (lane_index() == 0) {
        item.detail = words;
        job.in.c.offsets[row] = count;
        if (words == TOO_HEAVY)
            *job.heavy.reserve(1) = {row, 0};
    }
    return count;
}

__global__ void __launch_bounds__(LIGHT_WARPS *WARP) count_light(const __grid_constant__ Symbolic job)
{
    __shared__ Table tables[LIGHT_WARPS];
    Table &table = tables[warp_index()];
    int64_t entries = 0;

    table.init();
    warp_take_all(job.light, COUNTING, MOST_TAKEN,
                  [&](Item &item) { entries += count_light_row(job, table, item); });
    add_entries(job.light.tally, entries);
}

__device__ void fill_light_row(const Symbolic &job, Table &table, Sorter &sorter, int64_t row, int words)
{
    int32_t *out = job.in.c.columns + job.in.c.offsets[row];

    if (const Word *stash = stash_of(job, row, words))
        table.restore(stash, words);
    else
        table.gather(job.in, row);
    sorter.sort(table, words);
    for (int base = 0; base < words; base += WARP)
        out = write_columns(base + lane_index() < words ? table.word(base + lane_index()) : Word{}, out);
    table.clear(words);
}

__global__ void __launch_bounds__(LIGHT_WARPS *WARP) fill_light(const __grid_constant__ Symbolic job)
{
    __shared__ Table tables[LIGHT_WARPS];
    __shared__ Sorter sorters[LIGHT_WARPS];

    tables[warp_index()].init();
    warp_take_all(job.light, FILLING, MOST_TAKEN, [&](Item item) {
        if (item.detail > 0)
            fill_light_row(job, tables[warp_index()], sorters[warp_index()], item.row, item.detail);
    });
}

} // namespace

spx_status count_tiny_rows(context *context, const Symbolic &symbolic)
{
    return launch<count_tiny>(context, {ceil_div(symbolic.in.rows + 1, TINY_THREADS), TINY_THREADS},
                              symbolic);
}

spx_status work_light_rows(context *context, const Symbolic &symbolic, Pass pass, int64_t most_rows)
{
    const int64_t blocks = ceil_div(most_rows, LIGHT_WARPS);

    return pass == COUNTING ? launch_takers<count_light, LIGHT_WARPS * WARP>(context, blocks, symbolic)
                            : launch_takers<fill_light, LIGHT_WARPS * WARP>(context, blocks, symbolic);
}

} // namespace sparse_product
