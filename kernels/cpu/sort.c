/* A stable radix sort, highest digit first: one pass over memory, then each bucket alone, in cache. */
#include "kernels/cpu/primitives.h"

#include <string.h>

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, FEW_PAIRS = 32 };

struct pair {
    uint64_t key;
    int64_t payload;
};

/* The input, divided by its highest digit. */
struct buckets {
    int shift;
    int64_t count, offsets[DIGITS + 1];
    struct pair *pairs;
};

static uint64_t key_at(struct indices keys, int64_t i)
{
    return keys.is_64 ? ((const uint64_t *)keys.data)[i] : ((const uint32_t *)keys.data)[i];
}

/* Fewer pairs get fewer buckets. */
static int digit_bits(int64_t count, int bits)
{
    const int useful = SPX_MIN_OF(bits_under(count), DIGIT_BITS);

    return SPX_MIN_OF(SPX_MAX_OF(useful, 1), bits);
}

static void sort_by_insertion(struct pair *pairs, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const struct pair pair = pairs[i];
        int64_t j = i;

        for (; j > 0 && pairs[j - 1].key > pair.key; j--)
            pairs[j] = pairs[j - 1];
        pairs[j] = pair;
    }
}

/* How many low bits it takes to tell the keys apart. */
static int differing_bits(const struct pair *pairs, int64_t count)
{
    uint64_t differences = 0;

    for (int64_t i = 1; i < count; i++)
        differences |= pairs[i].key ^ pairs[0].key;
    return differences ? 64 - __builtin_clzll(differences) : 0;
}

/* Leaves only runs of FEW_PAIRS or less unsorted. Each level takes at least six bits, or all that remain. */
static void sort_roughly(struct pair *pairs, struct pair *spare, int64_t count)
{
    const int bits = differing_bits(pairs, count), shift = bits - digit_bits(count, bits);
    const int64_t digits = INT64_C(1) << (bits - shift);
    int64_t cursors[DIGITS], offsets[DIGITS + 1];

    memset(cursors, 0, (size_t)digits * sizeof *cursors);
    for (int64_t i = 0; i < count; i++)
        cursors[pairs[i].key >> shift & (digits - 1)]++;
    counts_to_cursors(cursors, 1, digits, offsets);
    for (int64_t i = 0; i < count; i++)
        spare[cursors[pairs[i].key >> shift & (digits - 1)]++] = pairs[i];
    memcpy(pairs, spare, (size_t)count * sizeof *pairs);
    for (int64_t d = 0; d < digits && shift > 0; d++)
        if (offsets[d + 1] - offsets[d] > FEW_PAIRS)
            sort_roughly(&pairs[offsets[d]], spare, offsets[d + 1] - offsets[d]);
}

static void finish_bucket(struct sort sort, struct pair *pairs, struct pair *spare, int64_t first,
                          int64_t end)
{
    if (end - first > FEW_PAIRS)
        sort_roughly(&pairs[first], spare, end - first);
    sort_by_insertion(&pairs[first], end - first);
    for (int64_t i = first; i < end; i++) {
        set_index(sort.sorted_keys, i, (int64_t)pairs[i].key);
        set_index(sort.sorted_payloads, i, pairs[i].payload);
    }
}

static spx_status fill_buckets(struct context *context, struct sort sort, int64_t parts, struct buckets *out)
{
    const int64_t count = sort.count, digits = out->count, shift = out->shift;
    int64_t *cursors;

    SPX_TRY(context_host_scratch(context, (size_t)(parts * digits) * sizeof *cursors, &cursors));
#pragma omp parallel for firstprivate(sort) schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        for (int64_t i = count * part / parts, end = count * (part + 1) / parts; i < end; i++)
            cursors[part * digits + (key_at(sort.keys, i) >> shift & (digits - 1))]++;
    counts_to_cursors(cursors, parts, digits, out->offsets);
#pragma omp parallel for firstprivate(sort) schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        for (int64_t i = count * part / parts, end = count * (part + 1) / parts; i < end; i++) {
            const struct pair pair = {key_at(sort.keys, i), index_or_position(sort.payloads, i)};

            out->pairs[cursors[part * digits + (pair.key >> shift & (digits - 1))]++] = pair;
        }
    return SPX_OK;
}

/* A part takes the buckets that start in its share, and has room to spare for the largest of them. */
static spx_status finish_buckets(struct context *context, const struct sort *sort, int64_t parts,
                                 const struct buckets *buckets)
{
    const int64_t *offsets = buckets->offsets, share = sort->count / parts + 1;
    int64_t *spare_offsets, spare_count;
    struct pair *spare;

    SPX_TRY(context_host_scratch(context, (size_t)(parts + 1) * sizeof *spare_offsets, &spare_offsets));
    for (int64_t d = 0; d < buckets->count; d++)
        spare_offsets[offsets[d] / share] =
            SPX_MAX_OF(spare_offsets[offsets[d] / share], offsets[d + 1] - offsets[d]);
    SPX_TRY(counts_to_offsets(context, spare_offsets, parts, &spare_count));
    SPX_TRY(SCRATCH(context, spare, spare_count));
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++)
        for (int64_t d = 0; d < buckets->count; d++)
            if (offsets[d] >= part * share && offsets[d] < (part + 1) * share)
                finish_bucket(*sort, buckets->pairs, &spare[spare_offsets[part]], offsets[d], offsets[d + 1]);
    return SPX_OK;
}

spx_status cpu_sort(struct context *context, const struct sort *sort)
{
    const int64_t parts = part_count(sort->count, PARALLEL_ITEMS / 4);
    const int bits = digit_bits(sort->count, sort->bits);
    struct buckets buckets = {.shift = sort->bits - bits, .count = INT64_C(1) << bits};

    SPX_TRY(SCRATCH(context, buckets.pairs, sort->count));
    SPX_TRY(fill_buckets(context, *sort, parts, &buckets));
    return finish_buckets(context, sort, parts, &buckets);
}
