/* Transposing by a radix sort on the column. It is stable, which leaves each column's rows rising.
 *
 * The first pass reads the pattern and the last one writes the transpose; between them an entry is one word.
 * A pass is one launch: a block sorts its tile in shared memory, and learns from the notices of the tiles
 * before it where each digit's words go. */
#include "kernels/cuda/block.cuh"
#include "kernels/cuda/transpose.cuh"

namespace
{

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, MOST_PASSES = 4;
constexpr int THREADS = DIGITS; /* each looks after one digit */
constexpr int WARPS = THREADS / WARP;
constexpr int SHORT_TILE = 4, LONG_TILE = 12; /* in words to a thread */
constexpr int64_t FEW_ENTRIES = 1 << 19;      /* long tiles would leave much of the chip idle */
constexpr int COUNTED = 8;                    /* columns that a thread loads at once */
constexpr int MOST_COUNTING_BLOCKS = 1024;
constexpr int NOTICES_IN_FLIGHT = 2;
constexpr int MOST_LOOKS = 1 << 28;
constexpr uint64_t PADDING = UINT64_MAX; /* fills the last tile, and sorts to its end */

/* An entry's word holds, from the top: as many low bits of its row as fit, its position, and its column. */
struct Packing {
    int column_bits, position_bits, row_bits;

    static Packing of(const pattern &in)
    {
        const int column_bits = std::max(bits_under(in.cols), 1), position_bits = bits_under(in.nnz);

        return {column_bits, position_bits, std::min(64 - column_bits - position_bits, 31)};
    }

    __device__ uint64_t above_column(uint64_t row, int64_t p) const
    {
        return (row << position_bits | p) << column_bits;
    }

    __device__ uint32_t column(uint64_t word) const
    {
        return static_cast<uint32_t>(word) & ((1U << column_bits) - 1);
    }

    __device__ int64_t position(uint64_t word) const
    {
        return static_cast<int64_t>(word >> column_bits & ((uint64_t{1} << position_bits) - 1));
    }

    /* The bits that did not fit follow from the position. */
    __device__ int32_t row(uint64_t word, const pattern &in) const
    {
        const uint32_t high =
            ThreadSearch::first_true(0U, static_cast<uint32_t>(in.rows - 1) >> row_bits, [&](uint32_t h) {
                return __ldg(&in.offsets[(h + 1) << row_bits]) > position(word);
            });

        return static_cast<int32_t>(high << row_bits | word >> column_bits >> position_bits);
    }
};

/* Starts as zeros. */
struct Tally {
    unsigned long long totals[MOST_PASSES][DIGITS];
    unsigned tiles_taken[MOST_PASSES];
};

struct Pass {
    Packing packing;
    int number, passes, digit_bits;
    const uint64_t *from; /* NULL in the first pass */
    uint64_t *to;         /* NULL in the last */
    Cargo cargo;
    Tally *tally;
    int64_t *notices; /* DIGITS for each tile */

    __device__ unsigned digit(uint32_t column, int of_pass) const
    {
        return column >> of_pass * digit_bits & ((1 << digit_bits) - 1);
    }

    __device__ unsigned digit(uint64_t word) const
    {
        return digit(packing.column(word), number);
    }
};

__global__ void __launch_bounds__(THREADS) count_digits(const pattern in, const Pass pass)
{
    __shared__ unsigned counts[MOST_PASSES][DIGITS];
    const int64_t stride = int64_t{gridDim.x} * COUNTED * THREADS;

    for (auto &of_pass : counts)
        of_pass[threadIdx.x] = 0;
    __syncthreads();
    for (int64_t first = blockIdx.x * COUNTED * THREADS + threadIdx.x; first < in.nnz; first += stride) {
        int32_t columns[COUNTED];

#pragma unroll
        for (int k = 0; k < COUNTED; k++)
            columns[k] = first + k * THREADS < in.nnz ? in.columns[first + k * THREADS] : NO_COLUMN;
        for (int n = 0; n < pass.passes; n++)
#pragma unroll
            for (const int32_t column : columns)
                if (column != NO_COLUMN)
                    atomicAdd(&counts[n][pass.digit(column, n)], 1);
    }
    __syncthreads();
    for (int n = 0; n < pass.passes; n++)
        atomicAdd(&pass.tally->totals[n][threadIdx.x], counts[n][threadIdx.x]);
}

/* What tiles tell later ones about this thread's digit: first how many words have it, then where those end in
 * the output. A notice's stage says which, and rises from pass to pass, so that one zeroing serves all. */
struct Notices {
    static constexpr int STAGES = 16;
    static_assert(2 * MOST_PASSES < STAGES);

