/* Builds cuSPARSE's Sliced-ELL layout on the host: slices of 32 rows, column by column, padded with -1. */
#include "tests/bench/peer/run.h"

#include <stdlib.h>

enum { SLICE_ROWS = 32, MAX_GROWTH = 3 };

/* Gives the padded number of entries. */
static int64_t place_slices(const struct csr *a, int64_t slices, int32_t *starts)
{
    int64_t padded = 0;

    starts[0] = 0;
    for (int64_t slice = 0; slice < slices; slice++) {
        int64_t longest = 0;

        for (int64_t i = slice * SLICE_ROWS; i < SPX_MIN_OF((slice + 1) * SLICE_ROWS, a->rows); i++)
            longest = SPX_MAX_OF(longest, a->offsets[i + 1] - a->offsets[i]);
        padded += longest * SLICE_ROWS;
        starts[slice + 1] = (int32_t)padded;
    }
    return padded;
}

static void fill_slice(const struct csr *a, int64_t slice, const int32_t *starts, int32_t *columns,
                       char *values)
{
    const size_t size = spx_dtype_size(a->dtype), length = (size_t)(starts[slice + 1] - starts[slice]);

    memset(columns + starts[slice], 0xff, length * sizeof *columns);
    memset(values + starts[slice] * size, 0, length * size);
    for (int64_t i = slice * SLICE_ROWS; i < SPX_MIN_OF((slice + 1) * SLICE_ROWS, a->rows); i++) {
        int64_t at = starts[slice] + i % SLICE_ROWS;

        for (int64_t k = a->offsets[i]; k < a->offsets[i + 1]; k++, at += SLICE_ROWS) {
            columns[at] = a->columns[k];
            memcpy(values + at * size, (const char *)a->values + k * size, size);
        }
    }
}

/* Pinned and kept, since fresh pageable memory would take longer than all the timings. */
static spx_status stage(size_t bytes, char **out)
{
    static void *staging;
    static size_t staging_bytes;

    if (!staging || bytes > staging_bytes) {
        cudaFreeHost(staging);
        staging = NULL;
        staging_bytes = 0;
        CUDA_TRY(cudaMallocHost(&staging, bytes + bytes / 2));
        staging_bytes = bytes + bytes / 2;
    }
    *out = staging;
    return SPX_OK;
}

static spx_status upload_slices(struct run *run, int64_t slices, const int32_t *starts, int64_t padded)
{
    const struct csr *a = &run->trial->a->host;
    const size_t column_bytes = (size_t)padded * sizeof(int32_t);
    void *offsets, *columns, *values;
    char *host;

    if (padded > SPX_MIN_OF(MAX_GROWTH * a->nnz, INT32_MAX))
        return spx_fail(SPX_ERR_UNSUPPORTED, "would be %.0f times the matrix",
                        (double)padded / (double)a->nnz);
    SPX_TRY(stage(column_bytes + run_bytes(run, padded), &host));
#pragma omp parallel for schedule(dynamic, 64) if (a->nnz > RANDOM_PERIOD)
    for (int64_t slice = 0; slice < slices; slice++)
        fill_slice(a, slice, starts, (int32_t *)host, host + column_bytes);
    SPX_TRY(arena_upload(&run->lasting, starts, (size_t)(slices + 1) * sizeof *starts, &offsets));
    SPX_TRY(arena_upload(&run->lasting, host, column_bytes, &columns));
    SPX_TRY(arena_upload(&run->lasting, host + column_bytes, run_bytes(run, padded), &values));
    cusparseDestroySpMat(run->sparse[0]);
    run->sparse[0] = NULL;
    CUSPARSE_TRY(cusparseCreateSlicedEll(&run->sparse[0], a->rows, a->cols, a->nnz, padded, SLICE_ROWS,
                                         offsets, columns, values, INDEX_32, INDEX_32, BASE_ZERO, run->type));
    return SPX_OK;
}

spx_status run_slice(struct run *run)
{
    const struct csr *a = &run->trial->a->host;
    const int64_t slices = (a->rows + SLICE_ROWS - 1) / SLICE_ROWS;
    int32_t *starts = array_create(slices + 1, sizeof *starts);
    const spx_status status = upload_slices(run, slices, starts, place_slices(a, slices, starts));

    free(starts);
    return status;
}
