/* cuSPARSE's SpMV, SpMM and SDDMM, preprocessed. */
#include "tests/bench/peer/run.h"

static const cusparseSpMVAlg_t spmv_algorithms[] = {[SPMV_ALG1] = CUSPARSE_SPMV_CSR_ALG1,
                                                    [SPMV_ALG2] = CUSPARSE_SPMV_CSR_ALG2,
                                                    [SPMV_SLICED_ELL] = CUSPARSE_SPMV_SELL_ALG1};
static const cusparseSpMMAlg_t spmm_algorithms[] = {CUSPARSE_SPMM_CSR_ALG3, CUSPARSE_SPMM_CSR_ALG2,
                                                    CUSPARSE_SPMM_CSR_ALG1};

/* Each op's sizing, preprocessing and product take the same arguments but for the last. */
#define SPMV_ARGUMENTS                                                                                       \
    peer_handle, PLAIN, run->one, run->sparse[0], run->vectors[0], run->zero, run->vectors[1],               \
        run->compute_type, spmv_algorithms[run->algorithm]
#define SPMM_ARGUMENTS                                                                                       \
    peer_handle, PLAIN, PLAIN, run->one, run->sparse[0], run->matrices[0], run->zero, run->matrices[1],      \
        run->compute_type, spmm_algorithms[run->algorithm]
#define SDDMM_ARGUMENTS                                                                                      \
    peer_handle, PLAIN, run->algorithm ? PLAIN : CUSPARSE_OPERATION_TRANSPOSE, run->one, run->matrices[0],   \
        run->matrices[1], run->zero, run->sparse[0], run->compute_type, CUSPARSE_SDDMM_ALG_DEFAULT

/* New values take no work in CSR, but would have to be laid out anew for Sliced-ELL. */
static spx_status spmv_choose_matrix(struct run *run)
{
    if (!run->dense[2])
        return run->algorithm == SPMV_SLICED_ELL ? run_slice(run) : SPX_OK;
    if (run->algorithm == SPMV_SLICED_ELL)
        return spx_fail(SPX_ERR_UNSUPPORTED, "takes no values in CSR order");
    run->in[0].values = run->dense[2];
    return run_describe(run, &run->in[0], &run->sparse[0]);
}

static spx_status spmv_prepare(struct run *run)
{
    const struct csr *a = &run->in[0];
    size_t bytes;

    SPX_TRY(spmv_choose_matrix(run));
    SPX_TRY(run_allocate_dense_result(run, a->rows));
    CUSPARSE_TRY(cusparseCreateDnVec(&run->vectors[0], a->cols, run->dense[1], run->type));
    CUSPARSE_TRY(cusparseCreateDnVec(&run->vectors[1], a->rows, run->dense_result, run->type));
    CUSPARSE_TRY(cusparseSpMV_bufferSize(SPMV_ARGUMENTS, &bytes));
    SPX_TRY(arena_allocate(&run->lasting, bytes, &run->buffer));
    if (run->algorithm != SPMV_SLICED_ELL)
        CUSPARSE_TRY(cusparseSpMV_preprocess(SPMV_ARGUMENTS, run->buffer));
    return SPX_OK;
}

