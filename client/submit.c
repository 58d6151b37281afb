/* From a call's handles to a checked request. Every public call that sends one comes through here. */
#include "client/client.h"

#include <stdlib.h>
#include <string.h>

void call_init(struct call *call, enum op op, spx_future *done)
{
    memset(&call->out, 0, sizeof *call - offsetof(struct call, out));
    request_init(&call->request, op);
    call->done = done;
}

void call_begin(struct call *call, enum op op, spx_object **out, spx_object *const *in, spx_future *done)
{
    call_init(call, op, done);
    call->out[0] = out;
    for (int slot = 1; slot < MAX_OPERANDS; slot++)
        call->in[slot] = in[slot - 1];
}

void call_set_factor(struct call *call, int slot, const spx_scalar *scalar)
{
    struct factor *factor = slot == SLOT_ALPHA ? &call->request.alpha : &call->request.beta;

    if (!scalar)
        return;
    call->in[slot] = scalar->resident;
    *factor = scalar->resident ? (struct factor){.id = scalar->resident->id}
                               : (struct factor){scalar->re, scalar->im};
}

static spx_object *operand(const struct call *call, int slot)
{
    return slot < 2 && call->out[slot] ? *call->out[slot] : call->in[slot];
}

/* After a fork or a reconnection, asks for the same version again. If it is gone, that surfaces at the next
 * wait. */
static spx_status revive(spx_object *object, const char *name)
{
    spx_client *client = object->client;
    struct request request;

    if (object->shared)
        return spx_fail(
            SPX_ERR_STALE,
            "%s is a shared array of the parent process or of an earlier connection; make a new one", name);
    if (!object->name)
        return spx_fail(SPX_ERR_STALE,
                        "%s belongs to the parent process or to an earlier connection; only what is "
                        "published carries over",
                        name);
    request_init(&request, OP_OPEN);
    request.ids[0] = object->id;
    request.name = (struct bytes){object->name, strlen(object->name)};
    request.version = (int64_t)object->version;
    SPX_TRY(client_await_room(client, false));
    object->epoch = client->epoch;
    if (object->value_order == ORDER_OF_UPLOAD)
        object->value_order = ORDER_IS_LOST;
    return client_send(client, &request, OPTION(NAME) | OPTION(VERSION), (struct pending){0});
}

static spx_status check_handles(struct call *call)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        spx_object *object = operand(call, slot);
        const char *name = object ? request_slot_name(&call->request, slot) : NULL;

        if (object && !name)
            return spx_fail(SPX_ERR_INVALID, "it takes no such operand");
        if (object && object->client != call->client)
            return spx_fail(SPX_ERR_INVALID,
                            "%s belongs to another client; publish it there and open it here", name);
        if (object && object->epoch != call->client->epoch)
            SPX_TRY(revive(object, name));
    }
    return SPX_OK;
}

/* Of the call's sparse output. */
static enum value_order value_order_after(const struct call *call)
{
    const enum op op = call->request.op;

    if (op == OP_COPY || op == OP_SET_VALUES)
        return call->in[1]->value_order;
    return op == OP_ASSEMBLE ? ORDER_OF_UPLOAD : ORDER_OF_CSR;
}

static spx_status check_value_order(const struct call *call)
{
    if (call->request.op != OP_SET_VALUES || call->request.csr_order ||
        value_order_after(call) != ORDER_IS_LOST)
        return SPX_OK;
    return spx_fail(SPX_ERR_STALE, "the order of A's upload did not survive a fork or a reconnection; "
                                   "give the values in CSR order, and set csr_order");
}

static void note_output(spx_object *object, const spx_meta *meta, const struct call *call)
{
    if (!meta_equal(&object->meta, meta)) /* other threads may be reading it */
        object->meta = *meta;
    object->value_order = value_order_after(call);
    object->producer = call->request.sequence;
    object->nnz = -1;
    free(object->name);
    object->name = NULL;
}

