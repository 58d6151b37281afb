/* dot and reduce as lines to fold. */
#include "kernels/folding.h"

static void describe_dense(const spx_meta *meta, spx_axis axis, struct folding *folding)
{
    const bool is_contiguous = (axis == SPX_BY_ROW) == (meta->order == SPX_ROW_MAJOR);

    folding->length = axis == SPX_OVERALL  ? meta_elements(meta)
                      : axis == SPX_BY_ROW ? meta_cols(meta)
                                           : meta_rows(meta);
    folding->line_stride = is_contiguous ? folding->length : 1;
    folding->stride = is_contiguous || folding->lines == 1 ? 1 : folding->lines;
}

static int fold_for(const struct request *request, bool is_sparse)
{
    if (request->op == OP_DOT)
        return request->is_plain ? FOLD_PLAIN_DOT : FOLD_DOT;
    if (request->reduction == SPX_COUNT && is_sparse)
        return FOLD_LENGTH;
    return request->reduction == SPX_COUNT_NONZERO ? SPX_COUNT : (int)request->reduction;
}

spx_status task_folding(struct context *context, const struct task *task, struct folding *out,
                        struct pattern **rows)
{
    const struct request *request = task->request;
    const struct operand *a = &task->operands[1];
    const bool is_dot = request->op == OP_DOT;
    const spx_axis axis = is_dot ? SPX_OVERALL : request->axis;
    struct matrix *matrix = a->contents->matrix;

    *rows = NULL;
    *out = (struct folding){task->operands[0].data, a->data, task->operands[is_dot ? 2 : 1].data,
                            fold_for(request, matrix != NULL), meta_elements(task->operands[0].meta)};
    describe_dense(a->meta, axis, out);
    if (!matrix)
        return SPX_OK;
    if (axis != SPX_OVERALL) {
        SPX_TRY(operand_matrix(context, a, axis == SPX_BY_COL, false, &matrix));
        *rows = matrix->pattern;
    }
    out->x = out->y = matrix->values;
    out->full_length = out->length;
    out->length = matrix->pattern->nnz;
    return SPX_OK;
}
