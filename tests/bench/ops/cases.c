/* The table of cases, with the libspx calls that they time. */
#include "protocol/error.h"
#include "tests/bench/ops/inputs.h"
#include "tests/bench/ops/reference.h"
#include "tests/bench/ops/solves.h"

#define IN(slot) (t->in[slot].object)

static spx_status call_spmv(struct trial *t)
{
    const spx_product options = {.trans_a = t->spec->flags & TRANSPOSES ? SPX_TRANSPOSE : SPX_PLAIN,
                                 .values = IN(2),
                                 .vendor = t->spec->flags & VENDOR};

    return spx_spmv(t->out, IN(0), IN(1), &options, NULL);
}

static spx_status call_spmv_new_values(struct trial *t)
{
    SPX_TRY(spx_set_values(&t->helper, IN(0), IN(2), true, NULL));
    return spx_spmv(t->out, t->helper, IN(1), NULL, NULL);
}

static spx_status call_spmm(struct trial *t)
{
    return spx_spmm(t->out, IN(0), IN(1), &(spx_product){.values = IN(2)}, NULL);
}

static spx_status call_sddmm(struct trial *t)
{
    return spx_sddmm(t->out, IN(0), IN(1), IN(2), &(spx_product){.trans_b = SPX_TRANSPOSE}, NULL);
}

static spx_status call_spgemm(struct trial *t)
{
    return spx_spgemm(t->out, IN(0), IN(1), &(spx_product){.structure = t->helper}, NULL);
}

static spx_status call_galerkin(struct trial *t)
{
    SPX_TRY(spx_spgemm(&t->helper, IN(1), IN(2), NULL, NULL));
    return spx_spgemm(t->out, IN(0), t->helper, NULL, NULL);
}

static spx_status call_masked(struct trial *t)
{
    return spx_spgemm(t->out, IN(0), IN(0), &(spx_product){.structure = IN(0)}, NULL);
}

static spx_status call_query(struct trial *t)
{
    SPX_TRY(spx_spgemm(&t->helper, IN(0), IN(1), NULL, NULL));
    return spx_topk(t->out, NULL, t->helper, TOP_K, NULL);
}

static spx_status call_arithmetic(struct trial *t)
{
    return t->spec->arithmetic(t->out, IN(0), t->helper ? t->helper : IN(1), NULL);
}

static spx_status call_map(struct trial *t)
{
    return spx_map(t->out, IN(0), t->spec->function, t->spec->function == SPX_POWER ? 2 : 0, 0, NULL);
}

static spx_status call_scale(struct trial *t)
{
    return spx_scale(t->out, IN(0), SPX_NUMBER(SCALE_FACTOR), IN(1), IN(2), NULL);
}

static spx_status call_cast(struct trial *t)
{
    return spx_cast(t->out, IN(0), SPX_F32, NULL);
}

static spx_status call_copy(struct trial *t)
{
    return spx_copy(t->out, IN(0), NULL);
}

static spx_status call_reduce(struct trial *t)
{
    return spx_reduce(t->out, IN(0), t->spec->reduction, t->spec->axis, NULL);
}

static spx_status call_transpose(struct trial *t)
{
    return spx_values(t->out, t->copies[t->copies_used++], SPX_CSC, NULL);
}

static spx_status call_values(struct trial *t)
{
    return spx_values(t->out, IN(0), SPX_CSR, NULL);
}

static spx_status call_assemble(struct trial *t)
{
    return spx_assemble(t->out, SPX_COO, t->a->host.rows, t->a->host.cols, 0, IN(0), IN(1), IN(2), NULL);
}

static spx_status call_download(struct trial *t)
{
    if (t->downloaded.row_index)
        spx_sparse_fini(&t->downloaded);
    t->downloaded = (spx_sparse){.format = SPX_CSR, .index_dtype = SPX_I32};
    return spx_sparse_download(IN(0), &t->downloaded);
}

static spx_status call_set_values(struct trial *t)
{
    return spx_set_values(t->out, IN(0), IN(1), true, NULL);
}

