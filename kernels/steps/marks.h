/* A bit for each of many items, and what follows from it for the marked ones. See ops/marks.h. */
#pragma once

#include "kernels/steps/indices.h"
#include "kernels/steps/team.h"

enum { WORD_BITS = 64 };

struct marks {
    int64_t count, words;
    uint64_t *bits;
    int64_t *ranks; /* words + 1: how many are marked before each word */
    int64_t marked;
};

/* A marking step gives each word a team. Its body is:
 *
 *     for (int k = 0; k < WORD_BITS; k += TEAM)
 *         bits |= (uint64_t)test(position_to_mark(&s->marks, item, k)) << k;
 *     set_marks(&s->marks, item, bits);
 *
 * Past the end it tests the last item again, so that no branch stands between its loads. */
STEP int64_t position_to_mark(const struct marks *marks, int64_t item, int k)
{
    const int64_t p = team_of(item) * WORD_BITS + member_of(item) + k;

    return p < marks->count ? p : marks->count - 1;
}

STEP uint64_t bits_below(uint64_t bits, int64_t bit)
{
    return bits & ((UINT64_C(1) << bit) - 1);
}

STEP void set_marks(const struct marks *marks, int64_t item, uint64_t own_bits)
{
    const int64_t word = team_of(item), left = marks->count - word * WORD_BITS;
    const uint64_t all = team_interleave(own_bits), bits = left < WORD_BITS ? bits_below(all, left) : all;

    if (member_of(item) == 0) {
        marks->bits[word] = bits;
        marks->ranks[word] = count_bits(bits);
    }
}

/* Row i starts at offsets[i], or without offsets at i cols. out[i] = how many are marked before that. */
struct rank_offsets_step {
    struct marks marks;
    int64_t *out;
    const int64_t *offsets;
    int64_t cols;
};

STEP void rank_offsets(const struct rank_offsets_step *s, int64_t i)
{
    const int64_t p = s->offsets ? s->offsets[i] : i * s->cols, word = p / WORD_BITS, bit = p % WORD_BITS;

    s->out[i] = s->marks.ranks[word] + (bit ? count_bits(bits_below(s->marks.bits[word], bit)) : 0);
}

/* Entries in CSR order; without columns, the elements of a row-major array. */
struct entries {
    int32_t *columns;
    void *values;
};

/* Packs the marked items: their positions if those are asked for, and else the entries themselves. */
struct pack_marked_step {
    struct marks marks;
    bool in_teams; /* else an item takes a word alone, which is faster where few bits are set */
    int64_t *positions;
    struct entries out, in;
    int64_t cols;
    size_t size;
};

STEP void pack_one(const struct pack_marked_step *s, int64_t place, int64_t p, uint32_t dense_column)
{
    if (s->positions) {
        s->positions[place] = p;
        return;
    }
    s->out.columns[place] = s->in.columns            ? s->in.columns[p]
                            : dense_column < s->cols ? (int32_t)dense_column
                                                     : (int32_t)(dense_column % (uint32_t)s->cols);
    move_element(s->out.values, place, s->in.values, p, s->size);
}

STEP void pack_marked(const struct pack_marked_step *s, int64_t item)
{
    const bool shares = TEAM > 1 && s->in_teams;
    const int64_t word = shares ? team_of(item) : item, rank = s->marks.ranks[word], first = word * WORD_BITS;
    const uint64_t bits = s->marks.bits[word];
    const uint32_t column = s->in.columns || s->positions ? 0 : (uint32_t)(first % s->cols);
    uint64_t own = shares ? bits & (UINT64_C(1) << TEAM | 1) << member_of(item) : bits;

    for (int64_t place = rank; own; own &= own - 1, place++) {
        const int bit = lowest_bit(own);

        pack_one(s, shares ? rank + count_bits(bits_below(bits, bit)) : place, first + bit, column + bit);
    }
}
