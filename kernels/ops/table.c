/* Which shared kernel serves an op, by the kind of its first input. An op without inputs counts as dense. */
#include "kernels/ops/kernels.h"

/* clang-format off */
static const struct { const struct kernel *dense, *sparse; } table[OP_COUNT] = {
    [OP_ADD] = {NULL, &merge_kernel},
    [OP_SUB] = {NULL, &merge_kernel},
    [OP_MUL] = {NULL, &merge_kernel},
    [OP_DIV] = {NULL, &merge_kernel},
    [OP_UPLOAD] = {&upload_kernel},
    [OP_WRITE] = {&write_kernel},
    [OP_READ] = {&read_kernel},
    [OP_COPY] = {&share_contents_kernel, &share_contents_kernel},
    [OP_RESHAPE] = {&share_contents_kernel},
};
/* clang-format on */

const struct kernel *shared_kernel(const struct request *request, spx_kind kind)
{
    return kind == SPX_SPARSE ? table[request->op].sparse : table[request->op].dense;
}
