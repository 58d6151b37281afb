/* cuSPARSE's addition and conversions. Results whose size depends on the data are allocated in every call. */
#include "tests/bench/peer/run.h"

#include <stdlib.h>

/* In f32 or f64. */
#define GEAM(suffix, last)                                                                                   \
    (run->type == CUDA_R_32F ? cusparseScsrgeam2##suffix(GEAM_ARGUMENTS, last)                               \
                             : cusparseDcsrgeam2##suffix(GEAM_ARGUMENTS, last))
#define GEAM_ARGUMENTS                                                                                       \
    peer_handle, (int)a->rows, (int)a->cols, run->one, run->general, (int)a->nnz, a->values, a->offsets,     \
        a->columns, run->trial->spec->peer == PEER_SUB ? run->minus_one : run->one, run->general,            \
        (int)b->nnz, b->values, b->offsets, b->columns, run->general, c->values, c->offsets, c->columns

#define TRANSPOSE_ARGUMENTS                                                                                  \
    peer_handle, (int)a->rows, (int)a->cols, (int)a->nnz, a->values, a->offsets, a->columns,                 \
        run->dense_result, run->spare[0], run->spare[1], run->type, CUSPARSE_ACTION_NUMERIC, BASE_ZERO,      \
        CUSPARSE_CSR2CSC_ALG1

enum { SORTED_ROWS, ORDER, IDENTITY }; /* assembly's spare arrays */

static spx_status add_prepare(struct run *run)
{
    const struct csr *a = &run->in[0], *b = &run->in[1];
    struct csr *c = &run->result;
    size_t bytes;

    CUSPARSE_TRY(cusparseCreateMatDescr(&run->general));
    SPX_TRY(run_start_sparse(run, &run->lasting, a->rows, a->cols, c));
    CUSPARSE_TRY(GEAM(_bufferSizeExt, &bytes));
    return arena_allocate(&run->lasting, bytes, &run->buffer);
}

static spx_status add_submit(struct run *run)
{
    const struct csr *a = &run->in[0], *b = &run->in[1];
    struct csr *c = &run->result;
    int nnz;

    arena_fini(&run->passing);
    CUSPARSE_TRY(cusparseXcsrgeam2Nnz(peer_handle, (int)a->rows, (int)a->cols, run->general, (int)a->nnz,
                                      a->offsets, a->columns, run->general, (int)b->nnz, b->offsets,
                                      b->columns, run->general, c->offsets, &nnz, run->buffer));
    SPX_TRY(run_allocate_entries(run, &run->passing, nnz, c));
    CUSPARSE_TRY(GEAM(, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_add_method = {add_prepare, add_submit, {"csrgeam2"}};

static spx_status transpose_prepare(struct run *run)
{
    const struct csr *a = &run->in[0];
    size_t bytes;

    SPX_TRY(run_allocate_dense_result(run, a->nnz));
    SPX_TRY(arena_allocate(&run->lasting, (size_t)(a->cols + 1) * sizeof(int32_t), &run->spare[0]));
    SPX_TRY(arena_allocate(&run->lasting, (size_t)a->nnz * sizeof(int32_t), &run->spare[1]));
    CUSPARSE_TRY(cusparseCsr2cscEx2_bufferSize(TRANSPOSE_ARGUMENTS, &bytes));
    return arena_allocate(&run->lasting, bytes, &run->buffer);
}

static spx_status transpose_submit(struct run *run)
{
    const struct csr *a = &run->in[0];

    CUSPARSE_TRY(cusparseCsr2cscEx2(TRANSPOSE_ARGUMENTS, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_transpose_method = {transpose_prepare, transpose_submit, {"csr2csc"}};

static spx_status upload_identity(struct run *run, int64_t count, void **out)
{
    int32_t *identity = array_create(count, sizeof *identity);

    for (int32_t k = 0; k < count; k++)
        identity[k] = k;

    const spx_status status = arena_upload(&run->lasting, identity, (size_t)count * sizeof *identity, out);

    free(identity);
    return status;
}

static spx_status assemble_prepare(struct run *run)
{
    const struct csr *a = &run->trial->a->host;
    size_t bytes;

    SPX_TRY(run_start_sparse(run, &run->lasting, a->rows, a->cols, &run->result));
    SPX_TRY(run_allocate_entries(run, &run->lasting, a->nnz, &run->result));
    SPX_TRY(device_poison(run->result.values, run_bytes(run, a->nnz)));
    SPX_TRY(arena_allocate(&run->lasting, (size_t)a->nnz * sizeof(int32_t), &run->spare[SORTED_ROWS]));
    SPX_TRY(arena_allocate(&run->lasting, (size_t)a->nnz * sizeof(int32_t), &run->spare[ORDER]));
    SPX_TRY(upload_identity(run, a->nnz, &run->spare[IDENTITY]));
    CUSPARSE_TRY(cusparseCreateDnVec(&run->vectors[0], a->nnz, run->dense[2], run->type));
    CUSPARSE_TRY(cusparseCreateSpVec(&run->picks, a->nnz, a->nnz, run->spare[ORDER], run->result.values,
                                     INDEX_32, BASE_ZERO, run->type));
    CUSPARSE_TRY(cusparseXcoosort_bufferSizeExt(peer_handle, (int)a->rows, (int)a->cols, (int)a->nnz,
                                                run->dense[0], run->dense[1], &bytes));
    return arena_allocate(&run->lasting, bytes, &run->buffer);
}

/* The sort works in place, so it gets copies. Unlike spx, it neither checks indices nor sums duplicates. */
static spx_status assemble_submit(struct run *run)
{
    const struct csr *a = &run->result;
    const size_t index_bytes = (size_t)a->nnz * sizeof(int32_t);

    SPX_TRY(device_copy(run->spare[SORTED_ROWS], run->dense[0], index_bytes));
    SPX_TRY(device_copy(a->columns, run->dense[1], index_bytes));
    SPX_TRY(device_copy(run->spare[ORDER], run->spare[IDENTITY], index_bytes));
    CUSPARSE_TRY(cusparseXcoosortByRow(peer_handle, (int)a->rows, (int)a->cols, (int)a->nnz,
                                       run->spare[SORTED_ROWS], a->columns, run->spare[ORDER], run->buffer));
    CUSPARSE_TRY(cusparseGather(peer_handle, run->vectors[0], run->picks));
    CUSPARSE_TRY(cusparseXcoo2csr(peer_handle, run->spare[SORTED_ROWS], (int)a->nnz, (int)a->rows, a->offsets,
                                  BASE_ZERO));
    return SPX_OK;
}

const struct peer_method peer_assemble_method = {assemble_prepare, assemble_submit, {"coosort"}};

static spx_status to_dense_prepare(struct run *run)
{
    const struct csr *a = &run->in[0];
    size_t bytes;

    SPX_TRY(run_allocate_dense_result(run, a->rows * a->cols));
    CUSPARSE_TRY(cusparseCreateDnMat(&run->matrices[0], a->rows, a->cols, a->cols, run->dense_result,
                                     run->type, CUSPARSE_ORDER_ROW));
    CUSPARSE_TRY(cusparseSparseToDense_bufferSize(peer_handle, run->sparse[0], run->matrices[0],
                                                  CUSPARSE_SPARSETODENSE_ALG_DEFAULT, &bytes));
    return arena_allocate(&run->lasting, bytes, &run->buffer);
}

static spx_status to_dense_submit(struct run *run)
{
    CUSPARSE_TRY(cusparseSparseToDense(peer_handle, run->sparse[0], run->matrices[0],
                                       CUSPARSE_SPARSETODENSE_ALG_DEFAULT, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_to_dense_method = {to_dense_prepare, to_dense_submit, {"default"}};

static spx_status to_sparse_prepare(struct run *run)
{
    size_t bytes;

    SPX_TRY(to_dense_prepare(run));
    SPX_TRY(to_dense_submit(run));
    run->dense_result = NULL;
    SPX_TRY(run_start_sparse(run, &run->lasting, run->in[0].rows, run->in[0].cols, &run->result));
    SPX_TRY(run_describe(run, &run->result, &run->sparse[1]));
    CUSPARSE_TRY(cusparseDenseToSparse_bufferSize(peer_handle, run->matrices[0], run->sparse[1],
                                                  CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, &bytes));
    return arena_allocate(&run->lasting, bytes, &run->buffer);
}

static spx_status to_sparse_submit(struct run *run)
{
    arena_fini(&run->passing);
    run->result =
        (struct csr){run->result.rows, run->result.cols, 0, run->result.offsets, .dtype = run->result.dtype};
    SPX_TRY(run_describe(run, &run->result, &run->sparse[1]));
    CUSPARSE_TRY(cusparseDenseToSparse_analysis(peer_handle, run->matrices[0], run->sparse[1],
                                                CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, run->buffer));
    SPX_TRY(run_attach_entries(run, &run->passing, run->sparse[1], &run->result));
    CUSPARSE_TRY(cusparseDenseToSparse_convert(peer_handle, run->matrices[0], run->sparse[1],
                                               CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_to_sparse_method = {to_sparse_prepare, to_sparse_submit, {"default"}};
