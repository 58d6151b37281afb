/* The product that the sharing rows time. */
#include "tests/bench/sharing/stencil.h"

#include "protocol/meta.h"

/* The 7-point stencil of a cube that is wound into one line. */
static int64_t stencil_row(const void *context, int64_t row, int32_t *columns)
{
    const int64_t rows = ((const int64_t *)context)[0], side = ((const int64_t *)context)[1];
    const int64_t offsets[] = {-side * side, -side, -1, 0, 1, side, side * side};
    int64_t length = 0;

    for (size_t k = 0; k < SPX_COUNT_OF(offsets); k++) {
        if (row + offsets[k] < 0 || row + offsets[k] >= rows)
            continue;
        if (columns)
            columns[length] = (int32_t)(row + offsets[k]);
        length++;
    }
    return length;
}

static void expect_product(const void *context, int64_t i, struct row_sum *row)
{
    const struct stencil *stencil = context;
    const struct csr *a = &stencil->a;

    for (int64_t k = a->offsets[i]; k < a->offsets[i + 1]; k++)
        row_add(row, 0, ((const double *)a->values)[k] * ((const double *)stencil->x.data)[a->columns[k]]);
}

void stencil_init(struct stencil *stencil, int64_t rows, int matrix_seed, int vector_seed)
{
    stencil->a = csr_from_rule(rows, rows, stencil_row, (int64_t[]){rows, llround(cbrt((double)rows))});
    csr_randomize(&stencil->a, (uint64_t)matrix_seed);
    stencil->x = (spx_dense){SPX_F64,
                             SPX_ROW_MAJOR,
                             1,
                             {rows},
                             (double *)random_values(SPX_F64, 0, rows + vector_seed) + vector_seed};
    expectation_init(&stencil->expected, rows, 1, false, 0, expect_product, stencil);
}

void stencil_fini(struct stencil *stencil)
{
    csr_fini(&stencil->a);
    expectation_fini(&stencil->expected);
}

spx_status stencil_publish(spx_client *client, int64_t rows)
{
    spx_object *a = NULL, *x = NULL, *y = NULL;
    struct stencil stencil;

    stencil_init(&stencil, rows, 0, 0);

    const spx_sparse view = csr_view(&stencil.a);
    spx_status status = spx_sparse_upload(client, &a, &view, NULL);

    status = status ? status : spx_dense_upload(client, &x, &stencil.x, NULL);
    status = status ? status : spx_spmv(&y, a, x, NULL, NULL);
    status = status ? status : spx_publish(a, PUBLISHED_NAME, &(spx_publishing){.is_volatile = true});
    spx_object_release(a);
    spx_object_release(x);
    spx_object_release(y);
    stencil_fini(&stencil);
    return status;
}
