/* How one thread works the rows of a sparse product: in a window as wide as B, or where that would take too
 * much memory, by merging B's rows in a heap. */
#pragma once

#include "kernels/cpu/typed.h"
#include "kernels/primitives.h"

enum { BITMAP_LEVELS = 3 };

/* A product of entry `a` of A's row and B's entry `b`. It takes less room than those two entries do. */
struct term {
    int32_t column, a;
    int64_t b;
};

struct worker {
    const struct spgemm *spgemm;
    struct pattern *c;
    void *c_values; /* NULL while counting */

    /* The window, by column. Between rows, sums and bits are zero. */
    int32_t *stamps;               /* 1 + the latest row to reach it */
    int32_t *reached;              /* the columns of the present row, as they came */
    void *sums;                    /* in the wide type */
    uint64_t *bits[BITMAP_LEVELS]; /* for sorting: a bit for each column, then for each word below */

    struct term *heap;            /* in place of the window: the next term from each entry of A's row */
    int64_t heap_size, row_start; /* that row starts at this entry of A */
};

/* Puts the first `count` of worker->reached into `out`, in order. */
void sort_reached(const struct worker *worker, int64_t count, int32_t *out);

/* Gives a row's terms by column, and within a column in A's order. */
void heap_open(struct worker *worker, int64_t row);
struct term heap_pop(struct worker *worker);

static inline int32_t heap_column(const struct worker *worker)
{
    return worker->heap_size > 0 ? worker->heap[0].column : NO_COLUMN;
}

typedef void row_fn(struct worker *worker, int64_t row);
DECLARE_TYPED(row_fn, cpu_spgemm_row);

void count_product_row(struct worker *worker, int64_t row);

spx_status cpu_spgemm(struct context *context, const struct spgemm *spgemm, struct matrix **out);