static spx_status call_to_dense(struct trial *t)
{
    return spx_to_dense(t->out, IN(0), t->spec->flags & DENSIFIES ? SPX_ROW_MAJOR : SPX_COL_MAJOR, NULL);
}

static spx_status call_to_sparse(struct trial *t)
{
    return spx_to_sparse(t->out, t->helper, 0, NULL);
}

static spx_status call_prune(struct trial *t)
{
    return spx_prune(t->out, IN(0), PRUNE_THRESHOLD, NULL);
}

static spx_status call_topk(struct trial *t)
{
    return spx_topk(t->out, t->spec->expect_second ? t->out + 1 : NULL, IN(0), TOP_K, NULL);
}

static spx_status call_tril(struct trial *t)
{
    return spx_tril(t->out, IN(0), 0, NULL);
}

static spx_status call_triu(struct trial *t)
{
    return spx_triu(t->out, IN(0), 0, NULL);
}

static spx_status call_split_lu(struct trial *t)
{
    return spx_split_lu(t->out, t->out + 1, IN(0), NULL);
}

static spx_status call_diagonal(struct trial *t)
{
    return spx_diagonal(t->out, IN(0), 0, NULL);
}

static spx_status call_diagonal_positions(struct trial *t)
{
    return spx_diagonal_positions(t->out, IN(0), SPX_CSR, NULL);
}

static spx_status call_select(struct trial *t)
{
    return spx_select(t->out, IN(0), IN(1), t->spec->axis == SPX_BY_ROW ? NULL : IN(1), NULL);
}

static spx_status call_stack(struct trial *t)
{
    return spx_stack(t->out, (spx_object *[]){IN(0), IN(1)}, 2, t->spec->axis, NULL);
}

static spx_status call_fill(struct trial *t)
{
    const spx_meta meta = meta_vector(t->dtype, t->a->host.nnz);

    return spx_fill(t->workload->client, t->out, &meta, SPX_NUMBER(SCALE_FACTOR), NULL);
}

static spx_status call_reshape(struct trial *t)
{
    const spx_meta flat = meta_vector(t->dtype, meta_elements(spx_object_meta(IN(0))));

    return spx_reshape(t->out, IN(0), &flat, NULL);
}

static spx_status call_axpby(struct trial *t)
{
    return spx_axpby(t->out, SPX_NUMBER(SCALE_FACTOR), IN(0), SPX_NUMBER(1), NULL);
}

static spx_status call_dot(struct trial *t)
{
    return spx_dot(t->out, IN(0), IN(1), NULL);
}

static spx_status call_norm(struct trial *t)
{
    return spx_norm(t->out, IN(0), NULL);
}

static spx_status call_gather(struct trial *t)
{
    return spx_gather(t->out, IN(0), IN(1), NULL);
}

static spx_status call_scatter(struct trial *t)
{
    return spx_scatter(t->out[0], IN(0), IN(1), NULL);
}

static spx_status prepare_structure(struct trial *t)
{
    return spx_spgemm(&t->helper, IN(0), IN(1), NULL, NULL);
}

static spx_status prepare_one_pattern(struct trial *t)
{
    return spx_set_values(&t->helper, IN(0), IN(1), true, NULL);
}

static spx_status prepare_dense(struct trial *t)
{
    return spx_to_dense(&t->helper, IN(0), SPX_ROW_MAJOR, NULL);
}

static spx_status prepare_result(struct trial *t)
{
    return spx_fill(t->workload->client, t->out, spx_object_meta(IN(0)), NULL, NULL);
}

enum {
    F32 = 1 << SPX_F32,
    F64 = 1 << SPX_F64,
    C64 = 1 << SPX_C64,
    F16 = 1 << SPX_F16,
    CHOSEN = 1 << SET_SMALL | 1 << SET_FILES,
    LARGE = 1 << SET_LARGE | CHOSEN,
    TUNED = LARGE | 1 << SET_REAL,
    ALL = TUNED | 1 << SET_UNTUNED,
    DENSE = 1 << SET_DENSE | CHOSEN,
};

