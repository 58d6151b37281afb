/* Which shared kernel serves an op, by the kind of its first input. An op without inputs counts as dense. */
#include "kernels/ops/kernels.h"

/* clang-format off */
static const struct { const struct kernel *dense, *sparse; } table[OP_COUNT] = {
    [OP_FILL] = {&fill_kernel},
    [OP_AXPBY] = {&axpby_kernel},
    [OP_ADD] = {&broadcast_kernel, &merge_kernel},
    [OP_SUB] = {&broadcast_kernel, &merge_kernel},
    [OP_MUL] = {&broadcast_kernel, &merge_kernel},
    [OP_DIV] = {&broadcast_kernel, &merge_kernel},
    [OP_MAP] = {&map_kernel, &map_kernel},
    [OP_SCALE] = {&scale_kernel, &scale_kernel},
    [OP_CAST] = {&cast_kernel, &cast_kernel},
    [OP_SPGEMM].sparse = &spgemm_kernel,
    [OP_SPSV].sparse = &spsv_kernel,
    [OP_ILU0].sparse = &factor_kernel,
    [OP_IC0].sparse = &factor_kernel,
    [OP_PRECONDITION].sparse = &factor_kernel,
    [OP_SOLVE].sparse = &solve_kernel,
    [OP_UPLOAD] = {&upload_kernel},
    [OP_WRITE] = {&write_kernel},
    [OP_READ] = {&read_kernel},
    [OP_ASSEMBLE] = {&assemble_kernel},
    [OP_INDICES] = {NULL, &indices_kernel},
    [OP_VALUES] = {NULL, &values_kernel},
    [OP_SET_VALUES] = {NULL, &set_values_kernel},
    [OP_TRANSPOSE] = {&dense_transpose_kernel, &sparse_transpose_kernel},
    [OP_TO_DENSE] = {&to_dense_kernel, &to_dense_kernel},
    [OP_TO_SPARSE] = {&to_sparse_kernel},
    [OP_PRUNE] = {NULL, &prune_kernel},
    [OP_TOPK] = {&dense_topk_kernel, &sparse_topk_kernel},
    [OP_TRIL] = {NULL, &triangle_kernel},
    [OP_TRIU] = {NULL, &triangle_kernel},
    [OP_SPLIT_LU] = {NULL, &split_lu_kernel},
    [OP_DIAGONAL] = {NULL, &diagonal_kernel},
    [OP_DIAGONAL_POSITIONS] = {NULL, &diagonal_kernel},
    [OP_SELECT] = {NULL, &select_kernel},
    [OP_PICK] = {NULL, &pick_kernel},
    [OP_STACK] = {NULL, &stack_kernel},
    [OP_GATHER] = {&gather_kernel},
    [OP_SCATTER] = {&scatter_kernel},
    [OP_SLICE] = {&window_kernel, &sparse_slice_kernel},
    [OP_PASTE] = {&window_kernel},
    [OP_COPY] = {&share_contents_kernel, &share_contents_kernel},
    [OP_RESHAPE] = {&share_contents_kernel},
};
/* clang-format on */

const struct kernel *shared_kernel(const struct request *request, spx_kind kind)
{
    return kind == SPX_SPARSE ? table[request->op].sparse : table[request->op].dense;
}
