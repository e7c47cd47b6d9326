/* Bindings for coding a column of integer ids. */
#include "python/binding.h"

#include "design/ids.h"

static int to_ids(PyObject *object, void *result) {
    gs_ids *ids = result;
    ids->count = gs_py_row_count(object);
    if (!gs_py_run(object, "ids", ids->count, &ids->values))
        return 0;
    char kind = gs_dtypes[ids->values.dtype].kind;
    if ((kind == 'i' || kind == 'u') && ids->values.dtype != GS_UINT64)
        return 1;
    PyErr_Format(PyExc_TypeError, "ids must be integers that int64 holds, not %s",
                 gs_dtypes[ids->values.dtype].name);
    return 0;
}

static PyObject *id_range(PyObject *module, PyObject *arguments) {
    gs_ids ids = {0};
    if (!PyArg_ParseTuple(arguments, "O&", to_ids, &ids))
        return NULL;
    if (!ids.count)
        return PyErr_Format(PyExc_ValueError, "there are no ids");
    int64_t least, greatest;
    gs_py_call call;
    gs_status status = gs_ids_range(&ids, &least, &greatest, gs_py_begin(&call));
    if (!gs_py_end(&call, status, PyModule_GetState(module)))
        return NULL;
    return Py_BuildValue("LL", (long long)least, (long long)greatest);
}

static PyObject *mark_ids(PyObject *module, PyObject *arguments) {
    gs_ids ids = {0};
    long long first;
    int span;
    if (!PyArg_ParseTuple(arguments, "O&Li", to_ids, &ids, &first, &span))
        return NULL;
    if (span < 0)
        return PyErr_Format(PyExc_ValueError, "the span must be 0 or more, not %d", span);
    ids.first = first;
    ids.span = (size_t)span;
    PyObject *occurs = gs_py_new_ndarray(GS_BOOL, &(gs_shape){1, {ids.span}});
    if (!occurs)
        return NULL;
    uint8_t *data = gs_py_data(occurs);
    gs_py_call call;
    gs_status status = gs_ids_mark(&ids, data, gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), occurs);
}

static PyObject *recode_ids(PyObject *module, PyObject *arguments) {
    gs_ids ids = {0}, table = {0};
    long long first;
    PyObject *object;
    if (!PyArg_ParseTuple(arguments, "O&LO", to_ids, &ids, &first, &object) ||
        !to_ids(object, &table))
        return NULL;
    ids.first = first;
    ids.span = table.count;
    gs_dtype dtype = table.values.dtype;
    const void *entries = gs_py_packed(object, "table", dtype, table.count);
    npy_intp length = (npy_intp)ids.count;
    int type = PyArray_TYPE((PyArrayObject *)object);
    PyObject *codes = entries ? PyArray_SimpleNew(1, &length, type) : NULL;
    if (!codes)
        return NULL;
    void *data = gs_py_data(codes);
    gs_py_call call;
    gs_status status =
        gs_ids_recode(&ids, entries, gs_dtypes[dtype].size, data, gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), codes);
}

/* Returns the set's ids, sorted. */
static PyObject *sorted_members(const gs_id_set *set) {
    PyObject *members = gs_py_new_ndarray(GS_INT64, &(gs_shape){1, {set->count}});
    if (!members)
        return NULL;
    gs_id_set_list(set, gs_py_data(members));
    if (PyArray_Sort((PyArrayObject *)members, 0, NPY_QUICKSORT) != 0)
        Py_CLEAR(members);
    return members;
}

/* Returns each row's code, and the distinct ids in ascending order. */
static PyObject *hash_ids(PyObject *module, PyObject *arguments) {
    gs_ids ids = {0};
    if (!PyArg_ParseTuple(arguments, "O&", to_ids, &ids))
        return NULL;
    const gs_py_state *state = PyModule_GetState(module);
    gs_arena arena = {0};
    gs_id_set set;
    gs_py_call call;
    gs_status status = gs_ids_collect(&ids, &set, &arena, gs_py_begin(&call));
    PyObject *members = gs_py_end(&call, status, state) ? sorted_members(&set) : NULL;
    PyObject *codes = members ? gs_py_new_ndarray(GS_INT64, &(gs_shape){1, {ids.count}}) : NULL;
    if (codes) {
        int64_t *sorted = gs_py_data(members), *data = gs_py_data(codes);
        status = gs_ids_rank(&ids, &set, sorted, data, gs_py_begin(&call));
        codes = gs_py_result(&call, status, state, codes);
    }
    gs_arena_free(&arena);
    PyObject *pair = codes ? PyTuple_Pack(2, codes, members) : NULL;
    Py_XDECREF(codes);
    Py_XDECREF(members);
    return pair;
}

PyMethodDef gs_py_id_functions[] = {{"id_range", id_range, METH_VARARGS, NULL},
                                    {"mark_ids", mark_ids, METH_VARARGS, NULL},
                                    {"recode_ids", recode_ids, METH_VARARGS, NULL},
                                    {"hash_ids", hash_ids, METH_VARARGS, NULL},
                                    {0}};
