/* BSR, Blocked-ELL and DIA, converted in the client. spx_types.h has their layouts. */
#include "client/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t index_at(const spx_sparse *a, const void *array, int64_t i)
{
    return a->index_dtype == SPX_I32 ? ((const int32_t *)array)[i] : ((const int64_t *)array)[i];
}

static void set_index(const spx_sparse *a, void *array, int64_t i, int64_t value)
{
    if (a->index_dtype == SPX_I32)
        ((int32_t *)array)[i] = (int32_t)value;
    else
        ((int64_t *)array)[i] = value;
}

static void copy_value(spx_sparse *to, int64_t to_position, const spx_sparse *from, int64_t from_position)
{
    const size_t size = spx_dtype_size(from->dtype);

    memcpy((char *)to->values + (size_t)to_position * size,
           (const char *)from->values + (size_t)from_position * size, size);
}

static int64_t blocks_in(int64_t extent, int64_t block)
{
    return (extent + block - 1) / block;
}

/* The number of elements in the values array. */
static spx_status count_values(const spx_sparse *a, int64_t *out)
{
    const int64_t each =
        a->format == SPX_DIA ? a->cols : (a->format == SPX_BSR ? a->block_rows : a->rows) * a->block_cols;

    if (__builtin_mul_overflow(a->count, each, out) || *out > SPX_MAX_ELEMENTS)
        return spx_fail(SPX_ERR_LIMIT, "%" PRId64 " blocks or diagonals of %" PRId64 " values are too many",
                        a->count, each);
    return SPX_OK;
}

/* Zeroed. */
static spx_status allocate(spx_sparse *a, int64_t row_indices, int64_t col_indices, int64_t values)
{
    a->row_index = calloc((size_t)row_indices + 1, spx_dtype_size(a->index_dtype));
    a->col_index = calloc((size_t)col_indices + 1, spx_dtype_size(a->index_dtype));
    a->values = calloc((size_t)values + 1, spx_dtype_size(a->dtype));
    if (a->row_index && a->col_index && a->values)
        return SPX_OK;
    return spx_fail(SPX_ERR_NO_MEMORY,
                    "this format needs %" PRId64 " values, and the client is out of memory", values);
}

/* To COO, in the order of the values *********************************************************************/

/* Appends values[position], unless it lies outside the matrix. */
static void emit(spx_sparse *coo, const spx_sparse *a, int64_t row, int64_t col, int64_t position)
{
    if (row < 0 || row >= a->rows || col >= a->cols)
        return;
    set_index(coo, coo->row_index, coo->count, row);
    set_index(coo, coo->col_index, coo->count, col);
    copy_value(coo, coo->count++, a, position);
}

static spx_status block_column(const spx_sparse *a, int64_t position, int64_t *out)
{
    const int64_t index = index_at(a, a->col_index, position), count = blocks_in(a->cols, a->block_cols);

    if (index < a->base || index - a->base >= count)
        return spx_fail(SPX_ERR_INDEX,
                        "col_index[%" PRId64 "] is %" PRId64 " but there are %" PRId64 " block columns",
                        position, index, count);
    *out = index - a->base;
    return SPX_OK;
}

static spx_status check_offsets(const spx_sparse *a, int64_t block_rows)
{
    for (int64_t i = 0, before = a->base; i <= block_rows; i++) {
        const int64_t offset = index_at(a, a->row_index, i);

        if (offset < before || (i == 0 && offset != a->base) ||
            (i == block_rows && offset != a->count + a->base))
            return spx_fail(SPX_ERR_INDEX,
                            "row_index[%" PRId64 "] is %" PRId64
                            ", but offsets must rise from %d to %" PRId64,
                            i, offset, a->base, a->count + a->base);
        before = offset;
    }
    return SPX_OK;
}

static spx_status bsr_to_coo(const spx_sparse *a, spx_sparse *coo)
{
    const int64_t block_rows = blocks_in(a->rows, a->block_rows);
    int64_t j, position = 0;

    SPX_TRY(a->row_index ? check_offsets(a, block_rows) : fail_null("row_index"));
    for (int64_t i = 0, block = 0; i < block_rows; i++)
        for (; block < index_at(a, a->row_index, i + 1) - a->base; block++) {
            SPX_TRY(block_column(a, block, &j));
            for (int64_t r = 0; r < a->block_rows; r++)
                for (int64_t c = 0; c < a->block_cols; c++)
                    emit(coo, a, i * a->block_rows + r, j * a->block_cols + c, position++);
        }
    return SPX_OK;
}

static spx_status blocked_ell_to_coo(const spx_sparse *a, spx_sparse *coo)
{
    int64_t j;

    for (int64_t row = 0; row < a->rows; row++)
        for (int64_t k = 0; k < a->count; k++) {
            const int64_t block = row / a->block_rows * a->count + k;

            if (index_at(a, a->col_index, block) < a->base)
                continue;
            SPX_TRY(block_column(a, block, &j));
            for (int64_t c = 0; c < a->block_cols; c++)
                emit(coo, a, row, j * a->block_cols + c, (row * a->count + k) * a->block_cols + c);
        }
    return SPX_OK;
}

static spx_status dia_to_coo(const spx_sparse *a, spx_sparse *coo)
{
    for (int64_t d = 0; d < a->count && a->cols > 0; d++) {
        const int64_t offset = index_at(a, a->col_index, d);

        for (int64_t col = 0; col < a->cols && offset > -a->rows; col++)
            emit(coo, a, col - offset, col, d * a->cols + col);
    }
    return SPX_OK;
}

