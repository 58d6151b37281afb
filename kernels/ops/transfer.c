/* Bytes into and out of dense arrays: through a region on the actor, or inline on a lane. */
#include "kernels/ops/kernels.h"

static spx_status launch_copies(struct context *context, struct task *const *tasks, size_t count)
{
    struct copy copies[MAX_GROUP];

    for (size_t t = 0; t < count; t++) {
        const struct request *request = tasks[t]->request;
        const bool reads = request->op == OP_READ;
        char *region = tasks[t]->operands[reads ? 0 : 1].data,
             *array = tasks[t]->operands[reads ? 1 : 0].data;

        if (!region)
            return SPX_OK; /* an inline task, which is alone and done */
        region += request->region_offset;
        array += request->offset;
        copies[t] = (struct copy){reads ? region : array, reads ? array : region, (size_t)request->size};
    }
    return context->backend->copy(context, copies, count);
}

static spx_status prepare_write(struct context *context, struct task *task)
{
    const struct request *request = task->request;

    task->cost_bytes = (size_t)request->size;
    if (task->operands[1].meta)
        return task->operands[0].buffer != task->operands[1].buffer
                   ? SPX_OK
                   : spx_fail(SPX_ERR_INVALID, "x and the region must differ");
    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    return context_copy_host(context, (char *)task->operands[0].data + request->offset, task->inline_bytes,
                             request->data.size);
}

/* The rest is zeroed, since recycled memory holds other clients' data. */
static spx_status prepare_upload(struct context *context, struct task *task)
{
    const struct operand *x = &task->operands[0];
    const size_t given = (size_t)task->request->size + task->request->data.size,
                 rest = meta_bytes(x->meta) - given;

    SPX_TRY(prepare_write(context, task));
    task->cost_bytes += rest / 32; /* zeroing is that much faster than PCIe */
    return rest ? task_copy(context, task, (struct copy){(char *)x->data + given, NULL, rest}) : SPX_OK;
}

static spx_status prepare_read(struct context *context, struct task *task)
{
    const struct request *request = task->request;

    task->cost_bytes = (size_t)request->size;
    if (task->operands[0].meta)
        return task->operands[0].buffer != task->operands[1].buffer
                   ? SPX_OK
                   : spx_fail(SPX_ERR_INVALID, "x and the region must differ");
    if (!context->may_wait)
        return SPX_ERR_AGAIN;
    return context_copy_host(context, task->inline_bytes, (char *)task->operands[1].data + request->offset,
                             (size_t)request->size);
}

/* copy and reshape: the output shares the input's contents until either is written. */
static spx_status prepare_share(struct context *context, struct task *task)
{
    const struct operand *in = &task->operands[1];

    if (in->meta->kind == SPX_DENSE)
        return task_share_buffer(context, task, 0, in->buffer);
    task->results[0] = contents_share(in->contents);
    return SPX_OK;
}

const struct kernel upload_kernel = {.prepare = prepare_upload, .launch = launch_copies, .is_transfer = true};
const struct kernel write_kernel = {.prepare = prepare_write, .launch = launch_copies, .is_transfer = true};
const struct kernel read_kernel = {.prepare = prepare_read, .launch = launch_copies, .is_transfer = true};
const struct kernel share_contents_kernel = {.prepare = prepare_share, .shares_output = true};
