/* The phases of krylov.h that all methods share. Included once for each value type, with step.h's vocabulary.
 *
 * A phase `name(s, i, sums)` works on element i and adds to the sums. Then `name_ends(s, sums)` runs once,
 * with their totals. Where several blocks share a system, each may run it on a copy of the scalars. */

struct scalars {
    wide alpha, beta, omega, rho;
    real inverse_norm;
    real curvature_sign; /* CG's; 0 until known */
    real shadow_norm;    /* BiCGStab's */
    int corrections;     /* GMRES's: how many R still needs */
    struct {
        real alpha, largest;                               /* of the Lanczos recurrence */
        real cosine, sine, next_delta, next_epsilon, rest; /* of the last rotation */
        real epsilon, delta, inverse_gamma, phi;           /* for the update */
    } minres;
};

/* A system, or the part of it from `first_row` on. */
struct system {
    const struct krylov *k;
    int64_t index, first_row;
    struct standing *standing;
    struct scalars *c;
    wide *triangle;  /* GMRES's, by columns */
    double *details; /* NULL in all blocks but one */
    wide *vectors[VECTORS];
    int64_t basis_stride;
};

STEP struct system system_of(const struct krylov *k, int64_t index)
{
    char *numbers = k->numbers + (size_t)index * k->number_bytes;
    struct system s = {k,
                       index,
                       0,
                       &k->standings[index],
                       (struct scalars *)numbers,
                       (wide *)(numbers + k->short_bytes),
                       k->details ? k->details + index * (DETAILS_HISTORY + k->history) : NULL};

    for (int v = 0; v < VECTORS; v++)
        s.vectors[v] = k->vectors[v] ? (wide *)k->vectors[v] + index * k->stride : NULL;
    s.basis_stride = k->basis_stride;
    return s;
}

STEP wide *basis_vector(const struct system *s, int64_t j)
{
    return s->vectors[VECTOR_BASIS] + j * s->basis_stride;
}

#define AT(name) s->vectors[VECTOR_##name][i]

STEP real roundoff(void)
{
    return (real)(sizeof(real) == 4 ? 0x1p-23 : 0x1p-52);
}

STEP wide quotient(wide a, wide b)
{
    return apply_operator(OP_DIV, a, b);
}

STEP bool is_finite(wide x)
{
    return isfinite(real_part(x)) && isfinite(imag_part(x));
}

STEP void add_product(wide *sum, wide x, wide y)
{
    *sum = multiply_add(conjugate(x), y, *sum);
}

STEP real root_of(wide sum)
{
    return sqrt(real_part(sum));
}

/* x += step, where the step is scaled as R is. */
STEP void move_x(const struct system *s, int64_t i, wide step)
{
    AT(X) += step * (real)s->standing->unscale;
}

STEP double relative_residual(const struct standing *standing)
{
    return standing->residual == 0 ? 0 : standing->residual / standing->b_norm;
}

STEP void record_residual(const struct system *s, double residual)
{
    s->standing->residual = residual;
    if (s->details && s->standing->iterations < s->k->history)
        s->details[DETAILS_HISTORY + s->standing->iterations] = relative_residual(s->standing);
}

/* Ends the recurrence. With SPX_RUNNING, it starts afresh if there is reason to. */
STEP void halt(const struct system *s, spx_stop stop)
{
    s->standing->stop = stop;
    s->standing->stage = s->k->routines[STAGE_FINISH][0].phase == PHASE_END ? STAGE_CHECK : STAGE_FINISH;
}

/* Counts an iteration. False if the recurrence ends with it. */
STEP bool advance(const struct system *s, double estimate)
{
    struct standing *standing = s->standing;

    standing->iterations++;
    standing->steps++;
    record_residual(s, estimate);
    standing->has_claimed = estimate <= standing->aim;
    if (isfinite(estimate) && !standing->has_claimed && standing->iterations < s->k->maxiter)
        return true;
    halt(s, isfinite(estimate) ? SPX_RUNNING : SPX_NOT_FINITE);
    return false;
}

STEP int64_t given_position(const struct system *s, int64_t i)
{
    return s->index * s->k->system_stride + (s->first_row + i) * s->k->row_stride;
}

STEP wide given_b(const struct system *s, int64_t i)
{
    return ((const wide *)s->k->b)[given_position(s, i)];
}

/* Sums magnitudes, which unlike squares are zero only if b is. */
STEP void load_system(const struct system *s, int64_t i, wide *sums)
{
    const wide b = given_b(s, i);

    AT(X) = AT(Q) = make_wide(0, 0);
    if (s->k->has_guess)
        AT(X) = ((const wide *)s->k->x)[given_position(s, i)];
    sums[0] += fabs(real_part(b)) + fabs(imag_part(b));
}

