/* Host arrays of any element type. */
#include "tests/bench/values.h"

#include "protocol/meta.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define POOL_BYTES ((size_t)64 << 30) /* of address space; only what is asked for is touched */
#define STREAM_ELEMENTS 100000

void *array_create(int64_t count, size_t element_bytes)
{
    const size_t bytes = (size_t)count * element_bytes + 1;
    void *array;

    if (posix_memalign(&array, bytes < HUGE_PAGE_BYTES ? 64 : HUGE_PAGE_BYTES, bytes) != 0)
        errx(EXIT_FAILURE, "no memory for %zu bytes; choose smaller matrices", bytes);
    if (bytes >= HUGE_PAGE_BYTES)
        madvise(array, bytes, MADV_HUGEPAGE);
    return array;
}

void value_set(void *values, spx_dtype dtype, int64_t at, double value)
{
    const double imaginary = 997 * value - (double)(int64_t)(997 * value);

    if (dtype == SPX_F32)
        ((float *)values)[at] = (float)value;
    else if (dtype == SPX_F64)
        ((double *)values)[at] = value;
    else if (dtype == SPX_C64)
        ((float complex *)values)[at] = (float complex)(value + imaginary * I);
    else if (dtype == SPX_C128)
        ((double complex *)values)[at] = value + imaginary * I;
    else
        ((uint16_t *)values)[at] = (dtype == SPX_F16 ? f16_from_float : bf16_from_float)((float)value);
}

static char *pool_reserve(void)
{
    char *pool =
        mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (pool == MAP_FAILED)
        err(EXIT_FAILURE, "cannot reserve addresses for the dense operands");
    madvise(pool, POOL_BYTES, MADV_HUGEPAGE);
    return pool;
}

/* One pool for each type serves every operand, since touching fresh gigabytes takes longer than the timings.
 */
void *random_values(spx_dtype dtype, int stream, int64_t count)
{
    static char *pools[SPX_VALUE_DTYPES];
    static int64_t filled[SPX_VALUE_DTYPES];
    const int64_t first = (int64_t)stream * STREAM_ELEMENTS, end = first + count;

    if ((size_t)end * spx_dtype_size(dtype) > POOL_BYTES)
        errx(EXIT_FAILURE, "a dense operand would pass %zu bytes; choose smaller matrices", POOL_BYTES);
    if (!pools[dtype])
        pools[dtype] = pool_reserve();
#pragma omp parallel for if (end - filled[dtype] > RANDOM_PERIOD)
    for (int64_t at = filled[dtype]; at < end; at++)
        value_set(pools[dtype], dtype, at, 2 * random_unit((uint64_t)(at % RANDOM_PERIOD)) - 1);
    filled[dtype] = SPX_MAX_OF(filled[dtype], end);
    return pools[dtype] + (size_t)first * spx_dtype_size(dtype);
}
