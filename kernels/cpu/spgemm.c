/* C = alpha A B, all sparse: a pass that counts each row, and one that fills it in. Threads take chunks of
 * rows in turn, and there are only as many threads as have room for their scratch. */
#include "kernels/cpu/spgemm.h"

#include "kernels/cpu/primitives.h"

enum {
    CHUNK_PRODUCTS = 1 << 14,
    MOST_CHUNKS = 1 << 20,
    COLUMNS_PER_PRODUCT = 32, /* past this, clearing a window costs more than the heap would */
};

struct survey {
    double products;
    int64_t least_entries; /* of C: each row has those of the longest row of B that it takes */
    int64_t most_merged;   /* the most rows of B, with entries, that one row of A takes */
};

struct pass {
    struct worker model; /* without scratch */
    struct survey survey;
    row_fn *work;
    int64_t chunks;
    int64_t next_chunk, entries; /* atomic */
};

static struct survey survey_of(const struct pattern *a, const struct pattern *b)
{
    double products = 0;
    int64_t least_entries = 0, most_merged = 0;

#pragma omp parallel for schedule(guided, 256) reduction(+ : products, least_entries) \
    reduction(max : most_merged) if (a->nnz >= PARALLEL_ITEMS)
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t total = 0, longest = 0, merged = 0;

        for (int64_t p = a->offsets[i]; p < a->offsets[i + 1]; p++) {
            const int64_t length = b->offsets[a->columns[p] + 1] - b->offsets[a->columns[p]];

            total += length;
            merged += length > 0;
            longest = SPX_MAX_OF(longest, length);
        }
        products += (double)total;
        least_entries += longest;
        most_merged = SPX_MAX_OF(most_merged, merged);
    }
    return (struct survey){products, least_entries, most_merged};
}

static spx_status zeroed_scratch(struct context *context, int64_t count, size_t element_size, void *out)
{
    SPX_TRY(context_scratch(context, count, element_size, out));
    return context_zero(context, *(void **)out, (size_t)count * element_size);
}

static size_t sum_size(const struct worker *worker)
{
    return spx_dtype_size(dtype_wide(worker->spgemm->a->dtype));
}

/* The bitmap is counted as a byte for each column. */
static size_t window_bytes(const struct worker *worker)
{
    return (size_t)worker->c->cols *
           (sizeof(int32_t) + (worker->c_values ? sizeof(int32_t) + sum_size(worker) + 1 : 0));
}

static spx_status give_window(struct context *context, struct worker *worker)
{
    const int64_t cols = worker->c->cols;

    SPX_TRY(zeroed_scratch(context, cols, sizeof *worker->stamps, &worker->stamps));
    if (!worker->c_values)
        return SPX_OK;
    SPX_TRY(SCRATCH(context, worker->reached, cols));
    for (int level = 0; level < BITMAP_LEVELS; level++)
        SPX_TRY(
            zeroed_scratch(context, (cols >> 6 * (level + 1)) + 1, sizeof(uint64_t), &worker->bits[level]));
    return zeroed_scratch(context, cols, sum_size(worker), &worker->sums);
}

/* The inputs and what exists of the result, less the sixteenth by which the allocator may round up. */
static size_t scratch_limit_bytes(const struct worker *worker)
{
    const size_t values_bytes = (size_t)worker->c->nnz * spx_dtype_size(worker->spgemm->a->dtype);

    return (spgemm_input_bytes(worker->spgemm) + pattern_bytes(worker->c) + values_bytes) / 17 * 16;
}

static spx_status hire_workers(struct context *context, const struct pass *pass, struct worker **out,
                               int64_t *count)
{
    const struct worker *model = &pass->model;
    const size_t limit_bytes = scratch_limit_bytes(model);
    const bool has_window =
        window_bytes(model) <= limit_bytes && model->c->cols <= COLUMNS_PER_PRODUCT * pass->survey.products;
    const size_t each_bytes =
        has_window ? window_bytes(model) : pass->survey.most_merged * sizeof *model->heap;
    struct worker *workers;

    *count = part_count(SPX_MIN_OF(pass->chunks, (int64_t)(limit_bytes / (each_bytes + 1))), 1);
    SPX_TRY(context_host_scratch(context, *count * sizeof *workers, &workers));
    for (int64_t w = 0; w < *count; w++) {
        workers[w] = *model;
        SPX_TRY(has_window ? give_window(context, &workers[w])
                           : SCRATCH(context, workers[w].heap, pass->survey.most_merged));
    }
    *out = workers;
    return SPX_OK;
}

static spx_status pass_check(const struct context *context, const struct pass *pass)
{
    SPX_TRY(context_check(context));
    return spgemm_check_size(context, pass->model.spgemm, __atomic_load_n(&pass->entries, __ATOMIC_RELAXED));
}

static void work_chunks(const struct context *context, struct pass *pass, struct worker worker)
{
    const struct pattern *a = worker.spgemm->a->pattern;
    int64_t chunk;

    while (pass_check(context, pass) == SPX_OK &&
           (chunk = __atomic_fetch_add(&pass->next_chunk, 1, __ATOMIC_RELAXED)) < pass->chunks) {
        const int64_t end = row_chunk_start(a, chunk + 1, pass->chunks);
        int64_t counted = 0;

        for (int64_t row = row_chunk_start(a, chunk, pass->chunks); row < end; row++) {
            pass->work(&worker, row);
            counted += worker.c_values ? 0 : worker.c->offsets[row];
        }
        __atomic_fetch_add(&pass->entries, counted, __ATOMIC_RELAXED);
    }
}

static spx_status run_pass(struct context *context, struct worker model, struct survey survey, row_fn *work)
{
    const double chunks = 1 + (survey.products + (double)model.c->rows) / CHUNK_PRODUCTS;
    struct pass pass = {model, survey, work, (int64_t)SPX_MIN_OF(chunks, MOST_CHUNKS)};
    const size_t mark = context_mark(context);
    struct worker *workers;
    int64_t count;

    SPX_TRY(hire_workers(context, &pass, &workers, &count));
#pragma omp parallel for schedule(dynamic) if (count > 1)
    for (int64_t w = 0; w < count; w++)
        work_chunks(context, &pass, workers[w]);
    SPX_TRY(pass_check(context, &pass));
    return context_drop_to(context, mark);
}

/* Gives a pattern whose columns are yet to be filled in. */
static spx_status count_entries(struct context *context, const struct spgemm *spgemm, struct survey survey,
                                struct pattern **out)
{
    int64_t nnz;

    SPX_TRY(spgemm_check_size(context, spgemm, survey.least_entries));
    SPX_TRY(pattern_create(context, spgemm->a->pattern->rows, spgemm->b->pattern->cols, out));
    SPX_TRY(run_pass(context, (struct worker){spgemm, *out}, survey, count_product_row));
    SPX_TRY(counts_to_offsets(context, (*out)->offsets, (*out)->rows, &nnz));
    return pattern_allocate_columns(context, *out, nnz);
}

spx_status cpu_spgemm(struct context *context, const struct spgemm *spgemm, struct matrix **out)
{
    static row_fn *const fill_row[] = TYPED_TABLE(cpu_spgemm_row);
    const struct survey survey = survey_of(spgemm->a->pattern, spgemm->b->pattern);
    struct pattern *c = spgemm->structure;

    if (!c)
        SPX_TRY(count_entries(context, spgemm, survey, &c));
    SPX_TRY(matrix_create(context, c, spgemm->a->dtype, NULL, out));
    return run_pass(context, (struct worker){spgemm, c, (*out)->values}, survey, fill_row[spgemm->a->dtype]);
}