    volatile int64_t *of_first_tile;
    int counted;

    __device__ explicit Notices(const Pass &pass)
        : of_first_tile(pass.notices + threadIdx.x), counted(2 * pass.number + 1)
    {
    }

    __device__ void post_count(int64_t tile, int count) const
    {
        of_first_tile[tile * DIGITS] = count * STAGES + counted;
    }

    __device__ void post_end(int64_t tile, int64_t end) const
    {
        of_first_tile[tile * DIGITS] = end * STAGES + counted + 1;
    }

    /* Tiles are handed out in order, so the ones that this waits for are running. */
    __device__ int64_t end_before(int64_t tile) const
    {
        int64_t sum = 0;

        for (int looks = 0; looks < MOST_LOOKS; looks++) {
            uint64_t notices[NOTICES_IN_FLIGHT];

#pragma unroll
            for (int k = 0; k < NOTICES_IN_FLIGHT; k++)
                notices[k] = of_first_tile[max(tile - 1 - k, int64_t{0}) * DIGITS];
#pragma unroll
            for (const uint64_t notice : notices) {
                if (static_cast<int>(notice % STAGES) < counted)
                    break;
                sum += static_cast<int64_t>(notice / STAGES);
                if (static_cast<int>(notice % STAGES) > counted)
                    return sum;
                tile--;
            }
        }
        __trap();
    }
};

/* __match_any_sync takes a turn for each distinct value. In C++, a bit would take more instructions. */
__device__ unsigned lanes_with_same(unsigned digit)
{
    unsigned same = ALL_LANES;

#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
        unsigned alike;

        asm volatile("{ .reg .pred is_set; setp.ne.u32 is_set, %1, 0;"
                     "  vote.sync.ballot.b32 %0, is_set, -1; @!is_set not.b32 %0, %0; }"
                     : "=r"(alike)
                     : "r"(digit & 1 << bit));
        same &= alike;
    }
    return same;
}

template <int ITEMS>
struct Workspace {
    uint64_t sorted[ITEMS * THREADS]; /* the words, and then the values */
    union {
        unsigned cursors[WARPS][DIGITS];
        uint8_t digits[ITEMS * THREADS]; /* of the sorted words */
    };
    int64_t shifts[DIGITS]; /* from a place in `sorted` to one in the output */
    unsigned number;
};

/* One thread's part in sorting a tile. A warp's items are neighbours in the input. */
template <int ITEMS>
struct Tile {
    static constexpr int LENGTH = ITEMS * THREADS;

    const Transposing &job;
    const Pass &pass;
    Workspace<ITEMS> &shared;
    int64_t number = shared.number;
    int length = static_cast<int>(min(int64_t{LENGTH}, job.in.nnz - number * LENGTH));
    uint64_t items[ITEMS];
    unsigned places[ITEMS];

    /* Calls visit(k, the position in the input) for each item that exists. */
    template <class Visit>
    __device__ void for_each_item(Visit visit) const
    {
        const int first = warp_index() * ITEMS * WARP + lane_index();

#pragma unroll
        for (int k = 0; k < ITEMS; k++)
            if (first + k * WARP < length)
                visit(k, number * LENGTH + first + k * WARP);
    }