spx_status blocks_to_coo(const spx_sparse *blocks, spx_sparse *out)
{
    int64_t values;

    SPX_TRY(count_values(blocks, &values));
    if (values > 0 && (!blocks->col_index || !blocks->values))
        return fail_null(blocks->values ? "col_index" : "values");
    *out = (spx_sparse){SPX_COO, blocks->dtype, SPX_I32, .rows = blocks->rows, .cols = blocks->cols};
    SPX_TRY(allocate(out, values, values, values));
    return (blocks->format == SPX_BSR   ? bsr_to_coo
            : blocks->format == SPX_DIA ? dia_to_coo
                                        : blocked_ell_to_coo)(blocks, out);
}

/* From CSR ***********************************************************************************************/

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Sorts, and leaves each key once. Returns how many there are. */
static int64_t sort_distinct(int64_t *keys, int64_t count)
{
    int64_t distinct = 0;

    qsort(keys, (size_t)count, sizeof *keys, by_value);
    for (int64_t i = 0; i < count; i++)
        if (distinct == 0 || keys[i] != keys[distinct - 1])
            keys[distinct++] = keys[i];
    return distinct;
}

/* A band is a block row, whose keys are block columns; for DIA it is the whole matrix, whose keys are
 * offsets. keys[starts[b]] to keys[starts[b + 1]] are band b's, sorted and distinct. */
struct bands {
    int64_t rows_each, count, widest;
    int64_t *starts, *keys;
};

static int64_t key_of(const spx_sparse *out, int64_t row, int64_t col)
{
    return out->format == SPX_DIA ? col - row : col / out->block_cols;
}

static void find_keys(const spx_sparse *csr, const spx_sparse *out, struct bands *bands)
{
    const int64_t *offsets = csr->row_index, *columns = csr->col_index;

    for (int64_t b = 0, row = 0; b < bands->count; b++) {
        int64_t *keys = bands->keys + bands->starts[b], count = 0;

        for (; row < SPX_MIN_OF((b + 1) * bands->rows_each, csr->rows); row++)
            for (int64_t p = offsets[row]; p < offsets[row + 1]; p++)
                keys[count++] = key_of(out, row, columns[p]);
        count = sort_distinct(keys, count);
        bands->starts[b + 1] = bands->starts[b] + count;
        bands->widest = SPX_MAX_OF(bands->widest, count);
    }
}

/* Where an element of the band's kth block or diagonal goes. */
static int64_t position_of(const spx_sparse *out, const struct bands *bands, int64_t row, int64_t col,
                           int64_t k)
{
    if (out->format == SPX_DIA)
        return k * out->cols + col;
    if (out->format == SPX_BLOCKED_ELL)
        return (row * out->count + k) * out->block_cols + col % out->block_cols;
    return ((bands->starts[row / out->block_rows] + k) * out->block_rows + row % out->block_rows) *
               out->block_cols +
           col % out->block_cols;
}

static void place_values(const spx_sparse *csr, const struct bands *bands, spx_sparse *out)
{
    const int64_t *offsets = csr->row_index, *columns = csr->col_index;

    for (int64_t row = 0; row < csr->rows; row++) {
        const int64_t *starts = &bands->starts[row / bands->rows_each], *keys = bands->keys + starts[0];

        for (int64_t p = offsets[row]; p < offsets[row + 1]; p++) {
            const int64_t key = key_of(out, row, columns[p]);
            const int64_t *found = bsearch(&key, keys, (size_t)(starts[1] - starts[0]), sizeof key, by_value);

            copy_value(out, position_of(out, bands, row, columns[p], found - keys), csr, p);
        }
    }
}

static void place_indices(const struct bands *bands, spx_sparse *out)
{
    const int base = out->format == SPX_DIA ? 0 : out->base;

    for (int64_t b = 0, position = 0; b < bands->count; b++) {
        const int64_t width = bands->starts[b + 1] - bands->starts[b];

        for (int64_t k = 0; k < (out->format == SPX_BLOCKED_ELL ? bands->widest : width); k++)
            set_index(out, out->col_index, position++,
                      base + (k < width ? bands->keys[bands->starts[b] + k] : -1));
    }
    for (int64_t b = 0; b <= bands->count && out->format == SPX_BSR; b++)
        set_index(out, out->row_index, b, base + bands->starts[b]);
}

static spx_status convert(const spx_sparse *csr, struct bands *bands, spx_sparse *out)
{
    int64_t values;

    find_keys(csr, out, bands);
    out->count = out->format == SPX_BSR ? bands->starts[bands->count] : bands->widest;
    if (out->index_dtype == SPX_I32 && out->count >= INT32_MAX)
        return spx_fail(SPX_ERR_LIMIT, "offsets of %" PRId64 " blocks need i64", out->count);
    SPX_TRY(count_values(out, &values));
    SPX_TRY(allocate(out, out->format == SPX_BSR ? bands->count + 1 : 0,
                     out->count * (out->format == SPX_BLOCKED_ELL ? bands->count : 1), values));
    place_indices(bands, out);
    place_values(csr, bands, out);
    return SPX_OK;
}

spx_status blocks_from_csr(const spx_sparse *csr, spx_sparse *out)
{
    struct bands bands = {.rows_each = out->format == SPX_DIA ? SPX_MAX_OF(csr->rows, 1) : out->block_rows};

    out->dtype = csr->dtype;
    out->rows = csr->rows;
    out->cols = csr->cols;
    bands.count = blocks_in(csr->rows, bands.rows_each);
    bands.starts = calloc((size_t)bands.count + 1, sizeof *bands.starts);
    bands.keys = calloc((size_t)csr->count + 1, sizeof *bands.keys);

    const spx_status status = bands.starts && bands.keys ? convert(csr, &bands, out) : fail_memory();
    free(bands.starts);
    free(bands.keys);
    return status;
}
