/* Between NumPy's types and orders and ours. */
#include "client/io/npy.h"
#include "client/io/real.h"
#include "client/pages.h"

#include <inttypes.h>
#include <stdlib.h>

static const char kinds[SPX_DTYPES] = {[SPX_F32] = 'f', [SPX_F64] = 'f',  [SPX_C64] = 'c', [SPX_C128] = 'c',
                                       [SPX_F16] = 'f', [SPX_BF16] = 'V', [SPX_I32] = 'i', [SPX_I64] = 'i'};

static bool has_dtype(const struct npy_array *array, spx_dtype dtype)
{
    return array->kind == kinds[dtype] && array->item_bytes == spx_dtype_size(dtype);
}

static bool holds_integers(const struct npy_array *array)
{
    const size_t bytes = array->item_bytes;

    return strchr("biu", array->kind) && (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8);
}

static spx_status allocate(int64_t count, size_t item_bytes, void **data)
{
    *data = with_huge_pages(calloc((size_t)count + 1, item_bytes));
    return *data ? SPX_OK : spx_fail(SPX_ERR_NO_MEMORY, "no memory for %" PRId64 " values", count);
}

static void replace_data(struct npy_array *array, void *data, spx_dtype dtype)
{
    free(array->data);
    array->data = data;
    array->kind = kinds[dtype];
    array->item_bytes = spx_dtype_size(dtype);
}

/* An integer of any width and signedness. */
struct integer {
    uint64_t magnitude;
    bool negative;
};

static struct integer integer_at(const struct npy_array *array, int64_t i)
{
    const size_t bytes = array->item_bytes;
    const uint64_t bits = bytes == 1   ? ((const uint8_t *)array->data)[i]
                          : bytes == 2 ? ((const uint16_t *)array->data)[i]
                          : bytes == 4 ? ((const uint32_t *)array->data)[i]
                                       : ((const uint64_t *)array->data)[i];
    const uint64_t sign = UINT64_C(1) << (8 * bytes - 1);

    if (array->kind == 'i' && bits & sign)
        return (struct integer){2 * sign - bits, true};
    return (struct integer){array->kind == 'b' ? bits != 0 : bits, false};
}

/* The bits past f64's 53 are folded into the last one kept, so that rounding to a narrower type is still
 * right. */
static double integer_to_real(struct integer value, spx_dtype real, bool *exact)
{
    const int extra_bits = value.magnitude >> 53 ? 11 - __builtin_clzll(value.magnitude) : 0;
    const uint64_t last = UINT64_C(1) << extra_bits, lost = value.magnitude & (last - 1);
    const uint64_t magnitude = lost && real != SPX_F64 ? (value.magnitude - lost) | last : value.magnitude;

    *exact = lost == 0;
    return value.negative ? -(double)magnitude : (double)magnitude;
}

/* `from` is the type of an array that does not hold integers. */
static spx_status convert_values(const struct npy_array *array, spx_dtype from, spx_dtype to, bool named,
                                 void *out)
{
    const spx_dtype real = dtype_real(to);
    const bool integers = holds_integers(array);
    const int64_t step = reals_in(to) / reals_in(from);

    for (int64_t i = 0; i < array->count * reals_in(from); i++) {
        bool exact = true;
        const double value = integers ? integer_to_real(integer_at(array, i), real, &exact)
                                      : real_load(dtype_real(from), array->data, i);

        real_store(real, out, i * step, value);
        if (!exact && !named)
            return spx_fail(SPX_ERR_FORMAT,
                            "element %" PRId64 ": f64 cannot hold the integer %s%" PRIu64
                            " exactly; name a type to round it",
                            i, value < 0 ? "-" : "", integer_at(array, i).magnitude);
        if (isfinite(value) && isinf(real_load(real, out, i * step)))
            return spx_fail(SPX_ERR_FORMAT, "element %" PRId64 ": %g is too large for %s", i / reals_in(from),
                            value, spx_dtype_name(real));
    }
    return SPX_OK;
}

/* NumPy saves bf16 as two bytes of no type, which could be anything. */
static spx_status find_own_dtype(const struct npy_array *array, const struct spx_read_options *options,
                                 spx_dtype *dtype)
{
    if (has_dtype(array, SPX_BF16) && !(options->has_dtype && options->dtype == SPX_BF16))
        return spx_fail(SPX_ERR_TYPE,
                        "the array's items are two bytes of no type; if they are bf16, name that type");
    for (int candidate = 0; candidate < SPX_VALUE_DTYPES; candidate++) {
        *dtype = (spx_dtype)candidate;
        if (has_dtype(array, *dtype))
            return SPX_OK;
    }
    *dtype = SPX_F64;
    if (!holds_integers(array))
        return spx_fail(SPX_ERR_TYPE, "NumPy's type '%c%zu' is not supported; save float64 or complex128",
                        array->kind, array->item_bytes);
    return SPX_OK;
}