    __device__ void load_and_count()
    {
#pragma unroll
        for (uint64_t &item : items)
            item = PADDING;
        if (pass.from)
            for_each_item([&](int k, int64_t p) { items[k] = pass.from[p]; });
        else
            for_each_item([&](int k, int64_t p) { items[k] = static_cast<uint32_t>(job.in.columns[p]); });
#pragma unroll
        for (const uint64_t item : items)
            atomicAdd(&shared.cursors[warp_index()][pass.digit(item)], 1);
        __syncthreads();
    }

    /* Turns the warps' counts of this thread's digit into cursors, and returns the first. */
    __device__ int set_cursors(int count) const
    {
        const int start = team_prefix(count, THREADS).before;
        unsigned cursor = start;

        for (auto &of_warp : shared.cursors) {
            const unsigned own = of_warp[threadIdx.x];

            of_warp[threadIdx.x] = cursor;
            cursor += own;
        }
        __syncthreads();
        return start;
    }

    __device__ void place_words()
    {
        if (!pass.from)
            for_each_item(
                [&](int k, int64_t p) { items[k] |= pass.packing.above_column(job.rows.of(p), p); });
#pragma unroll
        for (int k = 0; k < ITEMS; k++) {
            const unsigned digit = pass.digit(items[k]), same = lanes_with_same(digit);
            unsigned &cursor = shared.cursors[warp_index()][digit];

            places[k] = cursor + __popc(same & lanes_before());
            __syncwarp();
            if (same <= lanes_so_far())
                cursor = places[k] + 1;
            __syncwarp();
            shared.sorted[places[k]] = items[k];
        }
    }

    /* Afterwards `items` holds the values. */
    __device__ void sort()
    {
        const Notices notices(pass);
        const bool has_digit = threadIdx.x >> pass.digit_bits == 0;
        int count = 0;

        for (const auto &of_warp : shared.cursors)
            count += of_warp[threadIdx.x];
        if (number > 0 && has_digit)
            notices.post_count(number, count);

        const int start = set_cursors(count);
        place_words();
        if (pass.cargo.from)
            for_each_item([&](int k, int64_t p) { items[k] = pass.cargo.load(p); });

        const int64_t before =
            number > 0 ? (has_digit ? notices.end_before(number) : 0)
                       : team_prefix<int64_t>(pass.tally->totals[pass.number][threadIdx.x], THREADS).before;
        if (has_digit)
            notices.post_end(number, before + count);
        shared.shifts[threadIdx.x] = before - start;
        __syncthreads();
    }

    /* The entries of a column are neighbours by now, so the two ends of their run count them. */
    __device__ void write_entry(int i, int64_t q) const
    {
        const Packing &packing = pass.packing;
        const uint64_t word = shared.sorted[i];
        const uint32_t column = packing.column(word);
        const int64_t change =
            (i + 1 == length || packing.column(shared.sorted[i + 1]) != column ? i + 1 : 0) -
            (i > 0 && packing.column(shared.sorted[i - 1]) != column ? i : 0);

        job.out.columns[q] = packing.row(word, job.in);
        set_index(job.order, q, packing.position(word));
        if (change)
            atomicAdd(reinterpret_cast<unsigned long long *>(&job.out.offsets[column]), change);
    }

    __device__ void write_words() const
    {
#pragma unroll 4
        for (int i = threadIdx.x; i < length; i += THREADS) {
            const unsigned digit = pass.digit(shared.sorted[i]);

            if (pass.to)
                pass.to[shared.shifts[digit] + i] = shared.sorted[i];
            else
                write_entry(i, shared.shifts[digit] + i);
            shared.digits[i] = digit;
        }
    }

    __device__ void write_values() const
    {
        __syncthreads();
        for_each_item([&](int k, int64_t) { shared.sorted[places[k]] = items[k]; });
        __syncthreads();
#pragma unroll 4
        for (int i = threadIdx.x; i < length; i += THREADS)
            pass.cargo.store(shared.shifts[shared.digits[i]] + i, shared.sorted[i]);
    }
};

