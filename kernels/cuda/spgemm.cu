/* C = alpha A B, all sparse: the order of the kernels. When memory is short, the bins and the queue serve a
 * smaller block of rows, and the other scratch is done without. Neither changes a bit of the result. */
#include "kernels/cuda/spgemm.cuh"

extern "C" {
#include "kernels/spare.h"
}

using namespace sparse_product;

namespace
{

constexpr int64_t MOST_BLOCK_ROWS = 1 << 23, LEAST_BLOCK_ROWS = 256;
constexpr int BUSY_THREADS = 1024; /* of a multiprocessor */
constexpr int64_t SAMPLE_ROWS = 2048, SAMPLED_FROM = 32 * SAMPLE_ROWS, MERGED_FROM = 16 * SAMPLE_ROWS;
constexpr double PACKED_LENGTH = 6; /* B's rows are packed if they are as long on average */
constexpr double LEAST_TABLED_RUN = 5, LEAST_TABLED_PRODUCTS = 64; /* on average */
constexpr int64_t LEAST_SAVED_EIGHTHS = 4, MOST_SAVED_EIGHTHS = 32;
constexpr int SORTING_THREADS = 512;
constexpr int64_t FEW_COLUMNS = 1 << 16; /* their bitmap is so small that it beats sorting long rows */
constexpr int64_t LEAST_HUGE_RUNS = 8192;
constexpr int64_t HUGE_EFFORT = 512; /* the most of B's entries and columns to go through for each of A's */
constexpr size_t BINNED_ROW_BYTES = sizeof(int32_t) + sizeof(Batch);

double mean_length(const pattern &pattern)
{
    return static_cast<double>(pattern.nnz) / static_cast<double>(SPX_MAX_OF(pattern.rows, 1));
}

class Multiplication
{
  public:
    Multiplication(context *owner, const spgemm &operands)
        : context_(owner), spgemm_(operands), a_(*operands.a->pattern), b_(*operands.b->pattern),
          dtype_(operands.a->dtype)
    {
        job_.a = csr_of(a_, operands.a->values);
        job_.b = csr_of(b_, operands.b->values);
        job_.cols = static_cast<int32_t>(b_.cols);
        job_.most_runs = b_.nnz <= INT32_MAX ? INT32_MAX : static_cast<int>(INT32_MAX / b_.cols);
        job_.huge_runs = INT32_MAX;
        job_.alpha = operands.alpha;
        job_.alarm = owner->alarm = &owner->stream->pinned->alarm;
        *owner->alarm = false;
        job_.has_structure = operands.structure != nullptr;
        job_.panel_entries = panel_entries(dtype_);
    }

    spx_status run(bool is_frugal, matrix **out)
    {
        is_frugal_ = is_frugal;
        *out = nullptr;
        if (!job_.has_structure && !is_frugal && a_.rows == 1 && a_.nnz > 0 && b_.nnz > 0)
            SPX_TRY(try_lone_row(out));
        if (*out)
            return SPX_OK;
        SPX_TRY(SCRATCH(context_, job_.tally, 1));
        return job_.has_structure ? fill_structure(out) : count_and_fill(out);
    }

    bool might_fit_frugally() const
    {
        return !job_.has_structure && spgemm_check_size(context_, &spgemm_, entries_) == SPX_OK;
    }

  private:
    /* Choices ********************************************************************************************/

    /* Gives null unless it fits in what is left. */
    void *spare_scratch(size_t bytes, size_t &left_bytes)
    {
        void *room = bytes <= left_bytes ? context_spare_scratch(context_, bytes) : nullptr;

        left_bytes -= room ? bytes : 0;
        return room;
    }

    spx_status pack_b(size_t &left_bytes)
    {
        if (mean_length(b_) < PACKED_LENGTH || a_.nnz < 2 * b_.rows)
            return SPX_OK;
        job_.words = static_cast<Word *>(
            spare_scratch(b_.nnz * sizeof *job_.words + b_.rows * sizeof *job_.word_counts, left_bytes));
        if (!job_.words)
            return SPX_OK;
        job_.word_counts = reinterpret_cast<int32_t *>(job_.words + b_.nnz);
        return pack_words(context_, job_, b_);
    }

    void allow_huge_rows(size_t &left_bytes)
    {
        const int64_t least =
            std::max({LEAST_HUGE_RUNS, a_.nnz / MOST_HUGE_ROWS, (b_.nnz + b_.cols) / HUGE_EFFORT});

        if (a_.nnz <= least || huge_row_scratch_bytes(b_) > left_bytes)
            return;
        job_.huge_runs = std::min<int64_t>(least, INT32_MAX);
        left_bytes -= huge_row_scratch_bytes(b_);
    }

