/* Converts between NumPy's arrays and dtypes and the core's. */
#include "python/binding.h"

#include <string.h>

static const int type_numbers[] = {
    [GS_FLOAT16] = NPY_FLOAT16, [GS_FLOAT32] = NPY_FLOAT32, [GS_FLOAT64] = NPY_FLOAT64,
    [GS_INT32] = NPY_INT32,     [GS_INT64] = NPY_INT64,     [GS_BOOL] = NPY_BOOL};

PyObject *gs_py_numpy_dtype(gs_dtype dtype) {
    return (PyObject *)PyArray_DescrFromType(type_numbers[dtype]);
}

bool gs_py_find_dtype(PyArray_Descr *description, gs_dtype *dtype) {
    for (*dtype = 0; *dtype < GS_DTYPE_COUNT; ++*dtype)
        if (gs_dtypes[*dtype].kind == description->kind &&
            gs_dtypes[*dtype].size == (size_t)PyDataType_ELSIZE(description))
            return !PyTypeNum_ISUSERDEF(description->type_num);
    return false;
}

int gs_py_to_dtype(PyObject *object, void *dtype) {
    PyArray_Descr *description = NULL;
    bool is_valid = object != Py_None && PyArray_DescrConverter(object, &description) &&
                    gs_py_find_dtype(description, dtype) && gs_is_stored(*(gs_dtype *)dtype);
    Py_XDECREF((PyObject *)description);
    bool has_other_cause = PyErr_Occurred() && (PyErr_ExceptionMatches(PyExc_MemoryError) ||
                                                !PyErr_ExceptionMatches(PyExc_Exception));
    if (!is_valid && !has_other_cause) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError,
                     "dtype must be float16 ('half'), float32 ('single'), float64 ('double'), "
                     "int32, int64 or bool, not %R",
                     object);
    }
    return is_valid;
}

int gs_py_to_optional_dtype(PyObject *object, void *dtype) {
    *(gs_dtype *)dtype = GS_NO_DTYPE;
    return object == Py_None || gs_py_to_dtype(object, dtype);
}

bool gs_py_host_array(PyObject *object, const char *name, gs_host_array *view) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || !gs_py_find_dtype(PyArray_DESCR(array), &view->dtype)) {
        PyErr_Format(PyExc_TypeError, "%s must be a NumPy array of real numbers", name);
        return false;
    }
    view->data = PyArray_DATA(array);
    view->swapped = PyArray_ISBYTESWAPPED(array);
    view->shape.dimensions = PyArray_NDIM(array);
    for (int axis = 0; axis < view->shape.dimensions; axis++) {
        view->shape.extent[axis] = (size_t)PyArray_DIM(array, axis);
        view->stride[axis] = PyArray_STRIDE(array, axis);
    }
    return true;
}

bool gs_py_run(PyObject *object, const char *name, size_t length, gs_run *run) {
    gs_host_array view;
    if (!gs_py_host_array(object, name, &view))
        return false;
    if (view.shape.dimensions != 1) {
        PyErr_Format(PyExc_ValueError, "%s must have one dimension, not %d", name,
                     view.shape.dimensions);
        return false;
    }
    if (view.shape.extent[0] != length) {
        PyErr_Format(PyExc_ValueError, "%s has %zu rows, but X has %zu", name, view.shape.extent[0],
                     length);
        return false;
    }
    *run = (gs_run){view.data, view.stride[0], view.dtype, view.swapped};
    return true;
}

const void *gs_py_packed(PyObject *object, const char *name, gs_dtype dtype, size_t count) {
    gs_host_array view;
    if (!gs_py_host_array(object, name, &view))
        return NULL;
    PyArrayObject *array = (PyArrayObject *)object;
    if (view.dtype == dtype && PyArray_ISCARRAY_RO(array) && (size_t)PyArray_SIZE(array) == count)
        return view.data;
    PyErr_Format(PyExc_ValueError, "%s must hold %zu elements of %s, in C order", name, count,
                 gs_dtypes[dtype].name);
    return NULL;
}

const void *gs_py_packed_copy(PyObject *object, const char *name, gs_dtype dtype, size_t count,
                              gs_arena *arena) {
    const void *shared = gs_py_packed(object, name, dtype, count);
    if (!shared)
        return NULL;
    void *copy = gs_arena_alloc_raw(arena, count, gs_dtypes[dtype].size);
    return copy ? memcpy(copy, shared, count * gs_dtypes[dtype].size) : PyErr_NoMemory();
}

size_t gs_py_row_count(PyObject *object) {
    bool has_rows = PyArray_Check(object) && PyArray_NDIM((PyArrayObject *)object) > 0;
    return has_rows ? (size_t)PyArray_DIM((PyArrayObject *)object, 0) : 0;
}

PyObject *gs_py_new_ndarray(gs_dtype dtype, const gs_shape *shape) {
    npy_intp extent[GS_MAX_DIMENSIONS];
    for (int axis = 0; axis < shape->dimensions; axis++)
        extent[axis] = (npy_intp)shape->extent[axis];
    return PyArray_SimpleNew(shape->dimensions, extent, type_numbers[dtype]);
}

PyObject *gs_py_rows_to_dict(PyObject *ndarray, const char *const *names, int count) {
    PyObject *rows = PyDict_New();
    for (int i = 0; rows && i < count; i++) {
        PyObject *row = PySequence_GetItem(ndarray, i);
        if (!row || PyDict_SetItemString(rows, names[i], row) < 0)
            Py_CLEAR(rows);
        Py_XDECREF(row);
    }
    return rows;
}
