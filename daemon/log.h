/* The daemon's log is its standard error. For any thread. */
#pragma once

#include "protocol/error.h"

#include <stdio.h>

/* Going through the thread's message keeps clients' text printable. */
#define log_line(...) (spx_set_message(__VA_ARGS__), fprintf(stderr, "spxd: %s\n", spx_error_message()))
