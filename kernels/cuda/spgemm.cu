/* C = alpha A B, all sparse: the order of the kernels. When memory is short, the queue of heavy rows serves a
 * smaller block of rows, and the other scratch is done without. Neither changes a bit of the result. */
#include "kernels/cuda/spgemm.cuh"

using namespace sparse_product;

namespace
{

constexpr int64_t MOST_BLOCK_ROWS = 1 << 23, LEAST_BLOCK_ROWS = 256;
constexpr int BUSY_THREADS = 1024; /* of a multiprocessor */
constexpr int64_t SAMPLE_ROWS = 2048, SAMPLED_FROM = 64 * SAMPLE_ROWS, MERGED_FROM = 16 * SAMPLE_ROWS;
constexpr double PACKED_LENGTH = 6; /* B's rows are packed if they are as long on average */
constexpr int64_t LEAST_HUGE_RUNS = 8192;
constexpr int64_t HUGE_EFFORT = 512; /* the most of B's entries and columns to go through for each of A's */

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
        SPX_TRY(SCRATCH(context_, job_.tally, 1));
        if (job_.has_structure)
            return fill_structure(out);
        if (!is_frugal)
            SPX_TRY(spend_scratch());
        return count_and_fill(out);
    }

    bool might_fit_frugally() const
    {
        return (job_.words || huge_count_ > 0) && spgemm_check_size(context_, &spgemm_, entries_) == SPX_OK;
    }

  private:
    /* Choices ********************************************************************************************/

    /* Together, the packed rows and a huge row's scratch are no larger than the inputs. */
    spx_status spend_scratch()
    {
        const size_t most_bytes = spgemm_input_bytes(&spgemm_);
        const size_t packed_bytes = b_.nnz * sizeof *job_.words + b_.rows * sizeof *job_.word_counts;
        void *room = nullptr;

        if (mean_length(b_) >= PACKED_LENGTH && a_.nnz >= 2 * b_.rows && packed_bytes <= most_bytes &&
            context_scratch(context_, packed_bytes, 1, &room) == SPX_OK) {
            job_.words = static_cast<Word *>(room);
            job_.word_counts = reinterpret_cast<int32_t *>(job_.words + b_.nnz);
        }
        if (huge_row_scratch_bytes(b_) + (room ? packed_bytes : 0) <= most_bytes)
            job_.huge_runs = std::min<int64_t>(
                std::max({LEAST_HUGE_RUNS, a_.nnz / MOST_HUGE_ROWS, (b_.nnz + b_.cols) / HUGE_EFFORT}),
                INT32_MAX);
        return room ? pack_words(context_, job_, b_.rows) : SPX_OK;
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
        SPX_TRY(context_copy_host(context_, &tally, sample.tally, sizeof tally));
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
     * tables are given up if they fail on most rows. */
    spx_status choose_narrow_tables()
    {
        const double typical = SPX_MAX_OF(0.85 * mean_length(b_), mean_length(a_) / 4);
        const int64_t busy = device_of(context_).multiprocessors * BUSY_THREADS;
        int64_t misfits = 0;
        int lanes = 4;

        while (lanes < WARP && (lanes < typical || a_.rows * lanes < busy))
            lanes *= 2;
        if (a_.rows >= SAMPLED_FROM && mean_length(a_) * mean_length(b_) > NARROW_WORDS_A_LANE * lanes)
            SPX_TRY(sample_misfits(lanes, &misfits));
        job_.narrow_lanes = misfits > SAMPLE_ROWS * 3 / 4 ? 0 : lanes;
        return SPX_OK;
    }

    /* Blocks of rows *************************************************************************************/

    /* Gives how many rows the queue has room for, beside `extra` items. */
    spx_status make_queue(int64_t extra, int64_t *rows)
    {
        for (*rows = SPX_MIN_OF(a_.rows, MOST_BLOCK_ROWS);; *rows = ceil_div(*rows, 2)) {
            const spx_status status = SCRATCH(context_, job_.queue, *rows + extra);

            job_.queue_capacity = static_cast<unsigned>(*rows + extra);
            if (!is_short_of_memory(status) || *rows <= LEAST_BLOCK_ROWS)
                return status;
        }
    }

    /* Launches again for as long as the kernels pause. */
    template <class Launch>
    spx_status empty_queue(Launch launch_heavy, Tally &tally)
    {
        for (const int64_t before = entries_;;) {
            SPX_TRY(launch_heavy());
            SPX_TRY(context_copy_host(context_, &tally, job_.tally, sizeof tally));
            entries_ = before + static_cast<int64_t>(tally.narrow.entries + tally.wide.entries);
            SPX_TRY(spgemm_check_size(context_, &spgemm_, entries_));
            SPX_TRY(context_check(context_));
            if (!tally.paused)
                return SPX_OK;
            SPX_TRY(context_zero(context_, &job_.tally->paused, sizeof tally.paused));
        }
    }

    void note(const Tally &tally)
    {
        narrow_entries_ += static_cast<int64_t>(tally.narrow.entries);
        has_heavy_rows_ |= tally.wide.misfits > 0 || tally.queued[0] > 0 || tally.queued[1] > 0;
        for (unsigned n = 0; n < tally.huge_count; n++)
            huge_rows_[huge_count_++] = tally.huge_rows[n];
    }

    template <class Light, class Heavy>
    spx_status in_blocks(int64_t extra_items, Light launch_light, Heavy launch_heavy)
    {
        const size_t mark = context_mark(context_);
        int64_t rows;
        Tally tally;

        SPX_TRY(make_queue(extra_items, &rows));
        for (job_.first_row = 0; job_.first_row < a_.rows; job_.first_row += rows) {
            job_.end_row = SPX_MIN_OF(job_.first_row + rows, a_.rows);
            SPX_TRY(context_zero(context_, job_.tally, sizeof tally));
            SPX_TRY(launch_light());
            SPX_TRY(empty_queue(launch_heavy, tally));
            note(tally);
        }
        return context_drop_to(context_, mark);
    }

    /* Passes *********************************************************************************************/

    spx_status count_entries()
    {
        const auto light = [&] {
            SPX_TRY(job_.narrow_lanes ? count_narrow_rows(context_, job_) : SPX_OK);
            return count_wide_rows(context_, job_);
        };

        SPX_TRY(in_blocks(0, light, [&] { return count_heavy_rows(context_, job_); }));
        for (int n = 0; n < huge_count_; n++) {
            int64_t entries;

            SPX_TRY(count_huge_row(context_, job_, &b_, huge_rows_[n], &entries));
            entries_ += entries;
        }
        return spgemm_check_size(context_, &spgemm_, entries_);
    }

    spx_status fill_light_rows()
    {
        if (job_.narrow_lanes)
            SPX_TRY(fill_narrow_rows(context_, dtype_, job_));
        return job_.has_structure || narrow_entries_ < entries_ ? fill_wide_rows(context_, dtype_, job_)
                                                                : SPX_OK;
    }

    spx_status fill_rows(int64_t entries)
    {
        const auto heavy = [&] {
            SPX_TRY(job_.has_structure ? SPX_OK : fill_heavy_columns(context_, job_));
            return fill_heavy_values(context_, dtype_, job_);
        };

        if (has_heavy_rows_)
            return in_blocks(
                entries / job_.panel_entries, [&] { return fill_light_rows(); }, heavy);
        job_.first_row = 0;
        job_.end_row = a_.rows;
        return fill_light_rows();
    }

    spx_status count_and_fill(matrix **out)
    {
        pattern *c;

        SPX_TRY(pattern_create(context_, a_.rows, b_.cols, &c));
        job_.c = csr_of(*c, nullptr);
        SPX_TRY(choose_merging());
        SPX_TRY(job_.narrow_lanes ? SPX_OK : choose_narrow_tables());
        SPX_TRY(count_entries());
        SPX_TRY(exclusive_scan(context_, c->offsets, c->rows + 1));
        SPX_TRY(spgemm_create_result(context_, &spgemm_, c, entries_, out));
        job_.c = csr_of(*c, (*out)->values);
        if (narrow_entries_ < entries_ / 8)
            job_.narrow_lanes = 0;
        SPX_TRY(fill_rows(entries_));
        for (int n = 0; n < huge_count_; n++)
            SPX_TRY(fill_huge_row(context_, dtype_, job_, &b_, huge_rows_[n]));
        return SPX_OK;
    }

    spx_status fill_structure(matrix **out)
    {
        pattern *c = spgemm_.structure;

        SPX_TRY(spgemm_create_result(context_, &spgemm_, c, c->nnz, out));
        job_.c = csr_of(*c, (*out)->values);
        has_heavy_rows_ = true;
        return fill_rows(c->nnz);
    }

    context *context_;
    const spgemm &spgemm_;
    pattern &a_, &b_;
    spx_dtype dtype_;
    Job job_{};

    /* What counting found. */
    int64_t entries_ = 0, narrow_entries_ = 0;
    bool has_heavy_rows_ = false;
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
