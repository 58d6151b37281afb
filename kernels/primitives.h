/* The scans, sorts and gathers that structural kernels are made of. All arrays are on the device.
 * They take scratch, so they are for lanes; only gather_elements may also be called from a launch. */
#pragma once

#include "kernels/matrix.h"
#include "kernels/spgemm.h"
#include "kernels/steps/gather.h"
#include "kernels/steps/topk.h"

struct move_rows_step;

/* A stable sort, rising, by the low `bits` of keys whose other bits are zero. The inputs are left as they
 * are, and are not the outputs. Each output has its input's width. */
struct sort {
    int64_t count;
    int bits;
    struct indices keys, sorted_keys;
    struct indices payloads, sorted_payloads; /* without payloads, each key carries its position */
};

/* Fills in the arrays of `out`, and `order` as in struct transposition. Any values move with their entries.
 */
struct transposing {
    const struct pattern *in;
    struct pattern *out;
    struct indices order;
    const void *values;
    void *moved;
    size_t size; /* of a value; 0 without them */
};

/* The elements of a row-major array that are NaN or over a threshold in magnitude. */
struct sifting {
    spx_dtype dtype;
    int64_t rows, cols;
    const void *values;
    double threshold;
};

/* What each backend gives. Counts are not zero, but for `offsets`. */
struct primitives {
    int team; /* TEAM in steps/team.h */
    spx_status (*offsets)(struct context *context, int64_t *offsets, int64_t count, int64_t *total);
    spx_status (*sort)(struct context *context, const struct sort *sort);
    spx_status (*expand)(struct context *context, int32_t *out, const int64_t *offsets, int64_t rows,
                         int64_t count);
    spx_status (*top_positions)(struct context *context, const struct top_positions *top);
    int64_t most_ranked; /* the greatest k for which that can put the largest first */

    /* If NULL, the entries are gathered from their positions. */
    spx_status (*top_entries)(struct context *context, const struct top_entries *entries);
    spx_status (*transpose)(struct context *context, const struct transposing *job);
    /* Scatters in the order of the indices. If NULL, the last of equal ones is looked for. */
    void (*scatter)(const struct move_rows_step *move);
    /* To a row-major array, and from one that has elements. If NULL, steps do these. */
    spx_status (*spread)(struct context *context, const struct matrix *in, void *out);
    spx_status (*sift)(struct context *context, const struct sifting *source, struct matrix **out);
    /* out = a op b, on the union or the intersection of the patterns, which may be empty. */
    spx_status (*merge)(struct context *context, enum op op, const struct matrix *a, const struct matrix *b,
                        struct matrix **out);
    spx_status (*spgemm)(struct context *context, const struct spgemm *spgemm, struct matrix **out);
};

#define merge_is_union(op) ((op) == OP_ADD || (op) == OP_SUB)

/* Sorts after every column. */
#define NO_COLUMN INT32_MAX

static inline struct indices indices_32(const int32_t *data)
{
    return (struct indices){(void *)data, false};
}

static inline struct indices indices_64(const int64_t *data)
{
    return (struct indices){(void *)data, true};
}

static inline size_t index_size(struct indices indices)
{
    return indices.is_64 ? sizeof(int64_t) : sizeof(int32_t);
}

/* How many bits the numbers under `limit` need. */
static inline int bits_under(int64_t limit)
{
    return limit > 1 ? 64 - __builtin_clzll((uint64_t)limit - 1) : 0;
}

static inline bool needs_64_bits(int64_t limit)
{
    return bits_under(limit) > 31;
}

/* count / size, rounded up. */
static inline int64_t pieces_of(int64_t count, int64_t size)
{
    return (count + size - 1) / size;
}

static inline int64_t team_items(const struct context *context, int64_t teams)
{
    return teams * context->backend->primitives->team;
}

/* Room for `count` numbers under `limit`, as narrow as they allow: scratch, or kept by a plan. */
spx_status scratch_indices(struct context *context, int64_t count, int64_t limit, struct indices *out);
spx_status plan_allocate_indices(struct context *context, struct plan *plan, int64_t count, int64_t limit,
                                 struct indices *out);

/* Turns `count` counts into count + 1 offsets, in place. Unless `total` is NULL, waits and gives the last. */
spx_status counts_to_offsets(struct context *context, int64_t *offsets, int64_t count, int64_t *total);

spx_status sort_pairs(struct context *context, struct sort sort);

/* out[i] = in[map[i]], or zero where map[i] is -1, for elements of 1, 2, 4, 8 or 16 bytes. */
spx_status gather_elements(struct context *context, void *out, const void *in, struct indices map,
                           int64_t count, size_t element_size);

/* out[p] = the row that holds position p, where offsets[0] is 0 and offsets[rows] is `count`. */
spx_status expand_offsets(struct context *context, int32_t *out, const int64_t *offsets, int64_t rows,
                          int64_t count);

/* The same for a pattern, kept as a plan. */
spx_status pattern_rows(struct context *context, struct pattern *pattern, const int32_t **out);

/* The reverse: rows + 1 offsets from the entries' sorted rows. */
spx_status offsets_of_keys(struct context *context, int64_t *offsets, int64_t rows,
                           struct sorted_keys sorted);
