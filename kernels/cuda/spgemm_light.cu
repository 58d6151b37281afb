/* The light rows of A B. A group of lanes gathers its row's words, ranks them, and then goes through the runs
 * in order, adding each product at the rank of its column. Rows are first tried in narrow tables, by groups
 * as wide as a typical run. Those that do not fit get a warp and a wide table, or else are queued as heavy.
 */
#include "kernels/cuda/spgemm_queue.cuh"
#include "kernels/cuda/spgemm_sums.cuh"
#include "kernels/cuda/spgemm_words.cuh"

namespace sparse_product
{
namespace
{

constexpr int WARPS = LIGHT_WARPS, PACKING_THREADS = 256, PACKING_LANES = 8;
constexpr int STEPS = 4;          /* of products, which a group loads at once */
constexpr int MOST_TURNS = 8;     /* rows that a group works in a row, */
constexpr int BUSY_WARPS = 16384; /* as long as that leaves so many warps */
constexpr int MASKED_RUN = 1024;  /* a longer run makes a structure's row heavy */

template <int GROUP_LANES>
struct Narrow {
    static constexpr int LANES = GROUP_LANES, SLOT_BITS = __builtin_ctz(8 * LANES),
                         WORDS = NARROW_WORDS_A_LANE * LANES, RANGES = 1;
    static constexpr int RUNS = LIGHT_RUNS / WARP * LANES;
    using Table = WordTable<LANES, SLOT_BITS, WORDS>;
};

struct Wide {
    static constexpr int LANES = WARP, SLOT_BITS = 9, WORDS = LIGHT_ENTRIES, RANGES = 256, RUNS = LIGHT_RUNS;
    using Table = WordTable<LANES, SLOT_BITS, WORDS>;
};

/* Packing ************************************************************************************************/

using Packers = Lanes<PACKING_LANES>;

/* Each lane gets the bits that its word has so far. */
__device__ Word join_in_group(Word word, Word carried)
{
    const int own = Packers::own();

    word.bits |= word.index == carried.index ? carried.bits : 0;
#pragma unroll
    for (int distance = 1; distance < PACKING_LANES; distance *= 2) {
        const int32_t index = __shfl_up_sync(ALL_LANES, word.index, distance, PACKING_LANES);
        const uint32_t bits = __shfl_up_sync(ALL_LANES, word.bits, distance, PACKING_LANES);

        word.bits |= own >= distance && index == word.index ? bits : 0;
    }
    return word;
}

/* For a whole warp, with a row to each group. Gives the number of words. */
__device__ int pack_row(const int32_t *columns, int length, Word *words)
{
    const int own = Packers::own();
    Word carried = {};
    int count = 0;

    for (int n = own; __any_sync(ALL_LANES, n < length); n += PACKING_LANES) {
        const Word word = join_in_group(n < length ? Word::of(columns[n]) : Word{}, carried);
        const bool ends = n < length && (n + 1 == length || Word::of(columns[n + 1]).index != word.index);
        const unsigned ending = Packers::votes(ends);

        if (ends)
            words[count + __popc(ending & ((1U << own) - 1))] = word;
        count += __popc(ending);
        carried = {Packers::from(word.index, PACKING_LANES - 1), Packers::from(word.bits, PACKING_LANES - 1)};
    }
    return count;
}

/* No light row takes a longer one, so it is left as it is. */
__global__ void __launch_bounds__(PACKING_THREADS) pack_rows(const __grid_constant__ Job job, int64_t rows)
{
    const int64_t row = min((int64_t{blockIdx.x} * PACKING_THREADS + threadIdx.x) / PACKING_LANES, rows);
    const int64_t start = job.b.offsets[row];
    const int length = row < rows ? job.b.length(row) : 0;
    const int count =
        pack_row(job.b.columns + start, length <= LIGHT_ENTRIES ? length : 0, job.words + start);

    if (row < rows && Packers::own() == 0)
        job.word_counts[row] = length <= LIGHT_ENTRIES ? count : length;
}

/* Counting ***********************************************************************************************/

/* Gives UNCOUNTED if the row does not fit. An absent row has no runs. */
template <class Size>
__device__ int count_row(const Job &job, typename Size::Table &table, int64_t row, int runs)
{
    const int words = table.gather(job, job.a.offsets[row], runs <= Size::RUNS ? runs : 0);
    const bool fits = runs <= Size::RUNS && words < table.TOO_MANY;
    const int entries = table.count_entries(fits ? words : 0);

    return fits ? entries : UNCOUNTED;
}

/* Calls work(row, exists) with a whole warp. A block's groups work neighbouring rows at the same time, since
 * those tend to read the same rows of B. */
template <int LANES, class Work>
__device__ void for_every_row(const Job &job, int turns, Work work)
{
    constexpr int GROUPS = WARPS * WARP / LANES;
    int64_t row = job.first_row + int64_t{blockIdx.x} * GROUPS * turns + threadIdx.x / LANES;

    for (int turn = 0; turn < turns && __any_sync(ALL_LANES, row < job.end_row); turn++, row += GROUPS)
        work(min(row, job.end_row), row < job.end_row);
}

/* The same with a row to a warp, for the rows that are left. */
template <class Test, class Work>
__device__ void for_rows_left(const Job &job, int turns, Test is_left, Work work)
{
    const int64_t first = job.first_row + int64_t{blockIdx.x} * WARPS * turns + warp_index();
    const int64_t own = first + lane_index() * WARPS;

    for (unsigned left = __ballot_sync(ALL_LANES, lane_index() < turns && own < job.end_row && is_left(own));
         left; left &= left - 1)
        work(first + (__ffs(left) - 1) * WARPS);
}

template <int LANES>
__global__ void __launch_bounds__(WARPS *WARP) count_narrow(const __grid_constant__ Job job, int turns)
{
    using Size = Narrow<LANES>;
    __shared__ typename Size::Table tables[WARPS * WARP / LANES];
    int entries = 0, misfits = 0;

    for_every_row<LANES>(job, turns, [&](int64_t row, bool exists) {
        const int count =
            count_row<Size>(job, tables[threadIdx.x / LANES], row, exists ? job.a.length(row) : 0);
        const bool fits = count != UNCOUNTED && count <= Size::Table::MOST_ENTRIES;

        if (exists && Lanes<LANES>::own() == 0) {
            job.c.offsets[row] = fits ? count : UNCOUNTED;
            entries += fits ? count : 0;
            misfits += !fits;
        }
    });
    add_to_census(job.tally->narrow, entries, misfits);
}

__global__ void __launch_bounds__(WARPS *WARP) count_wide(const __grid_constant__ Job job, int turns)
{
    __shared__ Wide::Table tables[WARPS];
    const auto is_left = [&](int64_t row) { return !job.narrow_lanes || job.c.offsets[row] == UNCOUNTED; };
    int entries = 0, misfits = 0;

    for_rows_left(job, turns, is_left, [&](int64_t row) {
        const int count = count_row<Wide>(job, tables[warp_index()], row, job.a.length(row));

        if (job.a.length(row) > job.huge_runs) {
            if (lane_index() == 0)
                job.tally->huge_rows[atomicAdd(&job.tally->huge_count, 1)] = static_cast<int32_t>(row);
        } else if (count == UNCOUNTED) {
            enqueue(job, row, 1);
        } else if (lane_index() == 0) {
            job.c.offsets[row] = count;
            entries += count;
            misfits += count > LIGHT_ENTRIES;
        }
    });
    add_to_census(job.tally->wide, entries, misfits);
}

/* Filling ************************************************************************************************/

/* One group's shared memory. With a structure, products may fall outside the row. */
template <class T, class Size, bool HAS_STRUCTURE>
class Workspace
{
    static constexpr int LANES = Size::LANES, CHUNK = LANES < 16 ? 2 * LANES : LANES;
    using Us = Lanes<LANES>;
    using Table = typename Size::Table;
    using wide = typename Value<T>::wide;

