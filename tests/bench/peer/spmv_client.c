/* A process that calls cuSPARSE's SpMV for itself, as the sharing benchmark's clients do without spx. */
#include "tests/bench/peer/run.h"

struct peer_spmv {
    struct bench_case spec;
    struct matrix matrix;
    struct trial trial;
    void *dense[MAX_OPERANDS];
    struct arena arena;
    struct run run;
    size_t x_bytes, y_bytes, outputs_bytes;
    char *outputs;
    void *pinned_x, *pinned_y;
};

static spx_status expect_mps(bool wanted)
{
    int is_enabled;

    CUDA_TRY(cudaDeviceGetAttribute(&is_enabled, cudaDevAttrMpsEnabled, 0));
    if (!is_enabled != !wanted)
        return spx_fail(SPX_ERR_INTERNAL, "the process is %s a client of MPS", wanted ? "not" : "already");
    return SPX_OK;
}

static spx_status pin_vectors(struct peer_spmv *spmv, const spx_dense *x)
{
    CUDA_TRY(cudaMallocHost(&spmv->pinned_x, spmv->x_bytes));
    CUDA_TRY(cudaMallocHost(&spmv->pinned_y, spmv->y_bytes));
    memcpy(spmv->pinned_x, x->data, spmv->x_bytes);
    return device_poison(spmv->dense[1], spmv->x_bytes);
}

spx_status peer_spmv_create(const struct csr *a, const spx_dense *x, const struct peer_spmv_options *options,
                            struct peer_spmv **out)
{
    static struct peer_spmv spmv;

    spmv = (struct peer_spmv){.spec.peer = PEER_SPMV,
                              .matrix.host = *a,
                              .x_bytes = (size_t)a->cols * sizeof(double),
                              .y_bytes = (size_t)a->rows * sizeof(double)};
    spmv.trial =
        (struct trial){&spmv.spec, .dtype = SPX_F64, .in[0].matrix = &spmv.matrix, .a = &spmv.matrix};
    spmv.outputs_bytes = options->outputs * spmv.y_bytes;
    SPX_TRY(peer_start());
    SPX_TRY(expect_mps(options->under_mps));
    SPX_TRY(arena_upload(&spmv.arena, x->data, spmv.x_bytes, &spmv.dense[1]));
    SPX_TRY(arena_allocate(&spmv.arena, spmv.outputs_bytes, &spmv.outputs));
    SPX_TRY(run_init(&spmv.run, &spmv.trial, options->sliced_ell ? SPMV_SLICED_ELL : SPMV_ALG1, spmv.dense));
    SPX_TRY(peer_spmv_method.prepare(&spmv.run));
    if (options->through_host)
        SPX_TRY(pin_vectors(&spmv, x));
    *out = &spmv;
    return device_wait();
}

spx_status peer_spmv_poison(struct peer_spmv *spmv)
{
    if (spmv->pinned_y)
        memset(spmv->pinned_y, 0xff, spmv->y_bytes);
    SPX_TRY(device_poison(spmv->outputs, spmv->outputs_bytes));
    return device_wait();
}

spx_status peer_spmv_submit(struct peer_spmv *spmv, int output)
{
    char *y = spmv->outputs + output * spmv->y_bytes;

    if (spmv->pinned_x)
        SPX_TRY(device_copy(spmv->dense[1], spmv->pinned_x, spmv->x_bytes));
    CUSPARSE_TRY(cusparseDnVecSetValues(spmv->run.vectors[1], y));
    SPX_TRY(peer_spmv_method.submit(&spmv->run));
    return spmv->pinned_y ? device_copy(spmv->pinned_y, y, spmv->y_bytes) : SPX_OK;
}

spx_status peer_spmv_wait(struct peer_spmv *spmv)
{
    (void)spmv;
    return device_wait();
}

spx_status peer_spmv_download(struct peer_spmv *spmv, int output, double *y)
{
    return device_download(y, spmv->pinned_y ? spmv->pinned_y : spmv->outputs + output * spmv->y_bytes,
                           spmv->y_bytes);
}
