/* submit(op, *operands, **options): any op of the op table that works on resident objects alone. */
#include "client/python/native/core.h"

static spx_status find_op(PyObject *name, enum op *out)
{
    for (enum op op = 0; op < OP_PUBLISH && PyUnicode_Check(name); op++)
        if ((op < OP_RELEASE || op > OP_SHARE) &&
            PyUnicode_CompareWithASCIIString(name, op_table[op].name) == 0) {
            *out = op;
            return SPX_OK;
        }
    return spx_fail(SPX_ERR_INVALID, "there is no such op");
}

static int factor_slot(PyObject *key)
{
    return PyUnicode_CompareWithASCIIString(key, "alpha") == 0  ? SLOT_ALPHA
           : PyUnicode_CompareWithASCIIString(key, "beta") == 0 ? SLOT_BETA
                                                                : -1;
}

/* Resident factors go to their slots of `operands`. */
static spx_status set_options(struct call *call, PyObject *options, PyObject **operands)
{
    const uint64_t allowed = op_table[call->request.op].options;
    PyObject *key, *value;

    for (Py_ssize_t at = 0; options && PyDict_Next(options, &at, &key, &value);) {
        if (PyObject_TypeCheck(value, resident_type) && factor_slot(key) >= 0)
            operands[factor_slot(key)] = value;
        else if (record_set(&option_record, &call->request, allowed, key, value) != SPX_OK)
            return request_blame(&call->request, SPX_ERR_INVALID);
    }
    return SPX_OK;
}

static bool hold_operands(struct visit *visit, struct call *call, PyObject *const *operands)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!operands[slot] || operands[slot] == Py_None)
            continue;
        if (slot < 2 && roles_are_output(request_roles(&call->request, slot)))
            call->out[slot] = &visit->made[slot];
        if (operands[slot] != Py_Ellipsis && !(call->in[slot] = visit_hold(visit, operands[slot])))
            return false;
    }
    return true;
}

/* Whether only the array that is being assigned to, and this visit, know of its contents. */
static bool is_private(const struct handle *handle)
{
    return handle->refs == 2 && (!handle->notes || PyDict_Size(handle->notes) == 0);
}

static void complete_call(const struct visit *visit, struct call *call)
{
    for (int slot = SLOT_ALPHA; slot < SLOT_COUNT; slot++)
        call_set_factor(call, slot, call->in[slot] ? SPX_RESIDENT(call->in[slot]) : NULL);
    call->client = visit->session->client;
    call->may_fall_short = true;
}

/* An output that is also read starts as a copy. */
static spx_status send_call(struct visit *visit, struct call *call)
{
    if (call->out[0] && call->in[0])
        SPX_TRY(spx_copy(call->out[0], call->in[0], NULL));
    SPX_TRY(call_submit(call));
    return call->request.keeps ? await_request(call->client, visit->done) : SPX_OK;
}

/* Under the GIL, so that no other thread comes to share the contents before the write is queued. Gives the
 * request's number, or 0 to leave it, and any error in it, to send_call. */
static uint64_t try_in_place(const struct visit *visit, struct call call)
{
    call.out[0] = &call.in[0];
    return is_private(visit->held[0]) && call_try_submit(&call) == SPX_OK ? call.request.sequence : 0;
}

/* A write that took effect must not raise, so earlier failures are then left for the next wait. */
static spx_status await_write(spx_client *client, uint64_t sequence)
{
    pthread_mutex_lock(&client->lock);

    const spx_status waited = client_await(client, sequence, -1);
    const bool has_failed = waited == SPX_OK && client_outcome(client, sequence) != SPX_OK;
    SPX_TRY(client_unlock(client, waited));
    return has_failed ? await_request(client, (spx_future){sequence}) : SPX_OK;
}

/* Arithmetic on like arrays overwrites a dead result, which saves the request that would release that one. */
static void reuse_spare(struct visit *visit, const struct call *call)
{
    const spx_object *a = call->in[1], *b = call->in[2];

    visit->is_product = call->request.op >= OP_ADD && call->request.op <= OP_DIV && !call->in[0] && a && b &&
                        a->meta.kind == SPX_DENSE && meta_equal(&a->meta, &b->meta);
    if (visit->is_product)
        visit->made[0] = spare_take(visit->session, &a->meta);
}

static PyObject *submit(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *options)
{
    const Py_ssize_t count = PyTuple_Size(arguments) - 1;
    PyObject *operands[SLOT_COUNT] = {0};
    struct visit visit = {0};
    struct call call;
    enum op op;

    if (count < 1 || count > MAX_OPERANDS || PyTuple_GetItem(arguments, 1) == Py_None)
        return raise_status(
            spx_fail(SPX_ERR_INVALID, "submit takes an op, its output and its other operands"));
    if (find_op(PyTuple_GetItem(arguments, 0), &op) != SPX_OK)
        return raise_status(SPX_ERR_INVALID);
    call_init(&call, op, &visit.done);
    for (Py_ssize_t slot = 0; slot < count; slot++)
        operands[slot] = PyTuple_GetItem(arguments, slot + 1);
    if (set_options(&call, options, operands) != SPX_OK)
        return raise_status(SPX_ERR_INVALID);
    if (!hold_operands(&visit, &call, operands) || !visit_join(&visit))
        return NULL;
    reuse_spare(&visit, &call);
    complete_call(&visit, &call);

    const uint64_t in_place = call.request.keeps && call.in[0] ? try_in_place(&visit, call) : 0;
    visit_begin(&visit);

    PyObject *result =
        visit_end(&visit, in_place ? await_write(call.client, in_place) : send_call(&visit, &call));
    if (!result || !in_place)
        return result;
    Py_DECREF(result);
    return Py_NewRef(operands[0]);
}

PyMethodDef submit_functions[] = {
    {"submit", (PyCFunction)(void (*)(void))submit, METH_VARARGS | METH_KEYWORDS},
    {0},
};