  public:
    /* Gives whether the row fits. An absent one has no entries. */
    __device__ bool fill_row(const Job &job, int64_t row, int64_t start, int entries)
    {
        const int64_t a_start = job.a.offsets[row];
        const int runs = entries > 0 ? job.a.length(row) : 0;
        bool fits = entries <= Table::MOST_ENTRIES && runs <= Size::RUNS;
        const int words = HAS_STRUCTURE ? table_.copy(job.c.columns + start, fits ? entries : 0)
                                        : table_.gather(job, a_start, fits ? runs : 0);

        fits &= words < Table::TOO_MANY;
        if (!__any_sync(ALL_LANES, fits && entries > 0))
            return fits;
        ranker_.rank(table_, fits ? words : 0, ranks_);
        if constexpr (!HAS_STRUCTURE)
            write_columns(settled(job.c.columns + start), fits ? words : 0, fits ? entries : 0);
        return sum_row(job, a_start, fits ? runs : 0, settled(static_cast<T *>(job.c.values) + start),
                       fits ? entries : 0) &&
               fits;
    }

  private:
    /* A run, and its entry of A. */
    struct alignas(16) Lead {
        const int32_t *columns;
        const T *values;
        wide factor;
        int last; /* its length, less one */
    };

    struct Step {
        bool exists;
        int32_t column;
        T value;
        wide factor;
    };