/* clang-format off */
#define SPMV call_spmv, expect_spmm
#define SPMM call_spmm, expect_spmm, PEER_SPMM
#define SDDMM {IN_A, IN_Y, IN_X}, call_sddmm, expect_sddmm, PEER_SDDMM, .traffic = KEEPS_PATTERN
#define SHIFTED {IN_A, IN_SHIFTED}, call_arithmetic
#define ONE_PATTERN \
    {IN_A, IN_VALUES}, call_arithmetic, expect_one_pattern, .traffic = MOVES_VALUES, .prepare = prepare_one_pattern
#define REDUCE {IN_A}, call_reduce, expect_reduce
#define SPSV(peer, more) \
    {IN_LOWER, IN_Y}, call_spsv, expect_spsv, peer, NEEDS_SQUARE | (more), .prepare = prepare_spsv
#define FACTOR(a, peer) \
    {a}, call_factor, NULL, peer, NEEDS_SQUARE, KEEPS_PATTERN, .prepare = prepare_factor, .verify = verify_factor
#define SOLVE(a, peer) {a, IN_Y}, call_solve, NULL, peer, NEEDS_SQUARE, .verify = verify_iterate

/* SpGEMM comes early, while the daemon holds little of the memory that cuSPARSE needs for it. */
const struct bench_case bench_cases[] = {
    {"spmv", F32 | F64, ALL, {IN_A, IN_X}, SPMV, PEER_SPMV},
    {"spmv-transposed", F32 | F64, ALL, {IN_A, IN_Y}, SPMV, PEER_SPMV, TRANSPOSES},
    {"spmv-few-values", F64, LARGE, {IN_TWO_VALUED, IN_X}, SPMV, PEER_SPMV},
    {"spmv-new-values", F64, LARGE, {IN_A, IN_X, IN_VALUES}, call_spmv_new_values, expect_spmm, PEER_SPMV},
    {"spmv-vendor", F64, TUNED, {IN_A, IN_X}, SPMV, PEER_SPMV, VENDOR},
    {"spmv-batch", F32, TUNED, {IN_A, IN_X}, SPMV, PEER_SPMM, .batch = 8},

    {"spgemm", F32 | F64, ALL, {IN_A, IN_A}, call_spgemm, expect_spgemm, PEER_SPGEMM, NEEDS_SQUARE | SQUARES},
    {"spgemm-aat", F64, ALL, {IN_HALF, IN_HALF_TRANSPOSED}, call_spgemm, expect_spgemm, PEER_SPGEMM, SQUARES},
    {"spgemm-rap", F64, TUNED, {IN_RESTRICTION, IN_A, IN_PROLONGATION}, call_galerkin, expect_spgemm,
        PEER_SPGEMM, NEEDS_SQUARE},
    {"spgemm-known", F64, TUNED, {IN_A, IN_A}, call_spgemm, expect_spgemm, PEER_SPGEMM_REUSE,
        NEEDS_SQUARE | SQUARES, .prepare = prepare_structure},
    {"spgemm-masked", F64, TUNED, {IN_A}, call_masked, expect_masked, PEER_NONE, NEEDS_SQUARE, KEEPS_PATTERN},
    {"spgemm-query", F32, ALL, {IN_QUERY, IN_A}, call_query, expect_query, PEER_CUPY_QUERY, .traffic = PICKS},

    {"spmm-8", F32, ALL, {IN_A, IN_X}, SPMM, .width = 8},
    {"spmm-32", F32, ALL, {IN_A, IN_X}, SPMM, .width = 32},
    {"spmm-128", F32, ALL, {IN_A, IN_X}, SPMM, .width = 128},
    {"spmm-32", F64 | C64 | F16, TUNED, {IN_A, IN_X}, SPMM, .width = 32},
    {"spmm-3", F32, TUNED, {IN_A, IN_X}, SPMM, .width = 3},
    {"spmm-20", F32, TUNED, {IN_A, IN_X}, SPMM, .width = 20},
    {"spmm-100", F32, TUNED, {IN_A, IN_X}, SPMM, .width = 100},
    {"spmm-col-major", F32, TUNED, {IN_A, IN_X}, SPMM, .width = 32, .order = SPX_COL_MAJOR},
    {"spmm-batch", F32, TUNED, {IN_A, IN_X}, SPMM, .width = 16, .batch = 4},
    {"spmm-value-sets", F32, TUNED, {IN_A, IN_X, IN_VALUES}, SPMM, .width = 16, .batch = 4},

    {"sddmm-32", F32, ALL, SDDMM, .width = 32},
    {"sddmm-128", F32, ALL, SDDMM, .width = 128},
    {"sddmm-32", F64 | C64 | F16, TUNED, SDDMM, .width = 32},
    {"sddmm-3", F32, TUNED, SDDMM, .width = 3},
    {"sddmm-20", F32, TUNED, SDDMM, .width = 20},
    {"sddmm-100", F32, TUNED, SDDMM, .width = 100},
    {"sddmm-col-major", F32, TUNED, SDDMM, .width = 32, .order = SPX_COL_MAJOR},

    {"spsv", F64, TUNED, SPSV(PEER_SPSV, 0)},
    {"spsv-analysis", F64, TUNED, SPSV(PEER_ANALYSIS, FRESH_PATTERN | PLANNING_ONLY)},
    {"spsm-8", F64, TUNED, SPSV(PEER_SPSM, 0), .width = 8},
    {"spsm-32", F64, TUNED, SPSV(PEER_SPSM, 0), .width = 32},
    {"ilu0", F64, TUNED, FACTOR(IN_A, PEER_ILU0), .precond = SPX_ILU0},
    {"ic0", F64, TUNED, FACTOR(IN_LOWER_LAPLACIAN, PEER_IC0), .precond = SPX_IC0},
    {"cg", F64, TUNED, SOLVE(IN_LAPLACIAN, PEER_KRYLOV), SPX_CG, .steps = 100},
    {"bicgstab", F64, TUNED, SOLVE(IN_A, PEER_KRYLOV), SPX_BICGSTAB, .steps = 40},
    {"cg-ic0", F64, TUNED, SOLVE(IN_LAPLACIAN, PEER_PRECONDITIONED), SPX_CG, SPX_IC0, .steps = 8},
    {"bicgstab-ilu0", F64, TUNED, SOLVE(IN_A, PEER_PRECONDITIONED), SPX_BICGSTAB, SPX_ILU0, .steps = 4},
    {"gmres", F64, TUNED, SOLVE(IN_A, PEER_KRYLOV), SPX_GMRES, .steps = 30},

    {"add", F32 | F64, ALL, SHIFTED, expect_sum, PEER_ADD, .arithmetic = spx_add},
    {"sub", F64, TUNED, SHIFTED, expect_sum, PEER_SUB, .arithmetic = spx_sub},
    {"mul", F64, TUNED, SHIFTED, expect_quotient, .arithmetic = spx_mul},
    {"div", F64, TUNED, SHIFTED, expect_quotient, .arithmetic = spx_div},
    {"add-one-pattern", F64, LARGE, ONE_PATTERN, .arithmetic = spx_add},
    {"mul-one-pattern", F64, LARGE, ONE_PATTERN, .arithmetic = spx_mul},
    {"add-dense", F64, LARGE, {IN_VALUES, IN_VALUES}, call_arithmetic, expect_dense_sum, .arithmetic = spx_add},
    {"map-abs", F64, LARGE, {IN_A}, call_map, expect_map, .traffic = MOVES_VALUES, .function = SPX_ABS},
    {"map-square", F64, LARGE, {IN_A}, call_map, expect_map, .traffic = MOVES_VALUES, .function = SPX_POWER},
    {"scale", F64, LARGE, {IN_A}, call_scale, expect_scale, .traffic = MOVES_VALUES},
    {"scale-sides", F64, LARGE, {IN_A, IN_Y, IN_X}, call_scale, expect_scale, .traffic = KEEPS_PATTERN},
    {"cast", F64, LARGE, {IN_A}, call_cast, expect_same, .traffic = MOVES_VALUES},
    {"copy", F64, LARGE, {IN_VALUES}, call_copy, expect_dense_same},
    {"reduce-sum", F64, LARGE, REDUCE, .traffic = MOVES_VALUES},
    {"reduce-rows", F64, LARGE, REDUCE, .traffic = MOVES_VALUES, .axis = SPX_BY_ROW},
    {"reduce-cols", F64, LARGE, REDUCE, .flags = TRANSPOSES, .axis = SPX_BY_COL},
    {"reduce-max", F64, LARGE, REDUCE, .traffic = MOVES_VALUES, .reduction = SPX_MAX, .axis = SPX_BY_ROW},

    {"transpose", F32 | F64, ALL, {IN_A}, call_transpose, expect_stored_values, PEER_TRANSPOSE,
        TRANSPOSES | FRESH_PATTERN},
    {"assemble", F64, ALL, {IN_COO_ROWS, IN_COO_COLS, IN_COO_VALUES}, call_assemble, expect_same, PEER_ASSEMBLE},
    {"to_dense", F32 | F64, DENSE, {IN_A}, call_to_dense, expect_same, PEER_TO_DENSE, DENSIFIES},
    {"to_sparse", F32 | F64, DENSE, {IN_A}, call_to_sparse, expect_same, PEER_TO_SPARSE, DENSIFIES,
        .prepare = prepare_dense},
    {"to_dense-reorder", F64, LARGE, {IN_Y}, call_to_dense, expect_dense_same, .width = 16},
    {"indices", F64, CHOSEN, {IN_A}, call_download, expect_same},
    {"values", F64, LARGE, {IN_A}, call_values, expect_stored_values, .traffic = MOVES_VALUES},
    {"set_values", F64, LARGE, {IN_A, IN_VALUES}, call_set_values, expect_set_values, .traffic = PICKS},
    {"prune", F64, LARGE, {IN_A}, call_prune, expect_prune},
    {"topk", F64, LARGE, {IN_A}, call_topk, expect_topk},
    {"topk-dense", F32, LARGE, {IN_Y}, call_topk, expect_dense_topk, .width = 64,
        .expect_second = expect_dense_topk_indices},
    {"tril", F64, LARGE, {IN_A}, call_tril, expect_tril, .traffic = PICKS},
    {"triu", F64, LARGE, {IN_A}, call_triu, expect_triu, .traffic = PICKS},
    {"split_lu", F64, LARGE, {IN_A}, call_split_lu, expect_unit_lower, .flags = NEEDS_SQUARE,
        .expect_second = expect_triu},
    {"diagonal", F64, LARGE, {IN_A}, call_diagonal, expect_diagonal, .traffic = PICKS},
    {"diagonal_positions", F64, LARGE, {IN_A}, call_diagonal_positions, expect_diagonal_positions, .traffic = PICKS},
    {"select-rows", F64, LARGE, {IN_A, IN_PERMUTATION}, call_select, expect_select, .axis = SPX_BY_ROW},
    {"select-both", F64, LARGE, {IN_A, IN_PERMUTATION}, call_select, expect_select, .flags = NEEDS_SQUARE},
    {"stack-rows", F64, LARGE, {IN_A, IN_SHIFTED}, call_stack, expect_stack, .axis = SPX_BY_ROW},
    {"stack-cols", F64, LARGE, {IN_A, IN_SHIFTED}, call_stack, expect_stack, .axis = SPX_BY_COL},

    {"fill", F64, LARGE, {IN_NONE}, call_fill, expect_fill},
    {"reshape", F64, LARGE, {IN_Y}, call_reshape, expect_reshape, .width = 16},
    {"axpby", F64, LARGE, {IN_VALUES}, call_axpby, expect_axpby, .flags = ACCUMULATES, .prepare = prepare_result},
    {"dot", F64, LARGE, {IN_VALUES, IN_VALUES}, call_dot, expect_dot},
    {"norm", F64, LARGE, {IN_VALUES}, call_norm, expect_norm},
    {"gather", F64, LARGE, {IN_Y, IN_PERMUTATION}, call_gather, expect_gather, .width = 16},
    {"scatter", F64, LARGE, {IN_Y, IN_PERMUTATION}, call_scatter, expect_scatter, .width = 16,
        .prepare = prepare_result},
};
/* clang-format on */

const size_t bench_case_count = SPX_COUNT_OF(bench_cases);
