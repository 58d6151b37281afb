/* Objects into and out of the daemon: by their bytes, or by name. */
#include "client/python/native/core.h"

#include "client/transfer.h"

static spx_status upload_bytes(struct visit *visit, const spx_meta *meta, const Py_buffer *bytes)
{
    spx_dense host = {meta->dtype, meta->order, meta->ndim, .data = bytes->buf};

    if ((size_t)bytes->len != meta_bytes(meta))
        return spx_fail(SPX_ERR_SHAPE, "a %s does not have %zd bytes", meta_text(meta).text, bytes->len);
    memcpy(host.shape, meta->shape, sizeof host.shape);
    return spx_dense_upload(visit->session->client, &visit->made[0], &host, &visit->done);
}

static PyObject *upload(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *options)
{
    struct visit visit = {0};
    Py_buffer bytes;
    spx_meta meta;

    const spx_status status = meta_from_dict(options, SPX_DENSE, &meta);
    if (status != SPX_OK)
        return raise_status(status);
    if (!PyArg_ParseTuple(arguments, "y*", &bytes))
        return NULL;

    PyObject *array = visit_begin(&visit) ? visit_end(&visit, upload_bytes(&visit, &meta, &bytes)) : NULL;
    PyBuffer_Release(&bytes);
    return array;
}

/* Takes one to three pairs of an array and the memory for it. */
static PyObject *download(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    enum { MOST_PAIRS = 3 };
    const size_t count = (size_t)PyTuple_Size(arguments);
    struct visit visit = {0};
    struct host_array wanted[MOST_PAIRS];
    PyObject *arrays[MOST_PAIRS], *none = NULL;
    Py_buffer bytes[MOST_PAIRS];
    size_t held = 0;

    if (!PyArg_ParseTuple(arguments, "(Ow*)|(Ow*)(Ow*)", &arrays[0], &bytes[0], &arrays[1], &bytes[1],
                          &arrays[2], &bytes[2]))
        return NULL;
    for (spx_object *x; held < count && (x = visit_hold(&visit, arrays[held])); held++)
        wanted[held] = (struct host_array){x, bytes[held].buf, (size_t)bytes[held].len};
    if (held == count && visit_begin(&visit))
        none = visit_end(&visit, transfer_down(wanted, count));
    for (size_t i = 0; i < count; i++)
        PyBuffer_Release(&bytes[i]);
    return none;
}

static PyObject *publish(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct visit visit = {0};
    PyObject *resident;
    const char *name;
    int sharing, is_volatile;

    if (!PyArg_ParseTuple(arguments, "Osip", &resident, &name, &sharing, &is_volatile))
        return NULL;

    spx_object *object = visit_hold(&visit, resident);
    if (!object || !visit_begin(&visit))
        return NULL;

    spx_status status = await_request(visit.session->client, visit.held[0]->made);
    if (status == SPX_OK)
        status = spx_publish(object, name, &(spx_publishing){(spx_sharing)sharing, is_volatile});

    const unsigned long long version = spx_object_version(object);
    Py_XDECREF(visit_end(&visit, status));
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLongLong(version);
}

static PyObject *open_name(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct visit visit = {0};
    unsigned long long version;
    const char *name;

    if (!PyArg_ParseTuple(arguments, "sK", &name, &version) || !visit_begin(&visit))
        return NULL;

    const spx_status status = spx_open_version(visit.session->client, &visit.made[0], name, version);
    version = spx_object_version(visit.made[0]);

    PyObject *opened = visit_end(&visit, status);
    return opened ? Py_BuildValue("(NK)", opened, version) : NULL;
}

static PyObject *remove_name(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct visit visit = {0};
    const char *name;

    if (!PyArg_ParseTuple(arguments, "s", &name) || !visit_begin(&visit))
        return NULL;
    return visit_end(&visit, spx_remove(visit.session->client, name));
}

static PyObject *list_names(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    struct visit visit = {0};
    spx_listing *listings = NULL;
    size_t count = 0;

    if (!visit_begin(&visit))
        return NULL;
    Py_XDECREF(visit_end(&visit, spx_list(visit.session->client, &listings, &count)));

    PyObject *list = PyErr_Occurred() ? NULL : records_to_list(&listing_record, listings, count);
    free(listings);
    return list;
}

PyMethodDef transfer_functions[] = {
    {"upload", (PyCFunction)(void (*)(void))upload, METH_VARARGS | METH_KEYWORDS},
    {"download", download, METH_VARARGS},
    {"publish", publish, METH_VARARGS},
    {"open", open_name, METH_VARARGS},
    {"remove", remove_name, METH_VARARGS},
    {"list_names", list_names, METH_NOARGS},
    {0},
};