    void make_room_to_save(size_t &left_bytes)
    {
        const int eighths =
            std::min((static_cast<int64_t>(left_bytes) - a_.rows) / a_.nnz, MOST_SAVED_EIGHTHS);
        const int64_t words = a_.nnz * eighths / 8;

        if (eighths < LEAST_SAVED_EIGHTHS)
            return;
        if (auto *room = static_cast<Word *>(spare_scratch(words * sizeof(Word) + a_.rows, left_bytes)))
            job_.saved = {room, reinterpret_cast<uint8_t *>(room + words), eighths};
    }

    /* With the bins, all of this is no larger than the inputs. */
    spx_status spend_scratch()
    {
        size_t left_bytes = spgemm_input_bytes(&spgemm_) - bin_capacity(a_.rows) * BINNED_ROW_BYTES;
        const bool has_tables = job_.narrow_lanes > 1;

        SPX_TRY(has_tables ? pack_b(left_bytes) : SPX_OK);
        allow_huge_rows(left_bytes);
        if (has_tables)
            make_room_to_save(left_bytes);
        return SPX_OK;
    }

    /* How many of some rows from the middle a narrow kernel fails on. */
    spx_status sample_misfits(int lanes, int64_t *out)
    {
        Job sample = job_;
        Tally tally;

        sample.narrow_lanes = lanes;
        sample.first_row = a_.rows / 2;
        sample.end_row = sample.first_row + SAMPLE_ROWS;
        SPX_TRY(context_zero(context_, sample.tally, sizeof tally));
        SPX_TRY(count_narrow_rows(context_, sample));
        SPX_TRY(fetch_tally(context_, sample, {}, &tally));
        *out = tally.narrow.misfits;
        return SPX_OK;
    }

    /* Threads merge rows only if there are enough to fill the chip, and nearly all are tiny. */
    spx_status choose_merging()
    {
        int64_t misfits = SAMPLE_ROWS;

        if (a_.rows >= MERGED_FROM && b_.nnz <= INT32_MAX && mean_length(a_) <= TINY_RUNS &&
            mean_length(a_) * mean_length(b_) <= TINY_RUNS * TINY_RUNS)
            SPX_TRY(sample_misfits(1, &misfits));
        job_.narrow_lanes = misfits <= SAMPLE_ROWS / 8 ? 1 : 0;
        return SPX_OK;
    }

    /* A group is about as wide as a typical run, unless A's rows are long or there are lanes to spare. Narrow
     * tables are not tried on few products or short runs, and are given up if they fail on most rows. */
    spx_status choose_narrow_tables()
    {
        const double typical = SPX_MAX_OF(0.85 * mean_length(b_), mean_length(a_) / 4);
        const int64_t busy = device_of(context_).multiprocessors * BUSY_THREADS;
        int64_t misfits = 0;
        int lanes = 8;

        if (b_.nnz > INT32_MAX || mean_length(b_) < LEAST_TABLED_RUN ||
            mean_length(a_) * mean_length(b_) < LEAST_TABLED_PRODUCTS)
            return SPX_OK;
        while (lanes < WARP && (lanes < typical || a_.rows * lanes < busy))
            lanes *= 2;
        if (a_.rows >= SAMPLED_FROM && mean_length(a_) * mean_length(b_) > NARROW_WORDS_A_LANE * lanes)
            SPX_TRY(sample_misfits(lanes, &misfits));
        job_.narrow_lanes = misfits > SAMPLE_ROWS / 2 ? 0 : lanes;
        return SPX_OK;
    }

    /* Blocks of rows *************************************************************************************/

    int64_t bin_capacity(int64_t rows) const
    {
        return job_.has_structure ? 0 : SPX_MIN_OF(rows, a_.nnz);
    }

    /* Makes the bins and the queue for a block of rows, as large as there is room for. */
    spx_status make_room(int64_t extra_items)
    {
        for (block_rows_ = SPX_MIN_OF(a_.rows, MOST_BLOCK_ROWS);; block_rows_ = ceil_div(block_rows_, 2)) {
            const int64_t items = block_rows_ + extra_items, binned = bin_capacity(block_rows_);
            const spx_status status =
                context_scratch(context_, items * sizeof(Item) + binned * BINNED_ROW_BYTES, 1, &job_.queue);

            if (is_short_of_memory(status) && block_rows_ > LEAST_BLOCK_ROWS)
                continue;
            SPX_TRY(status);
            job_.queue_capacity = static_cast<unsigned>(items);
            job_.bins.capacity = static_cast<unsigned>(binned);
            job_.bins.batches = reinterpret_cast<Batch *>(job_.queue + items);
            job_.bins.rows = reinterpret_cast<int32_t *>(job_.bins.batches + binned);
            return SPX_OK;
        }
    }

