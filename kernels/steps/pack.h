/* Packs: the runs of consecutive elements that a packed step takes at once. On a GPU a pack is one thread's
 * widest load; on a CPU it is long enough for a vectorised loop. */
#pragma once

#include "kernels/steps/body.h"

#include <string.h>

/* FOR_LANES(k, n) loops over the first n elements of a pack. Unrolled on a GPU, so that it stays in
 * registers. */
#ifdef __CUDACC__
enum { PACK_BYTES = 16 };
#define FOR_LANES(k, n) _Pragma("unroll") for (int k = 0; k < PACK; k++) if (k < (n))
#else
enum { PACK_BYTES = 2048 };
/* NOLINTNEXTLINE(bugprone-macro-parentheses): k is declared here */
#define FOR_LANES(k, n) for (int k = 0; k < (n); k++)
#endif

/* An array, seen in the order in which an output lies in memory: as planes of lines of elements. */
struct view {
    const void *data;
    int64_t element_stride, line_stride, plane_stride;
    int32_t line_length, plane_lines; /* 0 where element i is simply at i * element_stride, which is 0 or 1 */
};
