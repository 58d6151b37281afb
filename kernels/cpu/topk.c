/* Each row's k largest, in one pass: candidates gather in order, and are cut back to k whenever their room
 * is full. After the first cut, most values fail one comparison. */
#include "kernels/cpu/primitives.h"

#include <string.h>

enum { LEAST_ROOM = 32, MOST_IN_GROUP = 16 };

struct candidates {
    int64_t count, room;
    int64_t *positions;
    uint64_t *keys, *spare;
};

/* Moves the keys of at least `least` to the front, without branches, and counts them. */
static int64_t partition(uint64_t *keys, int64_t count, uint64_t least)
{
    int64_t front = 0;

    for (int64_t i = 0; i < count; i++) {
        const uint64_t key = keys[i];

        keys[i] = keys[front];
        keys[front] = key;
        front += key >= least;
    }
    return front;
}

/* The kth largest key. *k becomes how many that equal it are among the k largest. */
static uint64_t kth_largest(uint64_t *keys, int64_t count, int64_t *k)
{
    for (uint32_t random = 0x9e3779b9;; random = random * 1664525 + 1013904223) {
        const uint64_t pivot = keys[(uint64_t)count * random >> 32];
        const int64_t above = partition(keys, count, pivot + 1);

        if (*k <= above) {
            count = above;
            continue;
        }

        const int64_t equal = partition(&keys[above], count - above, pivot);
        *k -= above;
        if (*k <= equal)
            return pivot;
        *k -= equal;
        keys += above + equal;
        count -= above + equal;
    }
}

/* Gives the least key that is kept. */
static uint64_t cut_back(struct candidates *c, int64_t k)
{
    const int64_t count = c->count;
    int64_t ties = k, kept = 0;
    const uint64_t least =
        kth_largest(memcpy(c->spare, c->keys, (size_t)count * sizeof *c->keys), count, &ties);

    for (int64_t i = 0; i < count; i++) {
        const uint64_t key = c->keys[i];

        c->keys[kept] = key;
        c->positions[kept] = c->positions[i];
        ties -= key == least;
        kept += (key > least) | ((key == least) & (ties >= 0));
    }
    c->count = kept;
    return least;
}

/* Counting those that go before each candidate takes no branch. */
static void write_largest_first(struct candidates c, int64_t *out)
{
    for (int64_t i = 0; i < c.count; i++) {
        int64_t place = 0;

        for (int64_t j = 0; j < c.count; j++)
            place += c.keys[j] > c.keys[i] - (j < i);
        out[place] = c.positions[i];
    }
}

/* A key below all of the k largest: each of k groups from the start of the row holds a greater one. */
static uint64_t first_bar(const struct ranked *ranked, int64_t first, int64_t end, int64_t k)
{
    const int64_t size = SPX_MIN_OF((end - first) / k, MOST_IN_GROUP);
    uint64_t least = UINT64_MAX;

    if (size < 2)
        return 0;
    for (int64_t group = first; group < first + k * size; group += size) {
        uint64_t greatest = 0;

        for (int64_t p = group; p < group + size; p++) {
            const uint64_t key = rank_key(ranked, p);

            greatest = SPX_MAX_OF(greatest, key);
        }
        least = SPX_MIN_OF(least, greatest);
    }
    return least - 1;
}

/* No key is 0. */
static void top_of_row(const struct top_positions *top, int64_t i, struct candidates c)
{
    const struct ranked ranked = top->ranked;
    const int64_t first = top->offsets[i], end = top->offsets[i + 1];
    uint64_t bar = first_bar(&ranked, first, end, top->k);

    for (int64_t p = first; p < end; p++) {
        const uint64_t key = rank_key(&ranked, p);

        c.keys[c.count] = key;
        c.positions[c.count] = p;
        c.count += key > bar;
        if (c.count == c.room && c.count > top->k)
            bar = cut_back(&c, top->k);
    }
    if (c.count > top->k)
        cut_back(&c, top->k);
    if (top->largest_first)
        write_largest_first(c, &top->out[top->out_offsets[i]]);
    else
        memcpy(&top->out[top->out_offsets[i]], c.positions, (size_t)c.count * sizeof *c.positions);
}

spx_status cpu_top_positions(struct context *context, const struct top_positions *top)
{
    const int64_t room = SPX_MIN_OF(2 * top->k + LEAST_ROOM, top->count);
    const int64_t parts = SPX_MIN_OF(part_count(top->count, PARALLEL_ITEMS + room), top->rows);
    const struct pattern shape = {.rows = top->rows, .nnz = top->count, .offsets = (int64_t *)top->offsets};
    uint64_t *memory;

    SPX_TRY(SCRATCH(context, memory, 3 * room * parts));
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t part = 0; part < parts; part++) {
        uint64_t *own = &memory[3 * room * part];
        const struct candidates empty = {0, room, (int64_t *)own, &own[room], &own[2 * room]};
        const int64_t end = row_chunk_start(&shape, part + 1, parts);

        for (int64_t i = row_chunk_start(&shape, part, parts); i < end; i++)
            top_of_row(top, i, empty);
    }
    return SPX_OK;
}
