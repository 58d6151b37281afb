/* Checking NumPy's usual indices and halving their size, in one pass. */
#include "client/python/native/core.h"

/* True if all lie in [0, extent). One that does not leaves the top bit set in itself or in its distance from
 * the last place. */
static bool narrow_all(int32_t *restrict out, const uint64_t *restrict in, size_t count, uint64_t extent)
{
    uint64_t signs = 0;

    for (size_t i = 0; i < count; i++) {
        signs |= in[i] | (extent - 1 - in[i]);
        out[i] = (int32_t)in[i];
    }
    return signs >> 63 == 0;
}

/* Takes aligned i32 to fill, as many aligned i64, and the extent. */
static PyObject *narrow_indices(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Py_buffer out, in;
    int extent;

    if (!PyArg_ParseTuple(arguments, "w*y*i", &out, &in, &extent))
        return NULL;

    const bool are_sound =
        in.len == 2 * out.len && narrow_all(out.buf, in.buf, (size_t)out.len / sizeof(int32_t), extent);
    PyBuffer_Release(&out);
    PyBuffer_Release(&in);
    return PyBool_FromLong(are_sound);
}

PyMethodDef index_functions[] = {{"narrow_indices", narrow_indices, METH_VARARGS}, {0}};
