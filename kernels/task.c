/* What kernels ask of their task. */
#include "kernels/task.h"

#include "kernels/transpose.h"

#include <assert.h>

spx_status operand_matrix(struct context *context, const struct operand *operand, bool transpose,
                          bool conjugate, struct matrix **out)
{
    const struct contents *contents = operand->contents;

    return matrix_oriented(context, contents->matrix, transpose != contents->transposed, conjugate, out);
}

void task_set_matrix(struct task *task, int slot, struct matrix *matrix)
{
    assert(!task->results[slot].matrix);
    task->results[slot].matrix = matrix_ref(matrix);
}

spx_status task_share_pattern(struct context *context, struct task *task, struct pattern *pattern)
{
    struct operand *out = &task->operands[0];
    struct matrix *matrix;

    SPX_TRY(matrix_create(context, pattern, out->meta->dtype, NULL, &matrix));
    task_set_matrix(task, 0, matrix);
    out->buffer = matrix->values_buffer;
    out->data = matrix->values;
    return SPX_OK;
}

spx_status task_copy(struct context *context, struct task *task, struct copy copy)
{
    if (context->may_wait)
        return context->backend->copy(context, &copy, 1);
    assert(task->copy_count < SPX_COUNT_OF(task->copies));
    task->copies[task->copy_count++] = copy;
    return SPX_OK;
}

spx_status task_share_buffer(struct context *context, struct task *task, int slot, struct buffer *buffer)
{
    struct operand *out = &task->operands[slot];
    const size_t size = meta_bytes(out->meta);

    if (!out->buffer && !buffer->close_region) {
        task->results[slot].buffer = buffer_ref(buffer);
        return SPX_OK;
    }
    if (!out->buffer) {
        SPX_TRY(allocator_take(&context->device->allocator, context->account, size, context->may_wait,
                               &task->results[slot].buffer));
        out->buffer = task->results[slot].buffer;
    }
    return out->buffer == buffer
               ? SPX_OK
               : task_copy(context, task, (struct copy){out->buffer->data, buffer->data, size});
}

struct scalar task_scalar(const struct task *task, int slot)
{
    const struct factor *factor = slot == SLOT_ALPHA ? &task->request->alpha : &task->request->beta;

    return (struct scalar){factor->re, factor->im, task->operands[slot].data};
}
