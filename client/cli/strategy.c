/* The rules by which solve chooses. docs/solvers.md has them as a table. */
#include "client/cli/strategy.h"

#include "client/cli/objects.h"
#include "protocol/error.h"
#include "protocol/meta.h"

#include <complex.h>
#include <float.h>

enum { ROUNDINGS = 16 }; /* by which an entry may differ from its mirror image */

/* The largest of |A - A^H| - tolerance |A|, entry by entry, so that A's scaling does not matter. */
static spx_status find_asymmetry(spx_object *a, spx_object *work[2], double *out)
{
    const double epsilon = dtype_real(spx_object_meta(a)->dtype) == SPX_F64 ? DBL_EPSILON : FLT_EPSILON;
    spx_object *largest = NULL;

    SPX_TRY(spx_transpose(&work[0], a, true, NULL));
    SPX_TRY(spx_sub(&work[0], work[0], a, NULL));
    SPX_TRY(spx_map(&work[0], work[0], SPX_ABS, 0, 0, NULL));
    SPX_TRY(spx_map(&work[1], a, SPX_ABS, 0, 0, NULL));
    SPX_TRY(spx_scale(&work[1], work[1], SPX_NUMBER(ROUNDINGS * epsilon), NULL, NULL, NULL));
    SPX_TRY(spx_sub(&work[0], work[0], work[1], NULL));
    SPX_TRY(spx_reduce(&largest, work[0], SPX_MAX, SPX_OVERALL, NULL));
    return object_read_real(largest, out);
}

static spx_status survey_diagonal(spx_object *a, struct traits *traits)
{
    const int64_t rows = spx_object_meta(a)->shape[0];
    spx_object *diagonal = NULL;
    int64_t positive = 0, negative = 0;
    struct spx_data data;

    SPX_TRY(spx_diagonal(&diagonal, a, 0, NULL));
    SPX_TRY(object_make_type(&diagonal, SPX_C128));
    SPX_TRY(object_download(diagonal, NULL, &data));
    for (const double complex *entry = data.dense.data, *end = entry + rows; entry < end; entry++) {
        positive += creal(*entry) > 0;
        negative += creal(*entry) < 0;
        traits->has_gaps |= *entry == 0;
    }
    traits->sign = positive == rows ? 1 : negative == rows ? -1 : 0;
    spx_data_fini(&data);
    spx_object_release(diagonal);
    return SPX_OK;
}

spx_status traits_find(spx_object *a, struct traits *out)
{
    spx_object *work[2] = {0};
    double asymmetry = 0;

    if (spx_object_meta(a)->shape[0] > 0)
        SPX_TRY(find_asymmetry(a, work, &asymmetry));
    spx_object_release(work[0]);
    spx_object_release(work[1]);
    *out = (struct traits){asymmetry <= 0, dtype_is_complex(spx_object_meta(a)->dtype)};
    return survey_diagonal(a, out);
}

const char *traits_text(const struct traits *traits)
{
#define EITHER(before, after) (traits->is_complex ? before "Hermitian" after : before "symmetric" after)
    if (!traits->is_hermitian)
        return traits->has_gaps ? EITHER("not ", ", with zeros on its diagonal") : EITHER("not ", "");
    if (traits->sign)
        return traits->sign > 0 ? EITHER("", ", with a positive diagonal")
                                : EITHER("", ", with a negative diagonal");
    return EITHER("", ", but not definite");
}

static bool needs_symmetry(spx_method method)
{
    return method == SPX_CG || method == SPX_MINRES;
}

static spx_precond best_precond(const struct strategy *strategy)
{
    if (strategy->method == SPX_CG && strategy->traits.sign < 0)
        return SPX_ILU0;
    if (needs_symmetry(strategy->method))
        return strategy->traits.sign <= 0   ? SPX_NO_PRECOND
               : strategy->method == SPX_CG ? SPX_IC0
                                            : SPX_JACOBI;
    return strategy->traits.has_gaps ? SPX_NO_PRECOND : SPX_ILU0;
}

/* Whether the preconditioner is positive definite, as MINRES needs. One that is still open is none. */
static bool suits_minres(const struct strategy *strategy)
{
    return !strategy->has_factor && (strategy->precond == SPX_NO_PRECOND || strategy->precond == SPX_IC0 ||
                                     (strategy->precond == SPX_JACOBI && strategy->traits.sign > 0));
}

static spx_method best_method(const struct strategy *strategy)
{
    const struct traits *traits = &strategy->traits;

    if (traits->is_hermitian && traits->sign != 0)
        return SPX_CG;
    if (traits->is_hermitian && suits_minres(strategy))
        return SPX_MINRES;
    return traits->has_gaps ? SPX_GMRES : SPX_BICGSTAB;
}

void strategy_choose(struct strategy *strategy)
{
    if (strategy->may_change_method)
        strategy->method = best_method(strategy);
    if (strategy->may_change_precond)
        strategy->precond = best_precond(strategy);
}

bool strategy_avoid_pivot(struct strategy *strategy)
{
    if (!strategy->may_change_precond || strategy->precond == SPX_NO_PRECOND)
        return false;
    strategy->precond = strategy->precond == SPX_JACOBI ? SPX_NO_PRECOND : SPX_JACOBI;
    return true;
}

/* The chain ends, since methods only move towards GMRES, and then preconditioners towards none. */
bool strategy_avoid_stop(struct strategy *strategy, spx_stop stop)
{
    const bool has_failed = stop == SPX_BREAKDOWN || stop == SPX_INDEFINITE || stop == SPX_NOT_FINITE;

    if (has_failed && strategy->may_change_method && strategy->method != SPX_GMRES) {
        const bool tries_minres =
            strategy->method == SPX_CG && stop == SPX_INDEFINITE && suits_minres(strategy);

        strategy->method = tries_minres ? SPX_MINRES : SPX_GMRES;
        return true;
    }
    /* An incomplete LU of an indefinite matrix can be unstable without any zero pivot. */
    return has_failed && strategy->precond == SPX_ILU0 && strategy_avoid_pivot(strategy);
}
