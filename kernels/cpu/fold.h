/* dot and reduce on the CPU. */
#pragma once

#include "kernels/folding.h"

/* Strided lines are folded in bands of this many at once, so that memory is read in order. */
enum { BAND_LINES = 1024 };

/* The work is `bands` x `parts` pieces, whatever the number of threads, so the bits depend on the shape
 * alone. */
struct fold_job {
    struct folding folding;
    struct pattern *rows;
    int64_t band_lines, bands, parts;
    struct fold *partials; /* lines x parts, if there are several parts */
};