static spx_status spmv_submit(struct run *run)
{
    CUSPARSE_TRY(cusparseSpMV(SPMV_ARGUMENTS, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_spmv_method = {
    spmv_prepare, spmv_submit, {[SPMV_ALG1] = "alg1", [SPMV_ALG2] = "alg2", [SPMV_SLICED_ELL] = "sell"}};

static spx_status describe_dense(struct run *run, int which, int64_t rows, int64_t cols, spx_order order,
                                 void *values)
{
    const bool by_row = order == SPX_ROW_MAJOR;

    CUSPARSE_TRY(cusparseCreateDnMat(&run->matrices[which], rows, cols, by_row ? cols : rows, values,
                                     run->type, by_row ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
    return SPX_OK;
}

/* cuSPARSE strides through columns and values together, and wants each set aligned. */
static spx_status spread_value_sets(struct run *run, int batch, int64_t *stride)
{
    struct csr sets = run->in[0];
    const int64_t nnz = sets.nnz;

    *stride = (nnz + 7) / 8 * 8;
    SPX_TRY(run_allocate_entries(run, &run->lasting, batch * *stride, &sets));
    for (int64_t member = 0; member < batch; member++) {
        SPX_TRY(
            device_copy(sets.columns + member * *stride, run->in[0].columns, (size_t)nnz * sizeof(int32_t)));
        SPX_TRY(device_copy((char *)sets.values + run_bytes(run, member * *stride),
                            (char *)run->dense[2] + run_bytes(run, member * nnz), run_bytes(run, nnz)));
    }
    sets.nnz = nnz;
    return run_describe(run, &sets, &run->sparse[0]);
}

static spx_status spmm_batch(struct run *run, int batch, int64_t width)
{
    int64_t stride = 0;

    if (spmm_algorithms[run->algorithm] == CUSPARSE_SPMM_CSR_ALG3)
        return spx_fail(SPX_ERR_UNSUPPORTED, "takes no batches");
    if (run->dense[2])
        SPX_TRY(spread_value_sets(run, batch, &stride));
    CUSPARSE_TRY(cusparseCsrSetStridedBatch(run->sparse[0], batch, 0, stride));
    CUSPARSE_TRY(cusparseDnMatSetStridedBatch(run->matrices[0], batch, run->in[0].cols * width));
    CUSPARSE_TRY(cusparseDnMatSetStridedBatch(run->matrices[1], batch, run->in[0].rows * width));
    return SPX_OK;
}

/* A batch of vectors is one column-major matrix. */
static spx_status spmm_prepare(struct run *run)
{
    const struct bench_case *spec = run->trial->spec;
    const int64_t width = spec->width ? spec->width : spec->batch;
    const int batch = spec->width ? spec->batch : 0;
    const spx_order order = spec->width ? spec->order : SPX_COL_MAJOR;
    size_t bytes;

    run->result_order = spec->order;
    SPX_TRY(run_allocate_dense_result(run, run->in[0].rows * width * SPX_MAX_OF(batch, 1)));
    SPX_TRY(describe_dense(run, 0, run->in[0].cols, width, order, run->dense[1]));
    SPX_TRY(describe_dense(run, 1, run->in[0].rows, width, order, run->dense_result));
    if (batch)
        SPX_TRY(spmm_batch(run, batch, width));
    CUSPARSE_TRY(cusparseSpMM_bufferSize(SPMM_ARGUMENTS, &bytes));
    SPX_TRY(arena_allocate(&run->lasting, bytes, &run->buffer));
    CUSPARSE_TRY(cusparseSpMM_preprocess(SPMM_ARGUMENTS, run->buffer));
    return SPX_OK;
}

static spx_status spmm_submit(struct run *run)
{
    CUSPARSE_TRY(cusparseSpMM(SPMM_ARGUMENTS, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_spmm_method = {spmm_prepare, spmm_submit, {"alg3", "alg2", "alg1"}};

/* V's memory is described either as it is, to be transposed, or as its transpose in the other order. */
static spx_status sddmm_prepare(struct run *run)
{
    const struct csr *s = &run->in[0];
    const int64_t width = run->trial->spec->width;
    const spx_order order = run->trial->spec->order,
                    other = order == SPX_ROW_MAJOR ? SPX_COL_MAJOR : SPX_ROW_MAJOR;
    size_t bytes;

    run->result = *s;
    SPX_TRY(arena_allocate(&run->lasting, run_bytes(run, s->nnz), &run->result.values));
    SPX_TRY(device_poison(run->result.values, run_bytes(run, s->nnz)));
    SPX_TRY(run_describe(run, &run->result, &run->sparse[0]));
    SPX_TRY(describe_dense(run, 0, s->rows, width, order, run->dense[1]));
    SPX_TRY(run->algorithm ? describe_dense(run, 1, width, s->cols, other, run->dense[2])
                           : describe_dense(run, 1, s->cols, width, order, run->dense[2]));
    CUSPARSE_TRY(cusparseSDDMM_bufferSize(SDDMM_ARGUMENTS, &bytes));
    SPX_TRY(arena_allocate(&run->lasting, bytes, &run->buffer));
    CUSPARSE_TRY(cusparseSDDMM_preprocess(SDDMM_ARGUMENTS, run->buffer));
    return SPX_OK;
}

static spx_status sddmm_submit(struct run *run)
{
    CUSPARSE_TRY(cusparseSDDMM(SDDMM_ARGUMENTS, run->buffer));
    return SPX_OK;
}

const struct peer_method peer_sddmm_method = {sddmm_prepare, sddmm_submit, {"transposed", "plain"}};
