/* Steps whose items work in teams: a warp on the GPU, whose members take neighbouring elements, and one
 * thread on the CPU, which takes a whole run. Such a step has team_items(context, teams) items. */
#pragma once

#include "kernels/steps/indices.h"

#include <string.h>

#ifdef __CUDACC__
enum { TEAM = 32 };
#else
enum { TEAM = 1 };
#endif

enum { SPAN = 1024 }; /* the most elements that a team copies */

STEP int64_t team_of(int64_t item)
{
    return (int64_t)((uint64_t)item / TEAM);
}

STEP int member_of(int64_t item)
{
    return (int)((uint64_t)item % TEAM);
}

/* Orders the members' earlier writes before their later ones. All of them call it. */
STEP void team_sync(void)
{
#ifdef __CUDACC__
    __syncwarp();
#endif
}

/* Each member gives bits 0, TEAM, 2 TEAM and so on, and all get them interleaved. All of them call it. */
STEP uint64_t team_interleave(uint64_t bits)
{
#ifdef __CUDACC__
    return __ballot_sync(~0U, bits & 1) | (uint64_t)__ballot_sync(~0U, bits >> TEAM & 1) << TEAM;
#else
    return bits;
#endif
}

STEP int count_bits(uint64_t bits)
{
#ifdef __CUDACC__
    return __popcll(bits);
#else
    return __builtin_popcountll(bits);
#endif
}

STEP int lowest_bit(uint64_t bits)
{
#ifdef __CUDACC__
    return __ffsll((long long)bits) - 1;
#else
    return __builtin_ctzll(bits);
#endif
}

/* to[i...] = `count` elements of from[p...], or zeros if `from` is NULL. All members call it. */
STEP void team_copy(int64_t item, void *to, int64_t i, const void *from, int64_t p, int64_t count,
                    size_t size)
{
    if (TEAM > 1)
        for (int k = member_of(item); k < count; k += TEAM)
            move_element(to, i + k, from, from ? p + k : -1, size);
    else if (from)
        memcpy((char *)to + (size_t)i * size, (const char *)from + (size_t)p * size, (size_t)count * size);
    else
        memset((char *)to + (size_t)i * size, 0, (size_t)count * size);
}