/* `made` are the outputs that had no handle. */
static spx_status check_and_send(struct call *call, spx_object *const *made, struct expectation *expectation)
{
    struct request *request = &call->request;
    struct pending pending = {.expectation = expectation,
                              .may_fall_short = call->may_fall_short,
                              .brings_descriptor = request->op == OP_SHARE};
    const spx_meta *bound[SLOT_COUNT];
    struct inference inference;
    uint64_t options;

    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const spx_object *object = operand(call, slot);

        bound[slot] = object ? &object->meta : NULL;
        if (slot < MAX_OPERANDS)
            request->ids[slot] = object ? object->id : slot < 2 && made[slot] ? made[slot]->id : 0;
    }
    request->deadline_us = call->client->deadline_us;
    SPX_TRY(request_options(request, &options));
    SPX_TRY(request_infer(request, bound, &inference));
    SPX_TRY(check_value_order(call));
    for (int slot = 0; slot < 2; slot++)
        pending.sparse_ids[slot] = inference.out[slot].kind == SPX_SPARSE ? request->ids[slot] : 0;
    pending.solution_id = request->op == OP_SOLVE ? request->ids[SOLVE_X] : 0;
    SPX_TRY(client_send(call->client, request, options, pending));
    if (pending.solution_id) {
        call->client->objects[pending.solution_id]->solve = request->sequence;
        call->client->objects[pending.solution_id]->outcome = (spx_outcome){SPX_RUNNING, .residual = 1};
    }
    for (int slot = 0; slot < 2; slot++)
        if (call->out[slot] && inference.out[slot].kind != SPX_NONE)
            note_output(call->client->objects[request->ids[slot]], &inference.out[slot], call);
    return SPX_OK;
}

static spx_status send_call(struct call *call, struct expectation *expectation)
{
    spx_object *made[2] = {0};
    spx_status status = SPX_OK;

    SPX_TRY(check_handles(call));
    SPX_TRY(client_await_room(call->client, !call->is_part && !call->waits));
    for (int slot = 0; slot < 2 && status == SPX_OK; slot++)
        if (call->out[slot] && !*call->out[slot])
            status = object_create(call->client, &made[slot]);
    if (status == SPX_OK)
        status = check_and_send(call, made, expectation);
    for (int slot = 0; slot < 2; slot++) {
        if (status != SPX_OK)
            object_destroy(made[slot]);
        else if (made[slot])
            *call->out[slot] = made[slot];
    }
    return status;
}

static spx_status submit(struct call *call)
{
    const bool waits = call->waits;
    struct expectation expectation;

    if (waits)
        expectation = (struct expectation){call->read, call->target};

    const spx_status status = send_call(call, waits ? &expectation : NULL);
    if (status != SPX_OK)
        return request_blame(&call->request, status);
    if (call->done)
        call->done->sequence = call->request.sequence;
    if (!waits) {
        client_flush(call->client); /* it is submitted; a lost connection surfaces at the next call */
        return SPX_OK;
    }

    const spx_status waited = client_await(call->client, call->request.sequence, -1);
    if (waited != SPX_OK) {
        if (call->client->answered < call->request.sequence)
            call->client->pending[call->request.sequence % SPX_MAX_IN_FLIGHT].is_abandoned = true;
        return waited;
    }
    return expectation.status == SPX_OK ? SPX_OK : spx_fail(expectation.status, "%s", expectation.message);
}

spx_status call_submit(struct call *call)
{
    for (int slot = 0; slot < SLOT_COUNT && !call->client; slot++)
        call->client = operand(call, slot) ? operand(call, slot)->client : NULL;
    if (!call->client)
        return request_blame(&call->request, fail_null("the client, or every operand,"));
    pthread_mutex_lock(&call->client->lock);
    return client_unlock(call->client, submit(call));
}

spx_status call_try_submit(struct call *call)
{
    spx_client *client = call->client;

    pthread_mutex_lock(&client->lock);
    if (client->submitted - client->answered >= SPX_MAX_IN_FLIGHT - SLOT_COUNT) /* each may be opened anew */
        return client_unlock(client, SPX_ERR_AGAIN);
    return client_unlock(client, send_call(call, NULL));
}

spx_status client_check_room(spx_client *client, uint64_t sequence)
{
    if (!client->config.nonblocking)
        return SPX_OK;
    pthread_mutex_lock(&client->lock);

    const spx_status status = client_await_room(client, true);
    return client_unlock(client, status == SPX_OK ? client_await(client, sequence, 0) : status);
}