    template <class Work>
    spx_status in_blocks(Work work)
    {
        for (job_.first_row = 0; job_.first_row < a_.rows; job_.first_row += block_rows_) {
            job_.end_row = SPX_MIN_OF(job_.first_row + block_rows_, a_.rows);
            SPX_TRY(clear_tally());
            SPX_TRY(work());
        }
        return SPX_OK;
    }

    spx_status clear_tally()
    {
        tally_.narrow = {};
        tally_.other_entries = 0;
        return context_zero(context_, job_.tally, sizeof tally_);
    }

    spx_status read_tally()
    {
        const int64_t before = counted_entries();

        SPX_TRY(fetch_tally(context_, job_, scan_, &tally_));
        entries_ += counted_entries() - before;
        SPX_TRY(spgemm_check_size(context_, &spgemm_, entries_));
        return context_check(context_);
    }

    int64_t counted_entries() const
    {
        return static_cast<int64_t>(tally_.narrow.entries + tally_.other_entries);
    }

    /* Launches again for as long as the kernels pause. */
    template <class Launch>
    spx_status empty_queue(Launch launch_heavy)
    {
        for (;;) {
            SPX_TRY(launch_heavy());
            SPX_TRY(read_tally());
            if (!tally_.paused)
                return SPX_OK;
            SPX_TRY(context_zero(context_, &job_.tally->paused, sizeof tally_.paused));
        }
    }

    /* Passes *********************************************************************************************/

    spx_status count_block()
    {
        SPX_TRY(job_.narrow_lanes ? count_narrow_rows(context_, job_) : SPX_OK);
        SPX_TRY(bin_rows(context_, job_, mean_length(a_), true));
        SPX_TRY(read_tally());

        const Binned binned = tally_.binned;
        SPX_TRY(count_sorted_rows(context_, job_, binned));
        scan_.follows_binned = true;
        if (binned.rows[1] > 0)
            SPX_TRY(empty_queue([&] { return count_heavy_rows(context_, job_); }));
        else if (binned.rows[0] > 0)
            SPX_TRY(read_tally());
        for (unsigned n = 0; n < tally_.huge_count; n++)
            huge_rows_[huge_count_++] = tally_.huge_rows[n];
        return SPX_OK;
    }

    spx_status count_entries()
    {
        const size_t mark = context_mark(context_);

        SPX_TRY(make_room(0));
        if (block_rows_ == a_.rows && a_.rows > 0 && a_.rows <= Scan::MOST_ROWS)
            scan_ = {job_.c.offsets, static_cast<int>(a_.rows)};
        SPX_TRY(in_blocks([&] { return count_block(); }));

        const bool has_offsets = scan_.is_due(tally_);
        scan_ = {};
        keeps_bins_ = block_rows_ == a_.rows && !is_frugal_;
        SPX_TRY(keeps_bins_ ? SPX_OK : context_drop_to(context_, mark));
        for (int n = 0; n < huge_count_; n++) {
            int64_t entries;

            SPX_TRY(count_huge_row(context_, job_, &b_, huge_rows_[n], &entries));
            entries_ += entries;
        }
        SPX_TRY(spgemm_check_size(context_, &spgemm_, entries_));
        return has_offsets ? SPX_OK : counts_to_offsets(context_, job_.c.offsets, a_.rows, nullptr);
    }

    spx_status fill_binned_rows()
    {
        const Binned binned = tally_.binned;

        SPX_TRY(fill_sorted_rows(context_, dtype_, job_, binned));
        if (binned.rows[1] == 0)
            return SPX_OK;
        SPX_TRY(queue_panels(context_, job_, binned));
        return empty_queue([&] {
            SPX_TRY(fill_heavy_columns(context_, job_));
            return fill_heavy_values(context_, dtype_, job_);
        });
    }

    spx_status fill_block()
    {
        SPX_TRY(job_.narrow_lanes ? fill_narrow_rows(context_, dtype_, job_) : SPX_OK);
        if (!keeps_bins_) {
            SPX_TRY(bin_rows(context_, job_, mean_length(a_), false));
            SPX_TRY(read_tally());
        }
        return fill_binned_rows();
    }

