/* The Krylov phases as OpenMP loops. Compiled once for each type that solves. */
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/solving.h"
#include "kernels/cpu/value.h"

#include "kernels/solve/krylov_typed.h"

_Static_assert(sizeof(struct scalars) <= SCALARS_BYTES, "the host reserves that much");

#define PLAIN_CASE(name, count)                                                                              \
    case PHASE_##name:                                                                                       \
        for (int64_t i = begin; i < end; i++)                                                                \
            name(&s, i);                                                                                     \
        break;
#define SUMMING_CASE(name, count)                                                                            \
    case PHASE_##name:                                                                                       \
        for (int64_t i = begin; i < end; i++)                                                                \
            name(&s, i, sums);                                                                               \
        break;
#define COUNT(name, count) [PHASE_##name] = (count),
#define END_CASE(name, count)                                                                                \
    case PHASE_##name:                                                                                       \
        name##_ends(s, sums);                                                                                \
        break;

static int sums_of(int phase)
{
    static const signed char counts[] = {PLAIN_PHASES(COUNT) PROJECTING_PHASES(COUNT) SUMMING_PHASES(COUNT)};

    return counts[phase];
}

/* In several sums, since each addition to one would wait for the last. */
static wide inner_product(const wide *v, const wide *q, int64_t begin, int64_t end)
{
    enum { LANES = 16 };
    wide lanes[LANES] = {0}, sum = 0;

    for (; begin + LANES <= end; begin += LANES)
        for (int k = 0; k < LANES; k++)
            add_product(&lanes[k], v[begin + k], q[begin + k]);
    for (int k = 0; k < LANES; k++)
        sum += lanes[k];
    for (int64_t i = begin; i < end; i++)
        add_product(&sum, v[i], q[i]);
    return sum;
}

static void project(const struct system *s, int64_t begin, int64_t end, wide *out)
{
    for (int j = 0; j < direction_count(s); j++)
        out[j] = inner_product(direction(s, j), s->vectors[VECTOR_R], begin, end);
}

static wide *partial_sums(const struct krylov *k, int64_t index, int64_t part)
{
    return (wide *)(k->exchange + (size_t)index * k->exchange_bytes) + part * krylov_most_sums(k);
}

VECTORISED static void run_part(const struct krylov *k, int phase, int64_t index, int64_t part)
{
    const int64_t begin = part * PART_ROWS, end = SPX_MIN_OF(begin + PART_ROWS, k->rows);
    const struct system s = system_of(k, index);
    wide sums[MOST_SUMS] = {0};

    switch (phase) {
        PLAIN_PHASES(PLAIN_CASE)
        PROJECTING_PHASES(PLAIN_CASE)
        SUMMING_PHASES(SUMMING_CASE)
    default:
        return;
    }
    if (sums_of(phase) == PROJECTS)
        project(&s, begin, end, partial_sums(k, index, part));
    else
        memcpy(partial_sums(k, index, part), sums, sizeof sums);
}

static void end_phase(const struct system *s, int phase)
{
    const int count = sums_of(phase) == PROJECTS ? direction_count(s) : MOST_SUMS;
    wide own[MOST_SUMS], *sums = sums_of(phase) == PROJECTS ? components_of(s, phase) : own;

    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int part = 0; part < s->k->parts; part++)
        for (int j = 0; j < count; j++)
            sums[j] += partial_sums(s->k, s->index, part)[j];
    switch (phase) {
        SUMMING_PHASES(END_CASE)
    case PHASE_gmres_reproject:
        gmres_rotate(s);
        break;
    default:
        break;
    }
}

void TYPED(cpu_run_phase)(const struct krylov *k, int stage, int phase)
{
#pragma omp parallel for schedule(guided) if (k->systems * k->rows >= PARALLEL_ITEMS)
    for (int64_t item = 0; item < k->systems * k->parts; item++)
        if (k->standings[item / k->parts].stage == stage)
            run_part(k, phase, item / k->parts, item % k->parts);
    for (int64_t index = 0; sums_of(phase) != 0 && index < k->systems; index++) {
        const struct system s = system_of(k, index);

        if (s.standing->stage == stage)
            end_phase(&s, phase);
    }
}
