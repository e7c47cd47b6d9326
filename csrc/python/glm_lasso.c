/* Choosing how to fit a lasso. */
#include "python/glm.h"

#include "models/glm/fit/lasso_search.h"

static PyObject *prefers_matrix_free(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core;
    if (!PyArg_ParseTuple(arguments, "O!:prefers_matrix_free", state->glm_type, &core))
        return NULL;
    return PyBool_FromLong(gs_prefers_matrix_free(gs_py_model(core)));
}

PyMethodDef gs_py_lasso_functions[] = {
    {"prefers_matrix_free", prefers_matrix_free, METH_VARARGS, NULL},
    {0},
};
