/* Failures: a status is returned, and its message waits in the failing thread. */
#pragma once

#include "protocol/spx_types.h"

#define SPX_MESSAGE_BYTES 512

/* The statuses' names, ending with NULL. */
extern const char *const spx_status_names[];

/* Sets this thread's message. The old one, spx_error_message(), may be among the arguments. Control
 * characters become '?', so that users' text stays text in terminals and logs. */
__attribute__((format(printf, 1, 2), cold)) void spx_set_message(const char *format, ...);

/* Replaces control characters and broken UTF-8 in `text` with '?'. */
void spx_make_printable(char *text);

/* return spx_fail(SPX_ERR_SHAPE, "x has %d elements", n); */
#define spx_fail(status, ...) (spx_set_message(__VA_ARGS__), (status))

/* Returns a failure to the caller. */
#define SPX_TRY(call)                                                                                        \
    do {                                                                                                     \
        const spx_status tried = (call);                                                                     \
        if (tried != SPX_OK)                                                                                 \
            return tried;                                                                                    \
    } while (0)
