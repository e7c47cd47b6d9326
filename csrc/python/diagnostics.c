/* The function diagnose(draws), which computes ESS, R-hat and the other MCMC diagnostics. */
#include "python/binding.h"

#include "infer/mcmc/diagnostics.h"

static PyObject *diagnose(const gs_py_state *state, PyArrayObject *values) {
    size_t chains = (size_t)PyArray_DIM(values, 0), draws = (size_t)PyArray_DIM(values, 1);
    size_t parameters = (size_t)PyArray_DIM(values, 2);
    if (chains == 0 || draws == 0)
        return PyErr_Format(PyExc_ValueError, "there are no draws");
    PyObject *results =
        gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){2, {GS_DIAGNOSTIC_COUNT, parameters}});
    if (!results)
        return NULL;
    gs_py_call call;
    gs_status status = gs_diagnose(PyArray_DATA(values), chains, draws, parameters,
                                   gs_py_data(results), gs_py_begin(&call));
    PyObject *named = gs_py_end(&call, status, state)
                          ? gs_py_rows_to_dict(results, gs_diagnostic_names, GS_DIAGNOSTIC_COUNT)
                          : NULL;
    Py_DECREF(results);
    return named;
}

PyObject *gs_py_diagnose(PyObject *module, PyObject *draws) {
    PyObject *values = PyArray_FROMANY(draws, NPY_FLOAT64, 3, 3, NPY_ARRAY_IN_ARRAY);
    PyObject *result = values ? diagnose(PyModule_GetState(module), (PyArrayObject *)values) : NULL;
    Py_XDECREF(values);
    return result;
}
