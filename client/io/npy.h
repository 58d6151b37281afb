/* NumPy's .npy arrays, alone or as members of an .npz archive. */
#pragma once

#include "client/io/formats.h"

#define NPY_MAGIC "\x93NUMPY"

struct npy_array {
    char kind; /* NumPy's letter: b, i, u, f, c, S, U or V */
    size_t item_bytes;
    bool fortran;
    int ndim;
    int64_t shape[SPX_MAX_NDIM], count;
    void *data; /* in this machine's byte order; NULL until loaded */
};

/* Loads the source's current member. The caller frees `array->data`, even after a failure. */
spx_status npy_load(struct source *source, struct npy_array *array);

/* Writes a file, or the member `name` of a zip archive. */
spx_status npy_save(struct sink *sink, const char *name, const struct npy_array *array);

/* Describes values that stay the caller's. NumPy has no bf16: see npy_save_values. */
struct npy_array npy_view(spx_dtype dtype, void *data, int ndim, const int64_t *shape);

/* npy_save for `view`, whose values are of `dtype` and are stored as `stored`: the same, or f32 for a 16-bit
 * type. */
spx_status npy_save_values(struct sink *sink, const char *name, struct npy_array view, spx_dtype dtype,
                           spx_dtype stored);
spx_status npy_save_dense(struct sink *sink, const char *name, const spx_dense *dense);

/* These convert an array in place. Indices become i64, unless they are of `dtype` already. */
spx_status npy_to_c_order(struct npy_array *array);
spx_status npy_to_indices(struct npy_array *array, spx_dtype dtype);
spx_status npy_to_values(struct npy_array *array, struct reading *reading, spx_dtype *dtype);

/* Moves an array into `reading`. */
spx_status npy_to_dense(struct npy_array *array, struct reading *reading);
