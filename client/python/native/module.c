/* spx._core: libspx for the spx package, on Python's stable ABI. _core.pyi describes it. */
#include "client/python/native/core.h"

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "spx._core", .m_size = -1};
    PyMethodDef *const tables[] = {index_functions, session_functions, resident_functions, submit_functions,
                                   transfer_functions};
    PyObject *module = PyModule_Create(&definition);
    bool is_sound = module && resident_add_type(module) && recycle_init() && matvec_init() &&
                    PyModule_AddStringConstant(module, "version", SPX_VERSION) == 0;

    for (size_t i = 0; is_sound && i < SPX_COUNT_OF(tables); i++)
        is_sound = PyModule_AddFunctions(module, tables[i]) == 0;
    if (!is_sound)
        Py_CLEAR(module);
    return module;
}
