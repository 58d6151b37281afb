/* The table of examples, and the making of their stock. */
#include "tests/harness/examples.h"

#include <stdlib.h>

enum { WIDTH = 5, BLOCK_COLUMNS = 4 };

#define TEXT(text) ((struct bytes){text, sizeof(text) - 1})
#define SHAPED(type, ...)                                                                                    \
    {                                                                                                        \
        .dtype = (type), .ndim = SPX_COUNT_OF(((int64_t[]){__VA_ARGS__})), .shape = { __VA_ARGS__ }          \
    }
#define REQUEST(name, ...)                                                                                   \
    {                                                                                                        \
        0, OP_##name, __VA_ARGS__                                                                            \
    }

/* An initializer leaves zeros where request_init would not. */
static struct request with_defaults(struct request request)
{
    request.alpha.re = request.alpha.re == 0 && !request.alpha.id ? 1 : request.alpha.re;
    request.meta.dtype = op_table[request.op].options & OPTION(DTYPE) ? request.meta.dtype : SPX_F64;
    for (int axis = request.step[0] ? SPX_MAX_NDIM : 0; axis < SPX_MAX_NDIM; axis++)
        request.step[axis] = 1;
    request.fusion = true;
    request.device = -1;
    return request;
}

void example_pack(struct byte_queue *queue, const struct request *request)
{
    uint64_t options;

    if (request_options(request, &options) != SPX_OK)
        abort();
    request_pack(queue, request, options);
}

