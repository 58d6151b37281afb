/* The .npy container: a magic word, a header that is a Python dictionary, and the items. */
#include "client/io/npy.h"

#include "client/io/number.h"
#include "client/io/real.h"
#include "client/pages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAGIC_BYTES 6
#define MAX_HEADER_BYTES 10000 /* NumPy's own limit */
#define MAX_ITEM_BYTES 256
#define FIRST_READ_BYTES (1 << 20)
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')
#define SWAPPED_ORDER (NATIVE_ORDER == '<' ? '>' : '<')

static spx_status read_header_part(struct source *source, void *buffer, size_t bytes)
{
    size_t got = 0;

    SPX_TRY(source_read(source, buffer, bytes, &got));
    return got == bytes ? SPX_OK : spx_fail(SPX_ERR_FORMAT, "the file ends within the .npy header");
}

static spx_status read_header(struct source *source, char header[MAX_HEADER_BYTES + 1])
{
    uint8_t start[MAGIC_BYTES + 2], length[4] = {0};

    SPX_TRY(read_header_part(source, start, sizeof start));
    const int version = start[MAGIC_BYTES];

    if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0 || version < 1 || version > 3)
        return spx_fail(SPX_ERR_FORMAT, "this is not .npy of version 1, 2 or 3");
    SPX_TRY(read_header_part(source, length, version == 1 ? 2 : 4));
    const size_t bytes =
        length[0] | (size_t)length[1] << 8 | (size_t)length[2] << 16 | (size_t)length[3] << 24;

    if (bytes > MAX_HEADER_BYTES)
        return spx_fail(SPX_ERR_LIMIT, "the .npy header has %zu bytes; the limit is %d", bytes,
                        MAX_HEADER_BYTES);
    header[bytes] = '\0';
    return read_header_part(source, header, bytes);
}

/* What follows "'key':", or "" if the key is absent. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);

    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static spx_status parse_type(const char *descr, struct npy_array *array, bool *swapped)
{
    const struct span shown = {descr, descr + strcspn(descr, "'\"")};
    const char *kind = descr + (*descr && strchr("<>|=", *descr));
    const long size = *kind && strchr("biufcSUV", *kind) ? strtol(kind + 1, NULL, 10) : 0;

    if (*descr == '[' || *kind == 'O')
        return spx_fail(SPX_ERR_FORMAT,
                        "the array holds records or Python objects; save an array of numbers, "
                        "or a sparse matrix with scipy.sparse.save_npz");
    if (size < 1 || size > MAX_ITEM_BYTES)
        return spx_fail(SPX_ERR_FORMAT, "NumPy's type '%.*s' is not a number", SPAN_SHOWN(shown));
    array->kind = *kind;
    array->item_bytes = (size_t)size * (*kind == 'U' ? sizeof(uint32_t) : 1);
    *swapped = *descr == SWAPPED_ORDER;
    return SPX_OK;
}

static spx_status parse_shape(const char *tuple, struct npy_array *array)
{
    spx_meta meta = meta_scalar(SPX_F64);

    if (*tuple != '(' || !strchr(tuple, ')'))
        return spx_fail(SPX_ERR_FORMAT, "the .npy header has no shape");
    for (struct span rest = {tuple + 1, strchr(tuple, ')')}; span_length(span_trim(rest)) > 0; meta.ndim++) {
        struct span word = span_take(&rest, ',');

        if (meta.ndim == SPX_MAX_NDIM)
            return spx_fail(SPX_ERR_LIMIT, "the array has more than %d dimensions", SPX_MAX_NDIM);
        span_drop_suffix(&word, "L"); /* Python 2 */
        if (number_parse_whole(word, &meta.shape[meta.ndim]) != SPX_OK)
            return spx_fail(SPX_ERR_FORMAT, "the shape in the .npy header: %s", spx_error_message());
    }
    SPX_TRY(meta_check(&meta));
    array->ndim = meta.ndim;
    memcpy(array->shape, meta.shape, sizeof array->shape);
    array->count = meta_elements(&meta);
    return SPX_OK;
}

