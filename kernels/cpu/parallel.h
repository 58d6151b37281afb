/* Dividing loops among OpenMP's threads. */
#pragma once

#include "kernels/matrix.h"

/* Less work than this is done sooner on one thread. */
enum { PARALLEL_ITEMS = 1 << 15 };

/* Compiles a function, with all that it calls, for AVX2 as well. Nothing is fused, so the bits are the same.
 * The choice is made before ThreadSanitizer has started, which it does not survive. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default"), flatten))
#else
#define VECTORISED __attribute__((flatten))
#endif

/* A case of a switch over steps: runs the body for each item of each job. The copy of the arguments lets
 * the compiler keep them in registers. */
#define STEP_CASE(name, group)                                                                               \
    case STEP_##name:                                                                                        \
        for (size_t job = 0; job < count; job++) {                                                           \
            const struct name##_step s = ((const struct name##_step *)arguments)[job];                       \
            const int64_t n = items[job], work = n * step_weight(STEP_##name);                               \
            _Pragma("omp parallel for firstprivate(s) schedule(static) if (work >= PARALLEL_ITEMS)") for (   \
                int64_t i = 0; i < n; i++) name(&s, i);                                                      \
        }                                                                                                    \
        break;

/* Rows are divided into chunks of about equal rows plus entries. */
static inline int64_t row_chunk_count(const struct pattern *pattern)
{
    return 1 + SPX_MIN_OF((pattern->rows + pattern->nnz) / PARALLEL_ITEMS, 1023);
}

/* The same, where each row and entry stands for `width` elements that are worked on together. */
static inline int64_t wide_chunk_count(const struct pattern *pattern, int64_t width)
{
    const int64_t chunk_items = 1 + PARALLEL_ITEMS / (1 + width / 8);

    return 1 + SPX_MIN_OF((pattern->rows + pattern->nnz) / chunk_items, 1023);
}

/* The first row of a chunk; that of chunk `chunks` is the number of rows. */
static inline int64_t row_chunk_start(const struct pattern *pattern, int64_t chunk, int64_t chunks)
{
    const int64_t target = (pattern->rows + pattern->nnz) * chunk / chunks;
    int64_t low = 0, high = pattern->rows;

    while (low < high) {
        const int64_t middle = low + (high - low) / 2;

        if (middle + pattern->offsets[middle] < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
