/* test-ops [cpu|cuda]: every op on one backend. CK_RUN_CASE picks worked, awkward, rules, formats, solves, or
 * one of the larger samples by its name. */
#include "tests/ops/cases.h"

static Suite *create_suite(void)
{
    Suite *suite = suite_create(reference ? "ops-cuda" : "ops-cpu");

    add_case_tests(suite);
    add_rule_tests(suite);
    add_format_tests(suite);
    add_solve_tests(suite);
    return suite;
}

int main(int argc, char **argv)
{
    return fixture_run(argc, argv, "2G", create_suite);
}
