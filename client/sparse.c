/* Sparse matrices to and from ordinary memory. They travel as three dense arrays. */
#include "client/transfer.h"

#include "client/pages.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ARRAYS = 3 };

static spx_status assemble(spx_object **out, const spx_sparse *layout, spx_object *const *arrays,
                           bool is_part, spx_future *done)
{
    struct call call;

    call_init(&call, OP_ASSEMBLE, done);
    call.out[0] = out;
    for (int i = 0; i < ARRAYS; i++)
        call.in[1 + i] = arrays[i];
    call.is_part = is_part;
    call.request.format = layout->format;
    call.request.base = layout->base;
    call.request.meta = meta_sparse(SPX_F64, layout->rows, layout->cols);
    return call_submit(&call);
}

spx_status spx_assemble(spx_object **out, spx_format format, int64_t rows, int64_t cols, int base,
                        spx_object *row_index, spx_object *col_index, spx_object *values, spx_future *done)
{
    const spx_sparse layout = {.format = format, .base = base, .rows = rows, .cols = cols};

    return assemble(out, &layout, (spx_object *[]){row_index, col_index, values}, false, done);
}

static spx_status upload(spx_client *client, spx_object **out, const spx_sparse *host, spx_future *done)
{
    const spx_meta metas[ARRAYS] = {
        meta_vector(host->index_dtype, host->format == SPX_CSR ? host->rows + 1 : host->count),
        meta_vector(host->index_dtype, host->format == SPX_CSC ? host->cols + 1 : host->count),
        meta_vector(host->dtype, host->count)};
    const void *const data[ARRAYS] = {host->row_index, host->col_index, host->values};
    spx_object *arrays[ARRAYS] = {0};
    spx_status status = SPX_OK;

    for (int i = 0; i < ARRAYS && status == SPX_OK; i++)
        status = transfer_up(client, &arrays[i], &metas[i], data[i], i > 0, NULL);
    if (status == SPX_OK)
        status = assemble(out, host, arrays, true, done);
    for (int i = 0; i < ARRAYS; i++)
        spx_object_release(arrays[i]);
    return status;
}

static spx_status check_layout(const spx_sparse *host)
{
    if ((unsigned)host->format > SPX_DIA)
        return spx_fail(SPX_ERR_INVALID, "format %d is unknown", host->format);
    if (!dtype_is_index(host->index_dtype))
        return spx_fail(SPX_ERR_TYPE, "index_dtype must be SPX_I32 or SPX_I64, not %s",
                        spx_dtype_name(host->index_dtype));
    if (host->base != 0 && host->base != 1)
        return spx_fail(SPX_ERR_INVALID, "base must be 0 or 1, not %d", host->base);
    if ((host->format == SPX_BSR || host->format == SPX_BLOCKED_ELL) &&
        (host->block_rows < 1 || host->block_cols < 1 || host->block_rows > SPX_MAX_DIMENSION ||
         host->block_cols > SPX_MAX_DIMENSION))
        return spx_fail(SPX_ERR_SHAPE, "a block cannot be %" PRId64 " x %" PRId64, host->block_rows,
                        host->block_cols);
    return SPX_OK;
}

spx_status spx_sparse_upload(spx_client *client, spx_object **out, const spx_sparse *host, spx_future *done)
{
    spx_sparse coo = {0};

    if (!client || !out || !host)
        return fail_null(!client ? "client" : !out ? "out" : "host");

    const spx_meta meta = meta_sparse(host->dtype, host->rows, host->cols),
                   values = meta_vector(host->dtype, host->count);
    SPX_TRY(check_layout(host));
    SPX_TRY(meta_check(&meta));
    SPX_TRY(meta_check(&values));
    if (host->format <= SPX_COO)
        return upload(client, out, host, done);

    spx_status status = blocks_to_coo(host, &coo);
    if (status == SPX_OK)
        status = upload(client, out, &coo, done);
    spx_sparse_fini(&coo);
    return status;
}

static spx_status submit_values(spx_object **out, spx_object *a, spx_format format, bool is_part,
                                spx_future *done)
{
    struct call call;

    call_init(&call, OP_VALUES, done);
    SPX_TRY(spx_object_nnz(a, &call.request.count));
    call.out[0] = out;
    call.in[1] = a;
    call.is_part = is_part;
    call.request.format = format;
    return call_submit(&call);
}

spx_status spx_values(spx_object **out, spx_object *a, spx_format format, spx_future *done)
{
    return submit_values(out, a, format, false, done);
}

static spx_status submit_indices(spx_object **arrays, spx_object *a, const spx_sparse *host)
{
    struct call call;

    call_init(&call, OP_INDICES, NULL);
    call.out[0] = &arrays[0];
    call.out[1] = &arrays[1];
    call.in[2] = a;
    call.is_part = true;
    call.request.format = host->format;
    call.request.meta.dtype = host->index_dtype;
    call.request.base = host->base;
    call.request.count = host->count;
    return call_submit(&call);
}

/* Leaves what it has allocated in `host`, even on failure. */
static spx_status download(spx_object *a, spx_sparse *host)
{
    void **const data[ARRAYS] = {&host->row_index, &host->col_index, &host->values};
    spx_object *arrays[ARRAYS] = {0};
    struct host_array wanted[ARRAYS];

    SPX_TRY(spx_object_nnz(a, &host->count));
    host->dtype = a->meta.dtype;
    host->rows = meta_rows(&a->meta);
    host->cols = meta_cols(&a->meta);

    spx_status status = submit_indices(arrays, a, host);
    if (status == SPX_OK)
        status = submit_values(&arrays[2], a, host->format, true, NULL);
    for (int i = 0; i < ARRAYS && status == SPX_OK; i++) {
        const size_t size = meta_bytes(&arrays[i]->meta);

        status = (*data[i] = with_huge_pages(malloc(size + 1))) ? SPX_OK : fail_memory();
        wanted[i] = (struct host_array){arrays[i], *data[i], size};
    }
    if (status == SPX_OK)
        status = transfer_down(wanted, ARRAYS);
    for (int i = 0; i < ARRAYS; i++)
        spx_object_release(arrays[i]);
    return status;
}

spx_status spx_sparse_download(spx_object *a, spx_sparse *host)
{
    if (!a || !host)
        return fail_null(a ? "host" : "a");
    SPX_TRY(check_layout(host));

    spx_sparse result = *host, csr = {.format = SPX_CSR, .index_dtype = SPX_I64};
    result.row_index = result.col_index = result.values = NULL;

    spx_status status = download(a, host->format <= SPX_COO ? &result : &csr);
    if (status == SPX_OK && host->format > SPX_COO)
        status = blocks_from_csr(&csr, &result);
    spx_sparse_fini(&csr);
    if (status == SPX_OK)
        *host = result;
    else
        spx_sparse_fini(&result);
    return status;
}

void spx_sparse_fini(spx_sparse *host)
{
    if (!host)
        return;
    free(host->row_index);
    free(host->col_index);
    free(host->values);
    host->row_index = host->col_index = host->values = NULL;
}
