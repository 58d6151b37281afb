/* C = alpha A B, all sparse: the order of the kernels. The host reads back a tally after counting, and one at
 * the end. Scratch follows the rows and entries, never the products. */
#include "kernels/cuda/spgemm.cuh"

using namespace sparse_product;

namespace
{

constexpr int64_t MOST_STASH_WORDS = 2; /* for each entry of A */

class Multiplication
{
  public:
    Multiplication(context *owner, const spgemm &operands)
        : context_(owner), spgemm_(operands), a_(*operands.a->pattern), b_(*operands.b->pattern),
          c_(operands.structure)
    {
    }

    spx_status run(matrix **out)
    {
        SPX_TRY(SCRATCH(context_, tally_, 1));
        SPX_TRY(context_zero(context_, tally_, sizeof *tally_));
        if (!spgemm_.structure)
            SPX_TRY(count_entries());
        SPX_TRY(matrix_create(context_, c_, spgemm_.a->dtype, nullptr, out));
        return fill_in(**out);
    }

  private:
    Patterns patterns() const
    {
        return {{a_.offsets, a_.columns},
                {b_.offsets, b_.columns},
                {c_->offsets, c_->columns},
                c_->rows,
                c_->cols};
    }

    spx_status make_queue(QueueName name, int64_t capacity, Queue &out)
    {
        out = {nullptr, tally_, name};
        return SCRATCH(context_, out.items, capacity);
    }

    /* Launches again for as long as the kernels pause. */
    template <class Launch>
    spx_status in_slices(Launch launch_all)
    {
        for (;;) {
            SPX_TRY(context_check(context_));
            SPX_TRY(launch_all());
            SPX_TRY(context_copy_host(context_, &read_, tally_, sizeof read_));
            SPX_TRY(spgemm_check_size(context_, &spgemm_, static_cast<int64_t>(read_.entries)));
            if (!read_.paused)
                return SPX_OK;
            SPX_TRY(context_zero(context_, &tally_->paused, sizeof tally_->paused));
        }
    }

    /* The stash gets what the queues leave of the inputs' size. */
    spx_status prepare_symbolic(int64_t most_queued)
    {
        const int64_t spare_bytes = spgemm_input_bytes(&spgemm_) - 2 * most_queued * sizeof(Item);
        const int64_t words = spare_bytes / static_cast<int64_t>(sizeof(Word)) / (a_.nnz + 1);

        symbolic_.in = patterns();
        symbolic_.stash_words = static_cast<int>(SPX_MAX_OF(SPX_MIN_OF(words, MOST_STASH_WORDS), 0));
        SPX_TRY(make_queue(LIGHT_ROWS, most_queued, symbolic_.light));
        SPX_TRY(make_queue(HEAVY_ROWS, most_queued, symbolic_.heavy));
        return SCRATCH(context_, symbolic_.stash, a_.nnz * symbolic_.stash_words);
    }

    spx_status find_columns(Pass pass, int64_t most_light, int64_t most_heavy)
    {
        SPX_TRY(work_light_rows(context_, symbolic_, pass, most_light));
        return work_heavy_rows(context_, symbolic_, pass, most_heavy);
    }

    spx_status count_entries()
    {
        const int64_t most_queued = SPX_MIN_OF(a_.rows, a_.nnz);

        SPX_TRY(pattern_create(context_, a_.rows, b_.cols, &c_));
        SPX_TRY(prepare_symbolic(most_queued));
        SPX_TRY(count_tiny_rows(context_, symbolic_));
        SPX_TRY(in_slices([&] { return find_columns(COUNTING, most_queued, most_queued); }));
        SPX_TRY(exclusive_scan(context_, c_->offsets, c_->rows + 1));
        SPX_TRY(pattern_allocate_columns(context_, c_, static_cast<int64_t>(read_.entries)));
        symbolic_.in = patterns();
        return SPX_OK;
    }

    spx_status fill_in(const matrix &c)
    {
        const int64_t light = read_.queued[LIGHT_ROWS], heavy = read_.queued[HEAVY_ROWS];
        const int64_t rows = SPX_MIN_OF(spgemm_.structure ? c_->rows : light + heavy, c_->nnz);
        const int64_t panels = rows > 0 ? 2 * c_->nnz / PANEL_ENTRIES : 0;
        Numeric numeric = {patterns(),
                           {},
                           spgemm_.a->values,
                           spgemm_.b->values,
                           c.values,
                           spgemm_.alpha,
                           spgemm_.structure != nullptr};

        SPX_TRY(make_queue(PANELS, panels, numeric.queues[0]));
        SPX_TRY(make_queue(WHOLE_ROWS, rows, numeric.queues[1]));
        SPX_TRY(sum_tiny_rows(context_, c.dtype, numeric));
        return in_slices([&] {
            SPX_TRY(find_columns(FILLING, light, heavy));
            return sum_queued_rows(context_, c.dtype, numeric, rows + panels);
        });
    }

    context *context_;
    const spgemm &spgemm_;
    const pattern &a_, &b_;
    pattern *c_;
    Tally *tally_ = nullptr; /* on the device */
    Tally read_{};           /* its latest copy */
    Symbolic symbolic_{};
};

} // namespace

spx_status cuda_spgemm(context *context, const spgemm *operands, matrix **out)
{
    return Multiplication(context, *operands).run(out);
}
