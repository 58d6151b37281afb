/* What libspx tells of a solve, and what a solve keeps between calls. */
#include "tests/ops/cases.h"

#include <math.h>

#define DEFINITE "{4 1 -; 1 4 1; - 1 4}"

static spx_outcome outcome_of(spx_object *x, spx_status wanted)
{
    spx_outcome outcome;

    ck_assert_msg(spx_object_outcome(x, -1, &outcome) == wanted, "%s", spx_error_message());
    return outcome;
}

START_TEST(the_outcome_is_that_of_the_latest_solve)
{
    spx_object *a = *put(DEFINITE, SPX_F64), *b = *put("[6 12 14]", SPX_F64), **x = slot();
    spx_outcome outcome;

    EXPECT_REFUSAL(spx_object_outcome(b, -1, &outcome), SPX_ERR_INVALID, "does not come from a solve");
    OK(spx_solve(x, a, b, NULL, NULL));
    outcome = outcome_of(*x, SPX_OK);
    ck_assert(outcome.stop == SPX_CONVERGED && outcome.iterations == 3 && outcome.residual <= 1e-8);
    ck_assert(outcome.systems == 1 && outcome.converged == 1);

    OK(spx_solve(x, a, b, &(spx_solver){.precond = SPX_IC0}, NULL));
    OK(spx_solve(x, a, b, &(spx_solver){.has_guess = true}, NULL));
    ck_assert_uint_eq(outcome_of(*x, SPX_OK).iterations, 0);
    ck_assert_ptr_null(fixture_difference(*x, notation_read("[1 2 3]", SPX_F64, NULL), 1e-12));
}
END_TEST

/* One step from zero gives x = b (b, b) / (b, A b). */
START_TEST(a_solve_that_falls_short_fails_once_and_leaves_its_outputs)
{
    spx_object *a = *put(DEFINITE, SPX_F64), *b = *put("[0 2 0]", SPX_F64), **x = slot(), **details = slot(),
               **y = slot();

    OK(spx_solve(x, a, b, &(spx_solver){.maxiter = 1, .details = details, .history = 3}, NULL));
    EXPECT_REFUSAL(spx_spmv(y, a, *x, NULL, NULL), SPX_ERR_NOT_CONVERGED,
                   "solve: maxiter after 1 iteration, with a relative residual of 0.354: raise maxiter");
    EXPECT(*y, "[0.5 2 0.5]");
    ck_assert_ptr_null(fixture_difference(
        *details, notation_read("[1 1 0.3535533905932738 1 0.3535533905932738 nan;]", SPX_F64, NULL), 1e-12));

    const spx_outcome outcome = outcome_of(*x, SPX_ERR_NOT_CONVERGED);

    ck_assert(outcome.stop == SPX_MAXITER && outcome.converged == 0);
    ck_assert_double_eq_tol(outcome.residual, sqrt(0.125), 1e-12);
}
END_TEST

START_TEST(a_failure_counts_the_systems_that_fell_short)
{
    spx_object *a = *put(DEFINITE, SPX_C64), *b = *put("[1 nan 0; 2 1 0; 3 1 0]", SPX_C64);

    EXPECT_REFUSAL(spx_solve(slot(), a, b, NULL, NULL), SPX_ERR_NOT_CONVERGED,
                   "1 of 3 systems fell short; at worst, not_finite");
}
END_TEST

START_TEST(a_batch_takes_its_own_values)
{
    spx_object **x = slot();
    const spx_solver solver = {(spx_method)_i, SPX_JACOBI, .values = *put("[2 1 1 2; 4 -1 -1 2]", SPX_F64)};

    OK(spx_solve(x, *put("{nan nan; nan nan}", SPX_F64), *put("[4 5; 11 -1]", SPX_F64), &solver, NULL));
    ck_assert_uint_eq(outcome_of(*x, SPX_OK).converged, 2);
    ck_assert_ptr_null(fixture_difference(*x, notation_read("[1 2; 3 1]", SPX_F64, NULL), 1e-7));
}
END_TEST

static uint64_t plan_bytes(void)
{
    spx_report report;

    OK(spx_client_wait(client));
    OK(spx_client_report(client, &report));
    return report.devices[report.device].plan_bytes;
}

/* With the first matrix still alive, an analysis of its own would cost the second as much again. */
START_TEST(new_values_share_the_analysis)
{
    const int rows = is_wrapped ? 1000 : 50000;
    struct value *chain = value_create(meta_sparse(SPX_F32, rows, rows), 2 * rows - 1);

    for (int32_t p = 0; p < chain->count; p++) {
        chain->rows[p] = (p + 1) / 2;
        chain->cols[p] = p / 2;
        value_set(chain, p, p % 2 ? -1 : 1);
    }

    spx_object *a = *upload(client, chain, SPX_CSR),
               *b = *put(is_wrapped ? "(1000)[1]" : "(50000)[1]", SPX_F32), **scaled = slot(), **x = slot(),
               **y = slot(), **twice = slot();
    const uint64_t at_first = plan_bytes();

    OK(spx_spsv(x, a, b, NULL, NULL));

    const uint64_t after_one = plan_bytes();

    OK(spx_scale(scaled, a, SPX_NUMBER(0.5), NULL, NULL, NULL));
    OK(spx_spsv(y, *scaled, b, NULL, NULL));
    ck_assert(after_one == at_first || plan_bytes() - after_one < after_one - at_first);
    OK(spx_add(twice, *x, *x, NULL));
    EXPECT_VALUE(*y, download(*twice));
    ck_assert(value_get(download(*x), rows - 1) == rows);
}
END_TEST

void add_solve_tests(Suite *suite)
{
    TCase *tcase = fixture_add_case(suite, "solves");

    tcase_add_test(tcase, the_outcome_is_that_of_the_latest_solve);
    tcase_add_test(tcase, a_solve_that_falls_short_fails_once_and_leaves_its_outputs);
    tcase_add_test(tcase, a_failure_counts_the_systems_that_fell_short);
    tcase_add_loop_test(tcase, a_batch_takes_its_own_values, SPX_CG, SPX_MINRES + 1);
    tcase_add_test(tcase, new_values_share_the_analysis);
}
