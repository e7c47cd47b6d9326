/* Begins and ends a call of a linear algebra routine, and collects its results. */
#include "python/linalg.h"

#include "linalg/entries.h"

gs_workspace *gs_py_routine_begin(gs_py_routine *r, PyObject *module, const gs_array *a,
                                  const gs_array *b, gs_shape_requirement requirement,
                                  bool device_needs_lapack) {
    if ((device_needs_lapack || !gs_array_device(a)->opencl) && !gs_py_load_lapack())
        return NULL;
    r->state = PyModule_GetState(module);
    r->count = 0;
    gs_stacks_begin(&r->stacks, a, b, requirement, gs_py_begin(&r->call));
    return &r->stacks.work;
}

void gs_py_routine_add_result(gs_py_routine *r, gs_matrix result, int dropped) {
    gs_stacks_rounded_result(&r->stacks, &r->results[r->count++], result, dropped);
}

void gs_py_routine_add_result_as(gs_py_routine *r, gs_matrix result, gs_dtype dtype, int dropped) {
    gs_stacks_result(&r->stacks, &r->results[r->count++],
                     gs_as_type(&r->stacks.work, result, dtype), dropped);
}

bool gs_py_warn_of_notice(const gs_py_state *state, const gs_workspace *w) {
    if (!w->notice[0])
        return true;
    PyObject *text = PyUnicode_FromFormat("%s", w->notice);
    PyObject *result = text ? gs_py_forward(state, "warn", text, PyExc_RuntimeWarning, NULL) : NULL;
    Py_XDECREF(text);
    Py_XDECREF(result);
    return result != NULL;
}

PyObject *gs_py_routine_end(gs_py_routine *r) {
    gs_status status = gs_workspace_end(&r->stacks.work);
    PyObject *tuple =
        gs_py_end(&r->call, status, r->state) && gs_py_warn_of_notice(r->state, &r->stacks.work)
            ? PyTuple_New(r->count)
            : NULL;
    for (int i = 0; i < r->count; i++) {
        PyObject *item = tuple ? gs_py_as_scalar(gs_py_wrap_array(r->state, &r->results[i])) : NULL;
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
        gs_array_release(&r->results[i]);
    }
    return tuple;
}