bool example_get(size_t index, struct stock stock, struct request *out)
{
    const int64_t n = stock.n, nnz = WIDTH * n;
    const spx_dtype type = stock.dtype;
    const spx_trans t = SPX_TRANSPOSE;
    const struct request examples[] = {
        REQUEST(SPMV, {OUT, MATRIX, VECTOR}),
        REQUEST(SPMV, {OUT, MATRIX, VECTOR}, .trans_a = t, .alpha.id = SCALAR),
        REQUEST(SPMV, {OUT, MATRIX, REGION}, .vendor = true),
        REQUEST(SPMV, {UPDATED, MATRIX, UPDATED}, .beta.re = 2),
        REQUEST(SPMV, {OUT, MATRIX, VECTORS, VALUE_SETS}, .trans_a = t),
        REQUEST(SPMM, {OUT, MATRIX, BLOCK}),
        REQUEST(SPMM, {OUT, VECTORS, MATRIX, VALUE_SETS}),
        REQUEST(SPGEMM, {OUT, MATRIX, MATRIX}),
        REQUEST(SPGEMM, {OUT, TALL, MATRIX}, .trans_a = t, .trans_b = t),
        REQUEST(SPGEMM, {OUT, MATRIX, MATRIX, MATRIX}),
        REQUEST(SDDMM, {OUT, MATRIX, BLOCK, BLOCK}, .trans_b = t, .beta.re = 2),

        REQUEST(SPSV, {OUT, MATRIX, VECTOR}),
        REQUEST(SPSV, {OUT, MATRIX, BLOCK}, .trans_a = t, .upper = true),
        REQUEST(ILU0, {OUT, MATRIX}),
        REQUEST(IC0, {OUT, MATRIX}, .shift = 1),
        REQUEST(PRECONDITION, {OUT, MATRIX}, .precond = SPX_JACOBI),
        REQUEST(PRECONDITION, {OUT, MATRIX}, .precond = SPX_IC0),
        REQUEST(SOLVE, {OUT, OUT2, MATRIX, VECTOR}, .maxiter = 4, .history = 3),
        REQUEST(SOLVE, {UPDATED, 0, MATRIX, VECTOR}, .maxiter = 4, .precond = SPX_IC0, .has_guess = true),
        REQUEST(SOLVE, {OUT, 0, MATRIX, BLOCK}, .maxiter = 4, .method = SPX_BICGSTAB, .precond = SPX_ILU0),
        REQUEST(SOLVE, {OUT, 0, MATRIX, VECTOR, MATRIX}, .maxiter = 4, .method = SPX_GMRES, .restart = 3),
        REQUEST(SOLVE, {OUT, 0, MATRIX, VECTORS, 0, VALUE_SETS}, .maxiter = 4, .method = SPX_MINRES,
                .precond = SPX_JACOBI),

        REQUEST(ADD, {OUT, MATRIX, MATRIX}),
        REQUEST(ADD, {OUT, VECTORS, VECTOR}),
        REQUEST(SUB, {OUT, TALL, TALL}),
        REQUEST(SUB, {UPDATED, UPDATED, SCALAR}),
        REQUEST(MUL, {OUT, MATRIX, TRIANGLE}),
        REQUEST(ADD, {OUT, MATRIX, TRIANGLE}),
        REQUEST(DIV, {OUT, TRIANGLE, MATRIX}),
        REQUEST(DIV, {OUT, TALL, SCALAR}),
        REQUEST(MAP, {OUT, MATRIX}, .function = SPX_POWER, .p = 2),
        REQUEST(MAP, {OUT, BLOCK}, .function = SPX_SQRT),
        REQUEST(SCALE, {OUT, MATRIX, VECTOR, VECTOR}),
        REQUEST(SCALE, {OUT, BLOCK, VECTOR}, .alpha.re = 2),
        REQUEST(CAST, {OUT, MATRIX}, .meta.dtype = SPX_C64),
        REQUEST(CAST, {OUT, BLOCK}, .meta.dtype = SPX_F16),
        REQUEST(COPY, {OUT, MATRIX}),
        REQUEST(COPY, {OUT, REGION}),
        REQUEST(REDUCE, {OUT, MATRIX}, .reduction = SPX_NORM2),
        REQUEST(REDUCE, {OUT, MATRIX}, .reduction = SPX_MAX, .axis = SPX_BY_COL),
        REQUEST(REDUCE, {OUT, TALL}, .reduction = SPX_COUNT, .axis = SPX_BY_ROW),
        REQUEST(REDUCE, {OUT, BLOCK}, .axis = SPX_BY_COL),

        REQUEST(TRANSPOSE, {OUT, MATRIX}, .conjugate = true),
        REQUEST(TRANSPOSE, {OUT, BLOCK}),
        REQUEST(TO_DENSE, {OUT, TALL}),
        REQUEST(TO_DENSE, {OUT, TALL}, .meta.order = SPX_COL_MAJOR),
        REQUEST(TO_DENSE, {OUT, BLOCK}, .meta.order = SPX_COL_MAJOR),
        REQUEST(TO_SPARSE, {OUT, VECTORS}, .threshold = 2),
        REQUEST(PRUNE, {OUT, MATRIX}, .threshold = 2),
        REQUEST(TOPK, {OUT, 0, MATRIX}, .k = 2),
        REQUEST(TOPK, {OUT, OUT2, VECTORS}, .k = n / 2),
        REQUEST(TRIL, {OUT, MATRIX}),
        REQUEST(TRIU, {OUT, MATRIX}, .k = 1),
        REQUEST(SPLIT_LU, {OUT, OUT2, MATRIX}),
        REQUEST(DIAGONAL, {OUT, MATRIX}),
        REQUEST(DIAGONAL, {OUT, TALL}, .k = -1),
        REQUEST(DIAGONAL_POSITIONS, {OUT, MATRIX}, .format = SPX_CSC),
        REQUEST(SELECT, {OUT, MATRIX, PLACES, PLACES}),
        REQUEST(PICK, {OUT, MATRIX, ROWS, COLUMNS}),
        REQUEST(STACK, {OUT, MATRIX, MATRIX}, .axis = SPX_BY_ROW),
        REQUEST(STACK, {OUT, MATRIX, TALL}, .axis = SPX_BY_COL),

        REQUEST(FILL, {OUT}, .meta = SHAPED(type, 2, n, 3), .alpha.re = 3),
        REQUEST(RESHAPE, {OUT, BLOCK}, .meta = SHAPED(type, 2, n, 2)),
        REQUEST(AXPBY, {UPDATED, VECTOR}, .beta.id = SCALAR),
        REQUEST(DOT, {OUT, VECTOR, UPDATED}),
        REQUEST(GATHER, {OUT, BLOCK, PLACES}),
        REQUEST(SCATTER, {UPDATED, VECTOR, PLACES}),
        REQUEST(SLICE, {OUT, MATRIX}, .meta = SHAPED(type, n - 1, n), .start = {1}),
        REQUEST(SLICE, {OUT, MATRIX}, .meta = SHAPED(type, n, n - 1), .start = {0, 1}),
        REQUEST(SLICE, {OUT, MATRIX}, .meta = SHAPED(type, n, n / 2), .start = {0, n - 1}, .step = {1, -2}),
        REQUEST(SLICE, {OUT, BLOCK}, .meta = SHAPED(type, n, 1), .step = {1, 0}),
        REQUEST(PASTE, {UPDATED, SCALAR}, .meta = SHAPED(type, n / 2), .step = {2}),
        REQUEST(PASTE, {UPDATED}, .meta = SHAPED(type, n / 2), .step = {2}),

        REQUEST(ASSEMBLE, {OUT, ROWS, COLUMNS, ENTRIES}, .format = SPX_COO, .meta = SHAPED(type, n, n)),
        REQUEST(ASSEMBLE, {OUT, COLUMNS, ROWS, ENTRIES}, .format = SPX_COO, .meta = SHAPED(type, n, n)),
        REQUEST(ASSEMBLE, {OUT, PLACES, PLACES, VECTOR}, .format = SPX_COO, .meta = SHAPED(type, n, n)),
        REQUEST(INDICES, {OUT, OUT2, MATRIX}, .format = SPX_CSC, .meta.dtype = SPX_I32, .count = nnz),
        REQUEST(VALUES, {OUT, MATRIX}, .format = SPX_CSC, .count = nnz),
        REQUEST(SET_VALUES, {OUT, MATRIX, ENTRIES}),
        REQUEST(SHARE, {OUT}, .meta = SHAPED(type, n)),
        REQUEST(UPLOAD, {OUT}, .meta = SHAPED(type, n), .data = TEXT("12345678")),
        REQUEST(UPLOAD, {OUT, REGION}, .meta = SHAPED(type, n), .size = 2 * n),
        REQUEST(WRITE, {UPDATED}, .offset = 8, .data = TEXT("12345678")),
        REQUEST(READ, {0, VECTOR}, .size = 16),
        REQUEST(READ, {REGION, VECTOR}, .size = 2 * n),
        REQUEST(RELEASE, {MATRIX}),

        REQUEST(PUBLISH, {MATRIX}, .name = TEXT("stock")),
        REQUEST(PUBLISH, {REGION}, .name = TEXT("stock"), .is_volatile = true),
        REQUEST(OPEN, {OUT}, .name = TEXT("stock")),
        REQUEST(REMOVE, .name = TEXT("stock")),
        REQUEST(LIST),
        REQUEST(STATUS),
        REQUEST(STATISTICS),
    };

    if (index >= SPX_COUNT_OF(examples))
        return false;
    *out = with_defaults(examples[index]);
    out->sequence = index;
    return true;
}