    /* Through shared memory, so that the stores are whole. */
    __device__ void write_columns(int32_t *out, int words, int entries)
    {
#pragma unroll 1
        for (int n = Us::own(); n < words; n += LANES) {
            const Word word = table_.word(n);

            write_word(word, &columns_[ranks_[table_.slot(n)] + __popc(word.bits)]);
        }
        __syncwarp();
#pragma unroll 1
        for (int n = Us::own(); n < entries; n += LANES)
            __stcs(&out[n], columns_[n]);
        __syncwarp();
    }

    /* Lanes past a run's end load all the same, so even an empty one points at some memory. */
    __device__ static Lead lead_of(const Job &job, Run run, wide factor)
    {
        if (run.length == 0)
            return {reinterpret_cast<const int32_t *>(job.tally) + 1,
                    reinterpret_cast<const T *>(job.tally) + 1, factor, -1};
        return {job.b.columns + run.start, static_cast<const T *>(job.b.values) + run.start, factor,
                run.length - 1};
    }

    /* The leads after the last are empty. Gives whether any run is too long. */
    __device__ bool load_leads(const Job &job, int64_t start, int runs)
    {
        bool has_long = false;

#pragma unroll
        for (int k = 0; k < CHUNK; k += LANES) {
            const int n = k + Us::own();
            const wide factor =
                n < runs ? Value<T>::widen(static_cast<const T *>(job.a.values)[start + n]) : wide{};
            const Run run = n < runs ? Run::of_entry(job, start + n) : Run{};

            adding_.leads[n] = lead_of(job, run, factor);
            has_long |= run.length > MASKED_RUN;
        }
        if (Us::own() < STEPS)
            adding_.leads[CHUNK + Us::own()] = lead_of(job, {}, {});
        __syncwarp();
        return HAS_STRUCTURE && __any_sync(ALL_LANES, has_long);
    }

    /* The group is at place `first` of a lead, and moves on. */
    __device__ Step load_step(const Lead *&lead, int &first) const
    {
        const Lead now = *lead;
        const int own = first + Us::own(), n = min(own, now.last);

        first += LANES;
        if (first > now.last) {
            first = 0;
            lead++;
        }
        return {own == n, __ldg(now.columns + n), ::Run<T, 1>::cached(now.values + n)[0], now.factor};
    }

    /* Where the column is in the row, or NO_SLOT. The search starts from what its home slot holds. */
    __device__ int place_of(const Step &step, Word word) const
    {
        const int32_t index = step.column >> 5;
        int slot = Table::home(index);

        while (word.index != index && step.exists && !(HAS_STRUCTURE && word.index == Table::FREE))
            word = table_.at(slot = Table::after(slot, index));

        const uint32_t so_far = word.bits << (~step.column & 31);
        const int place = ranks_[slot] + __popc(so_far) - 1;
        return !HAS_STRUCTURE || (step.exists && so_far >> 31) ? place : NO_SLOT;
    }

    __device__ void add_steps(const Step (&steps)[STEPS])
    {
        Word words[STEPS];
        int places[STEPS];

#pragma unroll
        for (int k = 0; k < STEPS; k++)
            words[k] = table_.at(Table::home(steps[k].column >> 5));
#pragma unroll
        for (int k = 0; k < STEPS; k++)
            places[k] = place_of(steps[k], words[k]);
#pragma unroll
        for (int k = 0; k < STEPS; k++) {
            const wide term = Sum<T>::term(steps[k].factor, steps[k].value);

            __syncwarp();
            if (HAS_STRUCTURE ? places[k] != NO_SLOT : steps[k].exists)
                adding_.sums[places[k]] += term;
        }
    }

    __device__ void add_leads(int count)
    {
        const Lead *lead = adding_.leads, *end = lead + count;

        for (int first = 0; __any_sync(ALL_LANES, lead < end); lead = lead < end ? lead : end) {
            Step steps[STEPS];

#pragma unroll
            for (Step &step : steps)
                step = load_step(lead, first);
            add_steps(steps);
        }
        __syncwarp();
    }

    __device__ bool sum_row(const Job &job, int64_t a_start, int runs, T *out, int entries)
    {
#pragma unroll 1
        for (int n = 2 * Us::own(); n < entries; n += 2 * LANES)
            adding_.sums[n] = adding_.sums[n + 1] = Sum<T>::empty();
        for (int done = 0; __any_sync(ALL_LANES, done < runs); done += CHUNK) {
            if (load_leads(job, a_start + done, runs - done))
                return false;
            add_leads(max(min(runs - done, CHUNK), 0));
        }
        __syncwarp();

        const wide alpha = Value<T>::scalar_value(job.alpha);
#pragma unroll 1
        for (int n = Us::own(); n < entries; n += LANES)
            ::Run<T, 1>::of({Sum<T>::finish(alpha, adding_.sums[n])}).store(&out[n]);
        return true;
    }

