/* out[line] = a fold of the line's elements. Compiled once for each value type. */
#include "kernels/cpu/fold.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/value.h"

#include "kernels/steps/fold_typed.h"

/* A long contiguous line is dealt out to this many folds, which the compiler puts in vector registers. */
enum { RUN_LANES = 32 };

/* Folds side by side. */
struct band {
    double main[BAND_LINES], second[BAND_LINES], third[BAND_LINES];
};

static struct fold band_at(const struct band *band, int64_t k)
{
    return (struct fold){band->main[k], band->second[k], band->third[k]};
}

static void band_set(struct band *band, int64_t k, struct fold fold)
{
    band->main[k] = fold.main;
    band->second[k] = fold.second;
    band->third[k] = fold.third;
}

/* Folds each column of `depth` x `width` elements, which start at `first` and have rows `stride` apart. */
static inline void fold_columns(const struct folding *folding, struct band *restrict band, int64_t first,
                                int64_t width, int64_t depth, int64_t stride)
{
    const value *x = (const value *)folding->x + first, *y = (const value *)folding->y + first;

    for (int64_t k = 0; k < width; k++)
        band_set(band, k, fold_start(folding->how));
#define ADD_ROWS(how)                                                                                        \
    for (int64_t row = 0; row < depth * stride; row += stride)                                               \
        for (int64_t k = 0; k < width; k++) {                                                                \
            struct fold fold = band_at(band, k);                                                             \
            fold_add(how, &fold, widen(x[row + k]), widen(y[row + k]));                                      \
            band_set(band, k, fold);                                                                         \
        }
    WITH_FOLD(folding->how, ADD_ROWS)
}

VECTORISED static void fold_band(const struct folding *folding, struct band *restrict band, int64_t first,
                                 int64_t width, int64_t depth)
{
    fold_columns(folding, band, first, width, depth, folding->stride);
}

VECTORISED static struct fold fold_long_run(const struct folding *folding, int64_t first, int64_t depth)
{
    struct fold fold = fold_start(folding->how);
    struct band band;

    fold_columns(folding, &band, first, RUN_LANES, depth, RUN_LANES);
    for (int k = 0; k < RUN_LANES; k++)
        fold = fold_merge(folding->how, fold, band_at(&band, k));
    return fold;
}

/* Plain squares are faster than Blue's, and as good unless their sum nears an end of the range. */
static struct fold fold_long_norm(const struct folding *folding, int64_t first, int64_t depth)
{
    const struct fold squares =
        fold_long_run(&(struct folding){.x = folding->x, .y = folding->x, .how = FOLD_DOT}, first, depth);

    return squares.main > FOLD_TINY && squares.main < FOLD_HUGE ? squares
                                                                : fold_long_run(folding, first, depth);
}

/* NaN is kept apart from the greatest so far, which then takes no branch that depends on the order. */
static inline double extreme_of(int how, double greatest, const value *x, int64_t first, int64_t end)
{
    double unordered = 0;

    for (int64_t p = first; p < end; p++) {
        struct fold alone = fold_start(SPX_MAX);

        fold_add(how, &alone, widen_one(x[p]), 0);
        if (isnan(alone.main))
            unordered = alone.main;
        else
            greatest = alone.main > greatest ? alone.main : greatest;
    }
    return isnan(unordered) ? unordered : greatest;
}

__attribute__((always_inline)) static inline struct fold fold_run(const struct folding *folding,
                                                                  int64_t first, int64_t end)
{
    const value *x = folding->x, *y = folding->y;
    const int64_t depth = end - first >= 4 * RUN_LANES ? (end - first) / RUN_LANES : 0;
    const bool is_double_norm = folding->how == SPX_NORM2 && sizeof(real) == sizeof(double);
    struct fold fold = !depth ? fold_start(folding->how)
                              : (is_double_norm ? fold_long_norm : fold_long_run)(folding, first, depth);

    first += depth * RUN_LANES;
#define ADD_REST(how)                                                                                        \
    if (fold_is_extreme(how))                                                                                \
        fold.main = extreme_of(how, fold.main, x, first, end);                                               \
    else                                                                                                     \
        for (int64_t p = first; p < end; p++)                                                                \
        fold_add(how, &fold, widen_one(x[p]), widen_one(y[p]))
    WITH_FOLD(folding->how, ADD_REST)
    return fold;
}

static void fold_rows(const struct folding *folding, const struct pattern *rows)
{
    const int64_t *offsets = rows->offsets, chunks = row_chunk_count(rows);

#pragma omp parallel for schedule(dynamic) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t end = row_chunk_start(rows, chunk + 1, chunks);

        for (int64_t i = row_chunk_start(rows, chunk, chunks); i < end; i++)
            fold_store(folding, i, fold_run(folding, offsets[i], offsets[i + 1]),
                       offsets[i + 1] - offsets[i]);
    }
}

static void deliver(const struct fold_job *job, int64_t line, int64_t part, struct fold fold)
{
    if (job->parts > 1)
        job->partials[line * job->parts + part] = fold;
    else
        fold_store(&job->folding, line, fold, job->folding.length);
}

static void fold_piece(const struct fold_job *job, int64_t line, int64_t part)
{
    const struct folding *folding = &job->folding;
    const int64_t share = folding->length / job->parts / RUN_LANES * RUN_LANES, begin = share * part;
    const int64_t depth = part + 1 < job->parts ? share : folding->length - begin;
    const int64_t first = line * folding->line_stride + begin * folding->stride;
    const int64_t width = SPX_MIN_OF(job->band_lines, folding->lines - line);
    struct band band;

    if (folding->stride == 1) {
        for (int64_t k = 0, at = first; k < width; k++, at += folding->line_stride)
            deliver(job, line + k, part, fold_run(folding, at, at + depth));
        return;
    }
    fold_band(folding, &band, first, width, depth);
    for (int64_t k = 0; k < width; k++)
        deliver(job, line + k, part, band_at(&band, k));
}

static void fold_lines(const struct fold_job *job)
{
    const struct folding *folding = &job->folding;

#pragma omp parallel for collapse(2)                                                                         \
    schedule(guided) if (folding->lines * folding->length >= 4 * PARALLEL_ITEMS)
    for (int64_t band = 0; band < job->bands; band++)
        for (int64_t part = 0; part < job->parts; part++)
            fold_piece(job, band * job->band_lines, part);
    for (int64_t line = 0; job->parts > 1 && line < folding->lines; line++) {
        struct fold fold = fold_start(folding->how);

        for (int64_t part = 0; part < job->parts; part++)
            fold = fold_merge(folding->how, fold, job->partials[line * job->parts + part]);
        fold_store(folding, line, fold, folding->length);
    }
}

void TYPED(cpu_fold)(const struct task *task)
{
    const struct fold_job *job = task->plan;

    if (job->rows)
        fold_rows(&job->folding, job->rows);
    else
        fold_lines(job);
}