spx_status npy_to_values(struct npy_array *array, struct reading *reading, spx_dtype *dtype)
{
    const struct spx_read_options *options = &reading->options;
    spx_dtype own = SPX_F64;
    void *converted = NULL;

    SPX_TRY(find_own_dtype(array, options, &own));
    *dtype = options->has_dtype ? options->dtype : own;
    SPX_TRY(check_imaginary_kept(dtype_is_complex(own), *dtype));
    reading->info.field = array->kind == 'b'      ? "boolean"
                          : holds_integers(array) ? "integer"
                          : dtype_is_complex(own) ? "complex"
                                                  : "real";
    if (has_dtype(array, *dtype))
        return SPX_OK;
    SPX_TRY(allocate(array->count, spx_dtype_size(*dtype), &converted));
    const spx_status status = convert_values(array, own, *dtype, options->has_dtype, converted);

    replace_data(array, converted, *dtype);
    return status;
}

/* An index too large for i64 saturates, and so stays out of range. */
spx_status npy_to_indices(struct npy_array *array, spx_dtype dtype)
{
    void *wide = NULL;

    if (has_dtype(array, dtype))
        return SPX_OK;
    if (!holds_integers(array))
        return spx_fail(SPX_ERR_FORMAT, "integers are needed, not NumPy's type '%c%zu'", array->kind,
                        array->item_bytes);
    SPX_TRY(allocate(array->count, sizeof(int64_t), &wide));
    for (int64_t i = 0; i < array->count; i++) {
        const struct integer value = integer_at(array, i);

        ((int64_t *)wide)[i] = (int64_t)SPX_MIN_OF(value.magnitude, INT64_MAX) * (value.negative ? -1 : 1);
    }
    replace_data(array, wide, SPX_I64);
    return SPX_OK;
}

/* Copies items into C order from an array whose three indices move by `steps` items. */
static spx_status gather_c_order(const struct npy_array *array, const int64_t shape[3],
                                 const int64_t steps[3], void **ordered)
{
    const size_t bytes = array->item_bytes;

    SPX_TRY(allocate(array->count, bytes, ordered));
    for (int64_t at = 0; at < array->count; at++) {
        const int64_t i = at / shape[2] / shape[1], j = at / shape[2] % shape[1], k = at % shape[2];

        memcpy((char *)*ordered + (size_t)at * bytes,
               (const char *)array->data + (size_t)(i * steps[0] + j * steps[1] + k * steps[2]) * bytes,
               bytes);
    }
    return SPX_OK;
}

spx_status npy_to_c_order(struct npy_array *array)
{
    const int64_t shape[3] = {array->shape[0], array->shape[1], array->ndim > 2 ? array->shape[2] : 1};
    void *ordered = NULL;

    if (!array->fortran || array->ndim < 2)
        return SPX_OK;
    SPX_TRY(gather_c_order(array, shape, (int64_t[]){1, shape[0], shape[0] * shape[1]}, &ordered));
    free(array->data);
    array->data = ordered;
    array->fortran = false;
    return SPX_OK;
}

/* Fortran order interleaves the matrices of a batch, which ours never does. */
spx_status npy_to_dense(struct npy_array *array, struct reading *reading)
{
    spx_dense dense = {.ndim = array->ndim};

    SPX_TRY(npy_to_values(array, reading, &dense.dtype));
    if (array->ndim > 2)
        SPX_TRY(npy_to_c_order(array));
    dense.order = array->fortran && array->ndim == 2 ? SPX_COL_MAJOR : SPX_ROW_MAJOR;
    memcpy(dense.shape, array->shape, sizeof dense.shape);
    dense.data = array->data;
    array->data = NULL;
    reading->data = (struct spx_data){.kind = SPX_DENSE, .dense = dense};
    reading->info.layout = "array";
    return SPX_OK;
}

struct npy_array npy_view(spx_dtype dtype, void *data, int ndim, const int64_t *shape)
{
    struct npy_array view = {kinds[dtype], spx_dtype_size(dtype), .ndim = ndim, .count = 1, .data = data};

    for (int d = 0; d < ndim; d++) {
        view.shape[d] = shape[d];
        view.count *= shape[d];
    }
    return view;
}

spx_status npy_save_values(struct sink *sink, const char *name, struct npy_array view, spx_dtype dtype,
                           spx_dtype stored)
{
    struct npy_array wide = npy_view(stored, NULL, view.ndim, view.shape);

    if (stored == dtype)
        return npy_save(sink, name, &view);
    wide.fortran = view.fortran;
    SPX_TRY(allocate(wide.count, wide.item_bytes, &wide.data));
    for (int64_t i = 0; i < view.count; i++)
        real_store(stored, wide.data, i, real_load(dtype, view.data, i));
    const spx_status status = npy_save(sink, name, &wide);

    free(wide.data);
    return status;
}

spx_status npy_save_dense(struct sink *sink, const char *name, const spx_dense *dense)
{
    const int64_t *shape = dense->shape;
    struct npy_array view = npy_view(dense->dtype, dense->data, dense->ndim, shape);
    void *ordered = NULL;

    view.fortran = dense->order == SPX_COL_MAJOR && dense->ndim == 2;
    if (dense->order == SPX_COL_MAJOR && dense->ndim == 3) {
        SPX_TRY(gather_c_order(&view, shape, (int64_t[]){shape[1] * shape[2], 1, shape[1]}, &ordered));
        view.data = ordered;
    }
    const spx_status status =
        npy_save_values(sink, name, view, dense->dtype, dense->dtype == SPX_BF16 ? SPX_F32 : dense->dtype);

    free(ordered);
    return status;
}
