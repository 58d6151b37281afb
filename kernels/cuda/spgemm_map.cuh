/* The plan of a product whose pattern is known: for each entry of C, which entries of A and B meet there. */
#pragma once

#include "kernels/cuda/primitives.cuh"

namespace sparse_product
{

constexpr int MOST_TILE_ENTRIES = 256;

/* C's entries are cut into equal tiles, whatever their rows. */
struct Map {
    int64_t tiles, term_count;
    int tile_entries;
    int term_bytes; /* 0 if there is no map, since it would be too large */

    int64_t *first_terms;   /* of each tile, and the total */
    int64_t *first_factors; /* where each tile's first row starts in A */
    void *ends;             /* of each entry's terms, from the tile's first; as wide as a term */
    uint32_t *run_starts;   /* where the row of B starts that each entry of A multiplies */

    /* Entry after entry, each in A's order. A term's high half is its entry of A, counted from the tile's
     * first factor, and its low half is its place in that entry's row of B. */
    void *terms;
};

/* Finds or builds it. The structure must be that of a product of the same two patterns. */
spx_status product_map(context *context, const spgemm &operands, const Map **out);

} // namespace sparse_product
