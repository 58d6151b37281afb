/* cuSPARSE's SpGEMM: from nothing, with allocation inside every call, and on a known structure. */
#include "tests/bench/peer/run.h"

enum { RESULT = MAX_OPERANDS, PARTIAL };

struct product {
    cusparseSpMatDescr_t a, b, c;
    cusparseSpGEMMAlg_t algorithm;
};

#define SPGEMM_ARGUMENTS                                                                                     \
    peer_handle, PLAIN, PLAIN, run->one, p->a, p->b, run->zero, p->c, run->compute_type, p->algorithm,       \
        run->spgemm
#define REUSE_ARGUMENTS peer_handle, PLAIN, PLAIN, p->a, p->b, p->c, p->algorithm, run->spgemm

/* Makes an empty result, described at sparse[slot], and the descriptor of its computation. */
static spx_status start_product(struct run *run, struct arena *arena, int64_t rows, int64_t cols, int slot)
{
    if (run->spgemm)
        cusparseSpGEMM_destroyDescr(run->spgemm);
    run->spgemm = NULL;
    CUSPARSE_TRY(cusparseSpGEMM_createDescr(&run->spgemm));
    SPX_TRY(run_start_sparse(run, arena, rows, cols, &run->result));
    return run_describe(run, &run->result, &run->sparse[slot]);
}

static spx_status size_scratch(struct run *run, const struct product *p, size_t *scratch_bytes)
{
    const float unused_chunk_share = 0.2F;
    size_t bytes;
    void *buffer;

    CUSPARSE_TRY(cusparseSpGEMM_workEstimation(SPGEMM_ARGUMENTS, &bytes, NULL));
    SPX_TRY(arena_allocate(&run->passing, bytes, &buffer));
    CUSPARSE_TRY(cusparseSpGEMM_workEstimation(SPGEMM_ARGUMENTS, &bytes, buffer));
    if (p->algorithm == CUSPARSE_SPGEMM_ALG1) {
        CUSPARSE_TRY(cusparseSpGEMM_compute(SPGEMM_ARGUMENTS, scratch_bytes, NULL));
        return SPX_OK;
    }
    CUSPARSE_TRY(cusparseSpGEMM_estimateMemory(SPGEMM_ARGUMENTS, unused_chunk_share, &bytes, NULL, NULL));
    SPX_TRY(arena_allocate(&run->passing, bytes, &buffer));
    CUSPARSE_TRY(
        cusparseSpGEMM_estimateMemory(SPGEMM_ARGUMENTS, unused_chunk_share, &bytes, buffer, scratch_bytes));
    return SPX_OK;
}

/* sparse[slot] = sparse[left] sparse[right] */
static spx_status multiply(struct run *run, int left, int right, int64_t cols, int slot)
{
    size_t bytes = 0;
    void *scratch;

    SPX_TRY(start_product(run, &run->passing, run->in[left].rows, cols, slot));

    const struct product *p = &(struct product){run->sparse[left], run->sparse[right], run->sparse[slot],
                                                run->algorithm ? CUSPARSE_SPGEMM_ALG2 : CUSPARSE_SPGEMM_ALG1};

    SPX_TRY(size_scratch(run, p, &bytes));
    SPX_TRY(arena_allocate(&run->passing, bytes, &scratch));
    CUSPARSE_TRY(cusparseSpGEMM_compute(SPGEMM_ARGUMENTS, &bytes, scratch));
    SPX_TRY(run_attach_entries(run, &run->passing, p->c, &run->result));
    CUSPARSE_TRY(cusparseSpGEMM_copy(SPGEMM_ARGUMENTS));
    return SPX_OK;
}

static spx_status spgemm_submit(struct run *run)
{
    arena_fini(&run->passing);
    if (!run->sparse[2])
        return multiply(run, 0, 1, run->in[1].cols, RESULT);
    SPX_TRY(multiply(run, 1, 2, run->in[2].cols, PARTIAL));
    return multiply(run, 0, PARTIAL, run->in[2].cols, RESULT);
}

const struct peer_method peer_spgemm_method = {NULL, spgemm_submit, {"alg1", "alg2"}};

static struct product known_product(const struct run *run)
{
    return (struct product){run->sparse[0], run->sparse[1], run->sparse[RESULT],
                            run->algorithm ? CUSPARSE_SPGEMM_CSR_ALG_DETERMINITIC : CUSPARSE_SPGEMM_DEFAULT};
}

/* Of the three buffers, the first is done with now, the second after the copy, and the third never. */
static spx_status reuse_count(struct run *run, const struct product *p, struct arena *early)
{
    size_t bytes[3];
    void *buffers[3];

    CUSPARSE_TRY(cusparseSpGEMMreuse_workEstimation(REUSE_ARGUMENTS, &bytes[0], NULL));
    SPX_TRY(arena_allocate(early, bytes[0], &buffers[0]));
    CUSPARSE_TRY(cusparseSpGEMMreuse_workEstimation(REUSE_ARGUMENTS, &bytes[0], buffers[0]));
    CUSPARSE_TRY(cusparseSpGEMMreuse_nnz(REUSE_ARGUMENTS, &bytes[0], NULL, &bytes[1], NULL, &bytes[2], NULL));
    SPX_TRY(arena_allocate(early, bytes[0], &buffers[0]));
    SPX_TRY(arena_allocate(&run->passing, bytes[1], &buffers[1]));
    SPX_TRY(arena_allocate(&run->lasting, bytes[2], &buffers[2]));
    CUSPARSE_TRY(cusparseSpGEMMreuse_nnz(REUSE_ARGUMENTS, &bytes[0], buffers[0], &bytes[1], buffers[1],
                                         &bytes[2], buffers[2]));
    return SPX_OK;
}

static spx_status reuse_prepare(struct run *run)
{
    struct arena early = {0};
    size_t bytes;

    SPX_TRY(start_product(run, &run->lasting, run->in[0].rows, run->in[1].cols, RESULT));

    const struct product product = known_product(run), *p = &product;
    const spx_status counted = reuse_count(run, p, &early);

    arena_fini(&early);
    SPX_TRY(counted);
    SPX_TRY(run_attach_entries(run, &run->lasting, p->c, &run->result));
    SPX_TRY(device_poison(run->result.values, run_bytes(run, run->result.nnz)));
    CUSPARSE_TRY(cusparseSpGEMMreuse_copy(REUSE_ARGUMENTS, &bytes, NULL));
    SPX_TRY(arena_allocate(&run->lasting, bytes, &run->buffer));
    CUSPARSE_TRY(cusparseSpGEMMreuse_copy(REUSE_ARGUMENTS, &bytes, run->buffer));
    arena_fini(&run->passing);
    return SPX_OK;
}

static spx_status reuse_submit(struct run *run)
{
    const struct product product = known_product(run), *p = &product;

    CUSPARSE_TRY(cusparseSpGEMMreuse_compute(SPGEMM_ARGUMENTS));
    return SPX_OK;
}

const struct peer_method peer_spgemm_reuse_method = {
    reuse_prepare, reuse_submit, {"reuse", "reuse-deterministic"}};
