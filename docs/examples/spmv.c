/* y = A x, in the daemon. Build with: cc spmv.c $(pkg-config --cflags --libs spx) */
#include <spx.h>
#include <stdio.h>

int main(void)
{
    double input[] = {1, 10, 100}, result[2];
    spx_sparse csr = {SPX_CSR, SPX_F64, SPX_I32, .rows = 2, .cols = 3, .count = 3};
    csr.row_index = (int32_t[]){0, 2, 3};
    csr.col_index = (int32_t[]){0, 2, 1};
    csr.values = (double[]){1, 2, 3};
    spx_client *client = NULL;
    spx_object *a = NULL, *x = NULL, *y = NULL;

    const bool failed = spx_client_create(NULL, &client) || spx_sparse_upload(client, &a, &csr, NULL) ||
                        spx_dense_upload(client, &x, &(spx_dense){SPX_F64, .ndim = 1, {3}, input}, NULL) ||
                        spx_spmv(&y, a, x, NULL, NULL) || spx_dense_download(y, result, sizeof result);
    if (failed)
        fprintf(stderr, "%s\n", spx_error_message());
    else
        printf("%g %g\n", result[0], result[1]);
    spx_client_destroy(client); /* and its objects with it */
    return failed;
}
