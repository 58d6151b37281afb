/* The peer of a build without CUDA: it refuses to start, and so does all that would follow. */
#include "protocol/error.h"
#include "tests/bench/peer/peer.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

spx_status peer_start(void)
{
    return spx_fail(SPX_ERR_UNSUPPORTED, "this build has no cuSPARSE");
}

spx_status peer_bandwidth(double *bytes_per_s)
{
    return peer_start();
}

bool peer_is_crowded(void)
{
    return false;
}

void peer_measure(struct trial *trial, const struct expectation *expected, double budget_s,
                  struct peer_timing *out)
{
    *out = (struct peer_timing){0};
}

void peer_forget(struct matrix *matrix)
{
}

spx_status peer_spmv_create(const struct csr *a, const spx_dense *x, const struct peer_spmv_options *options,
                            struct peer_spmv **out)
{
    return peer_start();
}

spx_status peer_spmv_poison(struct peer_spmv *spmv)
{
    return peer_start();
}

spx_status peer_spmv_submit(struct peer_spmv *spmv, int output)
{
    return peer_start();
}

spx_status peer_spmv_wait(struct peer_spmv *spmv)
{
    return peer_start();
}

spx_status peer_spmv_download(struct peer_spmv *spmv, int output, double *y)
{
    return peer_start();
}

/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
