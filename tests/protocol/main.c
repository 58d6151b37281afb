/* Runs the tests of protocol/, which need no daemon. */
#include "tests/protocol/suite.h"

#include <stdlib.h>

int main(void)
{
    TCase *const cases[] = {frame_cases(), codec_cases(),   infer_cases(),
                            half_cases(),  message_cases(), channel_cases()};
    Suite *suite = suite_create("protocol");

    for (size_t i = 0; i < SPX_COUNT_OF(cases); i++) {
        tcase_set_timeout(cases[i], 60);
        suite_add_tcase(suite, cases[i]);
    }
    SRunner *runner = srunner_create(suite);

    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