/* The memory grows with the bytes that arrive, whatever the header claims. One byte more finds the end. */
static spx_status read_items(struct source *source, struct npy_array *array)
{
    const size_t bytes = (size_t)array->count * array->item_bytes;
    size_t done = 0, capacity = 0;

    while (done == capacity && done <= bytes) {
        size_t got = 0;

        capacity = SPX_MIN_OF(bytes + 1, SPX_MAX_OF(2 * capacity, FIRST_READ_BYTES));
        char *grown = with_huge_pages(realloc(array->data, capacity));

        if (!grown)
            return spx_fail(SPX_ERR_NO_MEMORY, "no memory for an array of %zu bytes", bytes);
        array->data = grown;
        SPX_TRY(source_read(source, grown + done, capacity - done, &got));
        done += got;
    }
    if (done < bytes)
        return spx_fail(SPX_ERR_FORMAT, "the array is truncated: it has %zu of %zu bytes", done, bytes);
    return done == bytes ? SPX_OK
                         : spx_fail(SPX_ERR_FORMAT, "more data follows the array's %zu bytes", bytes);
}

static void swap_bytes(const struct npy_array *array)
{
    const size_t unit = array->kind == 'c'   ? array->item_bytes / 2
                        : array->kind == 'U' ? sizeof(uint32_t)
                                             : array->item_bytes;
    char *bytes = array->data;

    for (size_t at = 0; unit > 1 && at + unit <= (size_t)array->count * array->item_bytes; at += unit)
        for (size_t low = at, high = at + unit - 1; low < high; low++, high--) {
            const char kept = bytes[low];

            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
}

spx_status npy_load(struct source *source, struct npy_array *array)
{
    char header[MAX_HEADER_BYTES + 1];
    bool swapped = false;

    SPX_TRY(read_header(source, header));
    SPX_TRY(parse_type(value_of(header, "descr"), array, &swapped));
    SPX_TRY(parse_shape(value_of(header, "shape"), array));
    const char *order = value_of(header, "fortran_order");

    array->fortran = strncmp(order, "True", strlen("True")) == 0;
    if (!array->fortran && strncmp(order, "False", strlen("False")) != 0)
        return spx_fail(SPX_ERR_FORMAT, "the .npy header has no fortran_order");
    SPX_TRY(read_items(source, array));
    if (swapped)
        swap_bytes(array);
    return SPX_OK;
}

spx_status npy_read(struct source *source, struct reading *reading)
{
    struct npy_array array = {0};
    spx_status status = npy_load(source, &array);

    reading->info = (struct spx_file_info){.format = "npy", .symmetry = "general"};
    if (status == SPX_OK)
        status = npy_to_dense(&array, reading);
    free(array.data);
    return status;
}

spx_status npy_save(struct sink *sink, const char *name, const struct npy_array *array)
{
    enum { PREFIX_BYTES = MAGIC_BYTES + 4, HEADER_BYTES = 128 }; /* a multiple of 64 that fits any shape */
    const size_t bytes = (size_t)array->count * array->item_bytes;
    char header[HEADER_BYTES] = NPY_MAGIC "\1", *at = header + PREFIX_BYTES;

    header[MAGIC_BYTES + 2] = HEADER_BYTES - PREFIX_BYTES;
    at += sprintf(at, "{'descr': '%c%c%zu', 'fortran_order': %s, 'shape': (", NATIVE_ORDER, array->kind,
                  array->item_bytes, array->fortran ? "True" : "False");
    for (int d = 0; d < array->ndim; d++)
        at += sprintf(at, "%" PRId64 ",", array->shape[d]);
    at += sprintf(at, ")}");
    memset(at, ' ', (size_t)(header + HEADER_BYTES - at));
    header[HEADER_BYTES - 1] = '\n';
    if (name)
        SPX_TRY(sink_add_member(sink, name, sizeof header + bytes));
    SPX_TRY(sink_write(sink, header, sizeof header));
    return sink_write(sink, array->data, bytes);
}

spx_status npy_write(struct sink *sink, const spx_dense *dense)
{
    return npy_save_dense(sink, NULL, dense);
}
