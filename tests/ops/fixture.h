/* The daemons that the tests talk to, and objects that are released when a test ends. */
#pragma once

#include "tests/ops/notation.h"

#include <check.h>
#include <spx.h>

extern spx_client *client;    /* of the backend under test */
extern spx_client *reference; /* of the CPU backend, while CUDA is under test; else NULL */

/* The daemon runs under a slow checker, so a test takes a part of its combinations. */
extern bool is_wrapped;
extern bool is_racechecked; /* so `vendor` is left out, since racecheck has warnings for its kernels */

#define OK(call)                                                                                             \
    do {                                                                                                     \
        if ((call) != SPX_OK)                                                                                \
            ck_abort_msg("%s: %s", #call, spx_error_message());                                              \
    } while (0)

/* Starts the daemons for the backend that the command line names, runs the suite, and gives the exit status.
 * `memory_limit` may be NULL. A NULL suite counts as skipped. */
int fixture_run(int argc, char **argv, const char *memory_limit, Suite *(*create_suite)(void));
TCase *fixture_add_case(Suite *suite, const char *name);

/* Another client of the daemon under test, which the caller destroys. */
spx_client *fixture_connect(void);

/* A place for an object, which holds NULL. */
spx_object **slot(void);

/* Releases every slot's object and frees every value. */
void fixture_clear(void);

/* A sparse value goes as CSC if `format` says so. */
spx_object **upload(spx_client *to, const struct value *value, spx_format format);
spx_object **upload_shared(const struct value *value);

/* NULL on failure, with spx_error_message(). */
struct value *download(spx_object *object);

/* An object of the client under test, from the notation. */
spx_object **put(const char *text, spx_dtype dtype);

#define EXPECT_VALUE(object, wanted)                                                                         \
    do {                                                                                                     \
        const char *difference = fixture_difference(object, wanted, 0);                                      \
        if (difference)                                                                                      \
            ck_abort_msg("%s (%s): %s", #object, meta_text(spx_object_meta(object)).text, difference);       \
    } while (0)
#define EXPECT(object, text) EXPECT_VALUE(object, notation_read(text, spx_object_meta(object)->dtype, NULL))
const char *fixture_difference(spx_object *object, const struct value *wanted, double tolerance);

/* The call, or else the wait after it, fails with this status, and the message holds `words`. */
#define EXPECT_REFUSAL(call, status, words)                                                                  \
    do {                                                                                                     \
        const char *surprise = fixture_refusal(call, status, words);                                         \
        if (surprise)                                                                                        \
            ck_abort_msg("%s", surprise);                                                                    \
    } while (0)
const char *fixture_refusal(spx_status submitted, spx_status wanted, const char *words);
