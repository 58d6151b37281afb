/* Runs the tests of the file formats in a scratch folder. */
#include "tests/io/scratch.h"

#include <stdlib.h>

int main(void)
{
    TCase *const cases[] = {mtx_cases(),       number_cases(), table_cases(), numpy_cases(),
                            container_cases(), output_cases(), corpus_cases()};
    Suite *suite = suite_create("io");

    for (size_t i = 0; i < SPX_COUNT_OF(cases); i++) {
        tcase_add_unchecked_fixture(cases[i], scratch_enter, scratch_leave);
        tcase_set_timeout(cases[i], 120);
        suite_add_tcase(suite, cases[i]);
    }
    SRunner *runner = srunner_create(suite);

    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
