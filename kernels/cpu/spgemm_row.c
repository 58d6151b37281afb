/* The columns of one row of a sparse product. */
#include "kernels/cpu/spgemm.h"

enum { MOST_INSERTED = 12 }; /* longer rows are sorted through the bitmap */

static void insertion_sort(const int32_t *in, int64_t count, int32_t *out)
{
    for (int64_t n = 0; n < count; n++) {
        int64_t place = n;

        for (; place > 0 && out[place - 1] > in[n]; place--)
            out[place] = out[place - 1];
        out[place] = in[n];
    }
}

static inline uint64_t take_word(uint64_t *word)
{
    const uint64_t bits = *word;

    *word = 0;
    return bits;
}

/* Lists and clears the columns under one word of the top level. */
static int32_t *drain_bits(uint64_t *const *bits, int32_t top, int32_t *out)
{
    for (uint64_t middles = take_word(&bits[2][top]); middles; middles &= middles - 1) {
        const int32_t middle = top * 64 + __builtin_ctzll(middles);

        for (uint64_t words = take_word(&bits[1][middle]); words; words &= words - 1) {
            const int32_t word = middle * 64 + __builtin_ctzll(words);

            for (uint64_t columns = take_word(&bits[0][word]); columns; columns &= columns - 1)
                *out++ = word * 64 + __builtin_ctzll(columns);
        }
    }
    return out;
}

void sort_reached(const struct worker *worker, int64_t count, int32_t *out)
{
    uint64_t *const bits[] = {worker->bits[0], worker->bits[1], worker->bits[2]};
    const int32_t *reached = worker->reached, *end = out + count;
    int32_t least = NO_COLUMN;

    if (count <= MOST_INSERTED) {
        insertion_sort(reached, count, out);
        return;
    }
    for (int64_t n = 0; n < count; n++) {
        least = SPX_MIN_OF(least, reached[n]);
        for (int32_t level = 0, index = reached[n]; level < BITMAP_LEVELS; level++, index >>= 6)
            bits[level][index >> 6] |= UINT64_C(1) << (index & 63);
    }
    for (int32_t top = least >> 6 * BITMAP_LEVELS; out < end; top++)
        out = drain_bits(bits, top, out);
}

static inline bool comes_before(const struct term *x, const struct term *y)
{
    return (x->column < y->column) | ((x->column == y->column) & (x->a < y->a));
}

static void sift_down(struct term *heap, int64_t size, int64_t place, struct term term)
{
    for (int64_t child; (child = 2 * place + 1) < size; place = child) {
        child += child + 1 < size && comes_before(&heap[child + 1], &heap[child]);
        if (comes_before(&term, &heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = term;
}

void heap_open(struct worker *worker, int64_t row)
{
    const struct pattern *a = worker->spgemm->a->pattern, *b = worker->spgemm->b->pattern;
    int64_t size = 0;

    worker->row_start = a->offsets[row];
    for (int64_t p = a->offsets[row]; p < a->offsets[row + 1]; p++) {
        const int64_t start = b->offsets[a->columns[p]];

        if (start < b->offsets[a->columns[p] + 1])
            worker->heap[size++] = (struct term){b->columns[start], (int32_t)(p - worker->row_start), start};
    }
    for (int64_t place = size / 2 - 1; place >= 0; place--)
        sift_down(worker->heap, size, place, worker->heap[place]);
    worker->heap_size = size;
}

struct term heap_pop(struct worker *worker)
{
    const struct pattern *a = worker->spgemm->a->pattern, *b = worker->spgemm->b->pattern;
    const struct term top = worker->heap[0];
    const int64_t end = b->offsets[a->columns[worker->row_start + top.a] + 1];
    const struct term next = top.b + 1 < end ? (struct term){b->columns[top.b + 1], top.a, top.b + 1}
                                             : worker->heap[--worker->heap_size];

    sift_down(worker->heap, worker->heap_size, 0, next);
    return top;
}

static int64_t count_by_heap(struct worker *worker, int64_t row)
{
    int64_t count = 0;

    for (heap_open(worker, row); worker->heap_size > 0;) {
        const struct term term = heap_pop(worker);

        count += term.column != heap_column(worker);
    }
    return count;
}

static int64_t count_by_window(const struct worker *worker, int64_t row)
{
    const struct pattern a = *worker->spgemm->a->pattern, b = *worker->spgemm->b->pattern;
    const int32_t stamp = (int32_t)row + 1;
    int32_t *stamps = worker->stamps;
    int64_t count = 0;

    for (int64_t p = a.offsets[row]; p < a.offsets[row + 1] && count < b.cols; p++)
        for (int64_t q = b.offsets[a.columns[p]], end = b.offsets[a.columns[p] + 1]; q < end; q++) {
            count += stamps[b.columns[q]] != stamp;
            stamps[b.columns[q]] = stamp;
        }
    return count;
}

void count_product_row(struct worker *worker, int64_t row)
{
    worker->c->offsets[row] = worker->heap ? count_by_heap(worker, row) : count_by_window(worker, row);
}
