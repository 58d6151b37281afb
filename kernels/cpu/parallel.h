/* Dividing loops among OpenMP's threads. No schedule is static: a sleeping thread joins late, or has no core,
 * and the others then take its share. */
#pragma once

#include "kernels/matrix.h"

/* Less work than this is done sooner on one thread. */
enum { PARALLEL_ITEMS = 1 << 15 };

/* Compiles a function, with all that it calls, for wider vectors as well. Nothing is fused, so the bits are
 * the same; complex types do without AVX-512, under which GCC would fuse their products regardless.
 * The choice is made before ThreadSanitizer has started, which it does not survive. */
#if !defined(__x86_64__) || defined(__clang__) || defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((flatten))
#elif defined(TYPE_c64) || defined(TYPE_c128)
#define VECTORISED __attribute__((target_clones("avx2", "default"), flatten))
#elif __GNUC__ >= 12 /* which can ask for AVX-512's 16-bit lanes as well */
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), flatten))
#else
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"), flatten))
#endif

#define PRAGMA(text) _Pragma(#text)

/* Shares out the next loop, of n items, if there are `enough` of them. */
#define SHARED_LOOP(n, enough, ...) PRAGMA(omp parallel for schedule(guided, (enough) / 16) if ((n) >= (enough)) __VA_ARGS__)

/* A case of a switch over steps: runs the body for each item of each job. The copy of the arguments lets
 * the compiler keep them in registers. */
#define STEP_CASE(name, group)                                                                               \
    case STEP_##name:                                                                                        \
        for (size_t job = 0; job < count; job++) {                                                           \
            const struct name##_step s = ((const struct name##_step *)arguments)[job];                       \
            const int64_t n = items[job];                                                                    \
            SHARED_LOOP(n, PARALLEL_ITEMS / step_weight(STEP_##name), firstprivate(s))                       \
            for (int64_t i = 0; i < n; i++)                                                                  \
                name(&s, i);                                                                                 \
        }                                                                                                    \
        break;

/* Rows are divided into chunks of about equal rows plus entries, each of which stands for `width` elements
 * that are worked on together. Chunks are small, so that threads finish together. */
static inline int64_t wide_chunk_count(const struct pattern *pattern, int64_t width)
{
    const int64_t items = pattern->rows + pattern->nnz, enough = PARALLEL_ITEMS / (1 + width / 8);

    return items <= enough ? 1 : SPX_MIN_OF(items / (1 + enough / 4), 1024);
}

static inline int64_t row_chunk_count(const struct pattern *pattern)
{
    return wide_chunk_count(pattern, 1);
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