STEP void load_system_ends(const struct system *s, const wide *sums)
{
    const int widest = sizeof(real) == 4 ? 120 : 1000;
    const double total = real_part(sums[0]);
    struct standing *standing = s->standing;

    standing->stop = total == 0 ? SPX_CONVERGED : SPX_RUNNING;
    standing->stage = total == 0 ? STAGE_STORE : s->k->has_guess ? STAGE_CHECK : STAGE_CHECK_ZERO;
    if (total == 0) {
        record_residual(s, 0);
        return;
    }

    const int exponent = isfinite(total) ? ilogb(total) - ilogb((double)s->k->rows) : widest;
    standing->unscale = ldexp(1.0, SPX_MAX_OF(-widest, SPX_MIN_OF(exponent, widest)));
    standing->scale = 1 / standing->unscale;
    standing->best = INFINITY;
}

STEP void true_residual(const struct system *s, int64_t i, wide *sums)
{
    const real scale = (real)s->standing->scale;
    const wide b = given_b(s, i), r = (b - AT(Q)) * scale;

    AT(R) = r;
    add_product(&sums[0], r, r);
    add_product(&sums[1], b * scale, b * scale);
}

STEP spx_stop verdict(const struct system *s)
{
    enum { MOST_STRIKES = 3 };
    const struct standing *standing = s->standing;

    if (!isfinite(standing->residual))
        return SPX_NOT_FINITE;
    if (standing->residual <= standing->goal)
        return SPX_CONVERGED;
    if (standing->stop != SPX_RUNNING)
        return (spx_stop)standing->stop;
    if (standing->iterations >= s->k->maxiter)
        return SPX_MAXITER;
    return standing->strikes >= MOST_STRIKES ? SPX_STAGNATED : SPX_RUNNING;
}

/* A recurrence that was too hopeful aims lower next time, but never so low that its squares underflow. */
STEP void true_residual_ends(const struct system *s, const wide *sums)
{
    const double residual = root_of(sums[0]), reach = sizeof(real) == 4 ? 1e-12 : 1e-100;
    struct standing *standing = s->standing;
    const double share = standing->has_claimed ? 0.5 : 1;

    standing->b_norm = root_of(sums[1]);
    standing->residual = residual;
    if (standing->iterations == 0)
        record_residual(s, residual);
    standing->goal = fmax(s->k->rtol * standing->b_norm, s->k->atol * standing->scale);
    standing->aim = fmax(share * standing->goal, reach * residual);
    standing->strikes = residual < share * standing->best ? 0 : standing->strikes + 1;
    standing->best = fmin(standing->best, residual);
    standing->has_claimed = false;
    standing->steps = 0;
    standing->stop = verdict(s);
    standing->stage = standing->stop == SPX_RUNNING ? STAGE_START : STAGE_STORE;
}

/* The sum is NaN if x is not finite, which the residual misses where a column of A is empty. */
STEP void store_system(const struct system *s, int64_t i, wide *sums)
{
    wide x = make_wide(0, 0);

    if (s->standing->scale != 0)
        x = AT(X);
    ((wide *)s->k->x)[given_position(s, i)] = x;
    sums[0] += x * (real)0;
}

STEP void store_system_ends(const struct system *s, const wide *sums)
{
    if (!is_finite(sums[0]))
        s->standing->stop = SPX_NOT_FINITE;
    s->standing->stage = STAGE_DONE;
    if (!s->details)
        return;
    s->details[DETAILS_STOP] = s->standing->stop;
    s->details[DETAILS_ITERATIONS] = (double)s->standing->iterations;
    s->details[DETAILS_RESIDUAL] = relative_residual(s->standing);
}

STEP wide over_pivot(const struct system *s, int64_t i, wide x)
{
    return quotient(x, ((const wide *)s->k->pivots)[s->index * s->k->pivots_stride + s->first_row + i]);
}

STEP void jacobi_r(const struct system *s, int64_t i)
{
    AT(Z) = over_pivot(s, i, AT(R));
}

STEP void jacobi_p(const struct system *s, int64_t i)
{
    AT(Y) = over_pivot(s, i, AT(P));
}

#include "kernels/solve/bicgstab_typed.h"
#include "kernels/solve/cg_typed.h"
#include "kernels/solve/gmres_typed.h"
#include "kernels/solve/minres_typed.h"

#undef AT
