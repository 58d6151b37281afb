/* Huge pages for large arrays, which spare most of the page faults of filling them. */
#pragma once

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Takes what malloc or its like gave, even NULL, and gives it back. */
static inline void *with_huge_pages(void *array)
{
    enum { LEAST_BYTES = 4 << 20 };
    const size_t size = malloc_usable_size(array), into_page = (uintptr_t)array % (size_t)getpagesize();

    if (size >= LEAST_BYTES)
        madvise((char *)array - into_page, into_page + size, MADV_HUGEPAGE);
    return array;
}