template <int ITEMS>
__global__ void __launch_bounds__(THREADS, 4)
    sort_tiles(const __grid_constant__ Transposing job, const __grid_constant__ Pass pass)
{
    __shared__ Workspace<ITEMS> shared;

    if (threadIdx.x == 0)
        shared.number = atomicAdd(&pass.tally->tiles_taken[pass.number], 1);
    for (auto &of_warp : shared.cursors)
        of_warp[threadIdx.x] = 0;
    __syncthreads();

    Tile<ITEMS> tile{job, pass, shared};
    tile.load_and_count();
    tile.sort();
    tile.write_words();
    if (pass.cargo.from)
        tile.write_values();
}

/* Passes write to these in turn, and the last one to side 0, which is the result's own memory if it can be.
 */
struct Side {
    uint64_t *words;
    void *values;
};

spx_status make_sides(context *context, const Transposing &job, int passes, Side (&sides)[2])
{
    sides[0] = {static_cast<uint64_t *>(job.order.data), job.cargo.to};
    if (passes > 2 && !job.order.is_64)
        SPX_TRY(SCRATCH(context, sides[0].words, job.in.nnz));
    if (passes > 1)
        SPX_TRY(SCRATCH(context, sides[1].words, job.in.nnz));
    if (passes > 1 && job.cargo.from)
        SPX_TRY(context_scratch(context, job.in.nnz, job.cargo.size, &sides[1].values));
    return SPX_OK;
}

spx_status start_tally(context *context, const Transposing &job, int64_t tiles, Pass &pass)
{
    const int64_t blocks = std::min<int64_t>(ceil_div(job.in.nnz, COUNTED * THREADS), MOST_COUNTING_BLOCKS);

    SPX_TRY(SCRATCH(context, pass.tally, 1));
    SPX_TRY(SCRATCH(context, pass.notices, tiles * DIGITS));

    const copy zeros[] = {{pass.tally, nullptr, sizeof *pass.tally},
                          {pass.notices, nullptr, tiles * DIGITS * sizeof *pass.notices},
                          {job.out.offsets, nullptr, (job.out.rows + 1) * sizeof *job.out.offsets}};
    SPX_TRY(context->backend->copy(context, zeros, SPX_COUNT_OF(zeros)));
    return launch<count_digits>(context, {blocks, THREADS}, job.in, pass);
}

template <int ITEMS>
spx_status run_passes(context *context, const Transposing &job, Pass pass)
{
    const int64_t tiles = ceil_div(job.in.nnz, Tile<ITEMS>::LENGTH);
    Side sides[2] = {};

    SPX_TRY(make_sides(context, job, pass.passes, sides));
    SPX_TRY(start_tally(context, job, tiles, pass));
    for (int left = pass.passes - 1; left >= 0; left--, pass.number++) {
        pass.to = left > 0 ? sides[left % 2].words : nullptr;
        pass.cargo.to = sides[left % 2].values;
        SPX_TRY(launch<sort_tiles<ITEMS>>(context, {tiles, THREADS}, job, pass));
        pass.from = pass.to;
        pass.cargo.from = pass.cargo.to;
    }
    return counts_to_offsets(context, job.out.offsets, job.out.rows, nullptr);
}

} // namespace

spx_status sort_by_column(context *context, const Transposing &job)
{
    const Packing packing = Packing::of(job.in);
    const int passes = ceil_div(packing.column_bits, DIGIT_BITS);
    const Pass first = {packing, 0,       passes,   ceil_div(packing.column_bits, passes),
                        nullptr, nullptr, job.cargo};

    if (packing.row_bits < 0)
        return spx_fail(SPX_ERR_UNSUPPORTED, "it has too many columns and entries to be transposed");
    return (job.in.nnz <= FEW_ENTRIES ? run_passes<SHORT_TILE> : run_passes<LONG_TILE>)(context, job, first);
}