    struct Adding {
        Cells<wide, Table::MOST_ENTRIES> sums;
        Lead leads[CHUNK + STEPS];
    };

    Table table_;
    uint16_t ranks_[Table::SLOTS]; /* how many of the row's columns come before each slot's */
    union {
        Ranker<LANES, Size::WORDS, Size::RANGES> ranker_;
        int32_t columns_[Table::MOST_ENTRIES];
        Adding adding_;
    };
};

template <class T, int LANES>
__global__ void __launch_bounds__(WARPS *WARP, sizeof(T) > 8 ? 1 : 7)
    fill_narrow(const __grid_constant__ Job job, int turns)
{
    auto &workspace = shared_items<Workspace<T, Narrow<LANES>, false>>()[threadIdx.x / LANES];

    for_every_row<LANES>(job, turns, [&](int64_t row, bool exists) {
        const int64_t start = job.c.offsets[row];

        if (!workspace.fill_row(job, row, start, exists ? job.c.length(row) : 0) && Lanes<LANES>::own() == 0)
            job.c.columns[start] = UNFILLED;
    });
}

template <class T, bool HAS_STRUCTURE>
__global__ void __launch_bounds__(WARPS *WARP) fill_wide(const __grid_constant__ Job job, int turns)
{
    auto &workspace = shared_items<Workspace<T, Wide, HAS_STRUCTURE>>()[warp_index()];
    const auto is_left = [&](int64_t row) {
        return job.c.length(row) > 0 && job.a.length(row) <= job.huge_runs &&
               (!job.narrow_lanes || job.c.columns[job.c.offsets[row]] == UNFILLED);
    };

    for_rows_left(job, turns, is_left, [&](int64_t row) {
        const int entries = job.c.length(row);

        if (!workspace.fill_row(job, row, job.c.offsets[row], entries))
            enqueue(job, row, ceil_div(static_cast<unsigned>(entries), job.panel_entries));
    });
}

/* Launching **********************************************************************************************/

template <auto Kernel>
spx_status launch_groups(context *context, const Job &job, int lanes, int most_turns, size_t group_bytes = 0)
{
    const int64_t rows = job.end_row - job.first_row, groups = WARPS * WARP / lanes;
    const int turns = std::clamp<int64_t>(rows * lanes / WARP / BUSY_WARPS, 1, most_turns);

    return launch<Kernel>(context, {ceil_div(rows, groups * turns), WARPS * WARP, groups * group_bytes}, job,
                          turns);
}

/* After the narrow tables, few rows are left. */
template <auto Kernel>
spx_status launch_wide(context *context, const Job &job, size_t warp_bytes = 0)
{
    return launch_groups<Kernel>(context, job, WARP, job.narrow_lanes ? WARP : MOST_TURNS, warp_bytes);
}

template <class Body>
spx_status with_lanes(int lanes, Body body)
{
    return lanes == 4    ? body(std::integral_constant<int, 4>{})
           : lanes == 8  ? body(std::integral_constant<int, 8>{})
           : lanes == 16 ? body(std::integral_constant<int, 16>{})
                         : body(std::integral_constant<int, WARP>{});
}

} // namespace

spx_status pack_words(context *context, const Job &job, int64_t rows)
{
    return launch<pack_rows>(context, {ceil_div(rows * PACKING_LANES, PACKING_THREADS), PACKING_THREADS}, job,
                             rows);
}

spx_status count_narrow_rows(context *context, const Job &job)
{
    if (job.narrow_lanes == 1)
        return count_tiny_rows(context, job);
    return with_lanes(job.narrow_lanes, [&](auto lanes) {
        return launch_groups<count_narrow<lanes.value>>(context, job, lanes, MOST_TURNS);
    });
}

spx_status count_wide_rows(context *context, const Job &job)
{
    return launch_wide<count_wide>(context, job);
}

spx_status fill_narrow_rows(context *context, spx_dtype dtype, const Job &job)
{
    if (job.narrow_lanes == 1)
        return fill_tiny_rows(context, dtype, job);
    return with_type(dtype, [&](auto tag) {
        return with_lanes(job.narrow_lanes, [&](auto lanes) {
            using T = typename decltype(tag)::type;
            constexpr int LANES = decltype(lanes)::value;

            return launch_groups<fill_narrow<T, LANES>>(context, job, LANES, MOST_TURNS,
                                                        sizeof(Workspace<T, Narrow<LANES>, false>));
        });
    });
}

spx_status fill_wide_rows(context *context, spx_dtype dtype, const Job &job)
{
    return with_type(dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        constexpr size_t BYTES = sizeof(Workspace<T, Wide, true>);

        return job.has_structure ? launch_wide<fill_wide<T, true>>(context, job, BYTES)
                                 : launch_wide<fill_wide<T, false>>(context, job, BYTES);
    });
}

} // namespace sparse_product