    spx_status fill_rows()
    {
        const int64_t panels = entries_ / job_.panel_entries, heavy_rows = tally_.binned.rows[1];

        if (!keeps_bins_) {
            SPX_TRY(make_room(panels));
            return in_blocks([&] { return fill_block(); });
        }
        if (heavy_rows > 0 && heavy_rows + panels > job_.queue_capacity) {
            job_.queue_capacity = static_cast<unsigned>(heavy_rows + panels);
            SPX_TRY(SCRATCH(context_, job_.queue, job_.queue_capacity));
        }
        job_.first_row = 0;
        SPX_TRY(heavy_rows > 0 ? clear_tally() : SPX_OK);
        return fill_block();
    }

    spx_status count_and_fill(matrix **out)
    {
        pattern *c;

        SPX_TRY(pattern_create(context_, a_.rows, b_.cols, &c));
        job_.c = csr_of(*c, nullptr);
        job_.bins.most_threads = SPX_MIN_OF(b_.cols <= FEW_COLUMNS ? BATCH_THREADS : SORTING_THREADS,
                                            most_sorting_threads(context_, dtype_));
        SPX_TRY(choose_merging());
        SPX_TRY(job_.narrow_lanes ? SPX_OK : choose_narrow_tables());
        SPX_TRY(is_frugal_ ? SPX_OK : spend_scratch());
        SPX_TRY(count_entries());
        SPX_TRY(spgemm_create_result(context_, &spgemm_, c, entries_, out));
        job_.c = csr_of(*c, (*out)->values);
        SPX_TRY(fill_rows());
        for (int n = 0; n < huge_count_; n++)
            SPX_TRY(fill_huge_row(context_, dtype_, job_, &b_, huge_rows_[n]));
        return SPX_OK;
    }

    spx_status fill_structure(matrix **out)
    {
        pattern *c = spgemm_.structure;

        SPX_TRY(spgemm_create_result(context_, &spgemm_, c, c->nnz, out));
        job_.c = csr_of(*c, (*out)->values);
        job_.narrow_lanes = b_.nnz > 0 && b_.nnz <= INT32_MAX ? WARP : 0;
        SPX_TRY(make_room(c->nnz / job_.panel_entries));
        return in_blocks([&] {
            SPX_TRY(fill_masked_rows(context_, dtype_, job_));
            return empty_queue([&] { return fill_heavy_values(context_, dtype_, job_); });
        });
    }

    /* A query's result gets room for all its products, which spares it the counting. */
    spx_status try_lone_row(matrix **out)
    {
        const double slots = a_.nnz * SPX_MAX_OF(mean_length(b_) * 1.25, 1);
        const size_t size = spx_dtype_size(dtype_), mark = context_mark(context_);
        int threads = WARP, entries;
        pattern *c;

        while (threads * THREAD_SLOTS < slots && threads < most_sorting_threads(context_, dtype_))
            threads *= 2;

        const int room = threads * THREAD_SLOTS;
        if (slots > room || room * (size + sizeof *c->columns) > spgemm_input_bytes(&spgemm_))
            return SPX_OK;
        SPX_TRY(pattern_create(context_, 1, b_.cols, &c));
        SPX_TRY(spgemm_create_result(context_, &spgemm_, c, room, out));
        job_.c = csr_of(*c, (*out)->values);
        SPX_TRY(fill_lone_row(context_, dtype_, job_, threads, &entries));
        c->nnz = entries;
        *out = entries == UNCOUNTED ? nullptr : *out;
        return *out ? SPX_OK : context_drop_to(context_, mark);
    }

    context *context_;
    const spgemm &spgemm_;
    pattern &a_, &b_;
    spx_dtype dtype_;
    Job job_{};

    bool is_frugal_ = false, keeps_bins_ = false;
    int64_t block_rows_ = 0;
    Scan scan_{};
    Tally tally_{}; /* as last read */

    /* What counting found. */
    int64_t entries_ = 0;
    int huge_count_ = 0;
    int32_t huge_rows_[MOST_HUGE_ROWS] = {};
};

} // namespace

spx_status cuda_spgemm(context *context, const spgemm *operands, matrix **out)
{
    const size_t mark = context_mark(context);
    Multiplication first(context, *operands);
    const spx_status status = first.run(false, out);

    if (!is_short_of_memory(status) || !first.might_fit_frugally())
        return status;
    SPX_TRY(context_drop_to(context, mark));
    return Multiplication(context, *operands).run(true, out);
}