size_t example_count(void)
{
    size_t count = 0;

    while (example_get(count, (struct stock){0}, &(struct request){0}))
        count++;
    return count;
}

/* The stock **********************************************************************************************/

struct packing {
    struct byte_queue *queue;
    struct stock stock;
    size_t count;
};

static void add(struct packing *packing, struct request request)
{
    request = with_defaults(request);
    example_pack(packing->queue, &request);
    packing->count++;
}
#define ADD(...) add(packing, (struct request)REQUEST(__VA_ARGS__))

static int64_t index_in(enum stock_id id, int64_t n, int64_t i)
{
    const int64_t steps[WIDTH] = {0, 1, n - 1, n / 3, n - n / 3};

    return id == ROWS ? i / WIDTH : id == COLUMNS ? (i / WIDTH + steps[i % WIDTH]) % n : i * 6 % n;
}

static double value_in(enum stock_id id, int64_t i)
{
    if (id == ENTRIES || id == VALUE_SETS)
        return i % WIDTH ? -0.5 : (double)(4 + i % 3);
    return (double)(i % 11) / 3;
}

/* Values go as f64, and are cast. */
static void add_array(struct packing *packing, enum stock_id id, spx_meta meta)
{
    const uint32_t staged = meta.dtype == SPX_F64 && packing->stock.dtype != SPX_F64 ? OUT : id;
    const int64_t count = meta_elements(&meta), piece = SPX_MAX_INLINE_BYTES / sizeof(double);
    const size_t size = spx_dtype_size(meta.dtype);
    void *data = malloc((size_t)SPX_MIN_OF(count + 1, piece) * size);

    for (int64_t first = 0, i; data && (first == 0 || first < count); first += piece) {
        for (i = 0; i < SPX_MIN_OF(piece, count - first); i++)
            if (meta.dtype == SPX_I32)
                ((int32_t *)data)[i] = (int32_t)index_in(id, packing->stock.n, first + i);
            else
                ((double *)data)[i] = value_in(id, first + i);
        if (first == 0)
            ADD(UPLOAD, {staged}, .meta = meta, .data = {data, (size_t)i * size});
        else
            ADD(WRITE, {staged}, .offset = first * (int64_t)size, .data = {data, (size_t)i * size});
    }
    free(data);
    if (staged != id) {
        ADD(CAST, {id, staged}, .meta.dtype = packing->stock.dtype);
        ADD(RELEASE, {staged});
    }
}

size_t stock_pack(struct byte_queue *queue, struct stock stock)
{
    struct packing *packing = &(struct packing){queue, stock};
    const int64_t n = stock.n;

    add_array(packing, ROWS, meta_vector(SPX_I32, WIDTH * n));
    add_array(packing, COLUMNS, meta_vector(SPX_I32, WIDTH * n));
    add_array(packing, ENTRIES, meta_vector(SPX_F64, WIDTH * n));
    add_array(packing, VECTOR, meta_vector(SPX_F64, n));
    add_array(packing, BLOCK, meta_matrix(SPX_F64, SPX_ROW_MAJOR, n, BLOCK_COLUMNS));
    add_array(packing, VECTORS, meta_matrix(SPX_F64, SPX_ROW_MAJOR, 2, n));
    add_array(packing, VALUE_SETS, meta_matrix(SPX_F64, SPX_ROW_MAJOR, 2, WIDTH * n));
    add_array(packing, PLACES, meta_vector(SPX_I32, n));
    ADD(ASSEMBLE, {MATRIX, ROWS, COLUMNS, ENTRIES}, .format = SPX_COO, .meta = SHAPED(stock.dtype, n, n));
    ADD(TRIU, {TRIANGLE, MATRIX});
    ADD(TO_SPARSE, {TALL, BLOCK});
    ADD(COPY, {UPDATED, VECTOR});
    ADD(FILL, {SCALAR}, .meta.dtype = stock.dtype, .alpha.re = 2);
    ADD(SHARE, {REGION}, .meta = SHAPED(stock.dtype, n));
    ADD(COPY, {REGION, VECTOR});
    ADD(PUBLISH, {MATRIX}, .name = TEXT("stock"), .is_volatile = true);
    return packing->count;
}
