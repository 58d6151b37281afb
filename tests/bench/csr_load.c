/* Host matrices from the generated families and from files. */
#include "client/cli/families.h"
#include "client/io/io.h"
#include "protocol/error.h"
#include "protocol/meta.h"
#include "tests/bench/csr.h"
#include "tests/bench/values.h"

#include <stdlib.h>

static const struct {
    const char *name, *family;
    int64_t size;
} members[] = {
    {"grid5-2048", "grid5", 2048},         {"grid27-128", "grid27", 128}, {"mesh-2m", "mesh", 2000000},
    {"mesh3dof-300k", "mesh3dof", 300000}, {"rmat-20", "rmat", 20},       {"uniform-1m", "uniform", 1000000},
    {"mesh-100k", "mesh", 100000},         {"rmat-15", "rmat", 15},       {"mesh-10k", "mesh", 10000},
};

spx_status csr_from_family(const char *name, struct csr *out)
{
    spx_sparse a;

    for (size_t i = 0; i < SPX_COUNT_OF(members); i++) {
        if (strcmp(members[i].name, name) != 0)
            continue;
        SPX_TRY(spx_family_sparse(members[i].family, members[i].size, 1, &a));
        *out = csr_of(&a);
        return SPX_OK;
    }
    return spx_fail(SPX_ERR_NOT_FOUND, "no generated matrix is named %s", name);
}

/* Positions as row << 32 | column. */
struct keys {
    int64_t count, *keys;
};

static int compare_keys(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

static int64_t index_at(const spx_sparse *a, const void *indices, int64_t at)
{
    return (int64_t)creal(value_at(indices, a->index_dtype, at));
}

static struct keys sorted_keys(const spx_sparse *a)
{
    const int64_t count = a->count + (a->rows == a->cols ? a->rows : 0);
    int64_t *keys = array_create(count, sizeof *keys);

    for (int64_t k = 0; k < a->count; k++)
        keys[k] = index_at(a, a->row_index, k) << 32 | index_at(a, a->col_index, k);
    for (int64_t i = 0; i < count - a->count; i++)
        keys[a->count + i] = i << 32 | i;
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    return (struct keys){count, keys};
}

static int64_t keyed_row(const void *context, int64_t row, int32_t *columns)
{
    const struct keys *all = context;
    int64_t k = 0, length = 0;

    for (int64_t step = INT64_C(1) << 32; step > 0; step /= 2)
        if (k + step <= all->count && all->keys[k + step - 1] >> 32 < row)
            k += step;
    for (; k < all->count && all->keys[k] >> 32 == row; k++) {
        if (k > 0 && all->keys[k] == all->keys[k - 1])
            continue;
        if (columns)
            columns[length] = (int32_t)(all->keys[k] & INT32_MAX);
        length++;
    }
    return length;
}

static spx_status csr_from_data(const char *path, const struct spx_data *data, struct csr *out)
{
    const spx_sparse *a = &data->sparse;

    if (data->kind != SPX_SPARSE || a->format != SPX_COO || a->count == 0)
        return spx_fail(SPX_ERR_FORMAT, "%s holds no entries in coordinate form; convert it to Matrix Market",
                        path);
    for (int64_t k = 0; k < a->count; k++)
        if ((uint64_t)index_at(a, a->row_index, k) >= (uint64_t)a->rows ||
            (uint64_t)index_at(a, a->col_index, k) >= (uint64_t)a->cols)
            return spx_fail(SPX_ERR_INDEX, "%s has an entry outside its shape", path);

    const struct keys keys = sorted_keys(a);

    *out = csr_from_rule(a->rows, a->cols, keyed_row, &keys);
    if (a->rows == a->cols)
        csr_make_dominant(out);
    free(keys.keys);
    return SPX_OK;
}

spx_status csr_from_file(const char *path, struct csr *out)
{
    struct spx_data data = {0};

    SPX_TRY(spx_data_read(path, NULL, &data, NULL));

    const spx_status status = csr_from_data(path, &data, out);

    spx_data_fini(&data);
    return status;
}
