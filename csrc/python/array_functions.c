/* The core's array functions, which gpustat's Python code calls after it has parsed the user's
 * arguments. No argument can make them access memory outside an array. */
#include "python/array.h"

#include "array/indexed.h"
#include "array/reduce.h"
#include "array/scan.h"
#include "array/sequence.h"
#include "array/transfer.h"
#include "array/view.h"
#include "base/size.h"

static PyObject *value_error(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return NULL;
}

/* Reads a tuple with an integer for each axis. Returns the tuple's length, or -1 on error. */
static int read_by_axis(PyObject *tuple, ptrdiff_t *values) {
    if (!PyTuple_Check(tuple)) {
        PyErr_Format(PyExc_TypeError, "expected a tuple, not %R", (PyObject *)Py_TYPE(tuple));
        return -1;
    }
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > GS_MAX_DIMENSIONS)
        PyErr_Format(PyExc_ValueError, "an Array can have at most %d axes, not %zd",
                     GS_MAX_DIMENSIONS, count);
    for (Py_ssize_t axis = 0; axis < count && !PyErr_Occurred(); axis++)
        values[axis] = PyNumber_AsSsize_t(PyTuple_GetItem(tuple, axis), NULL); /* saturates */
    return PyErr_Occurred() ? -1 : (int)count;
}

static int to_shape(PyObject *tuple, void *address) {
    gs_shape *shape = address;
    ptrdiff_t extents[GS_MAX_DIMENSIONS] = {0};
    shape->dimensions = read_by_axis(tuple, extents);
    for (int axis = 0; axis < shape->dimensions; axis++) {
        if (extents[axis] < 0 || extents[axis] == PY_SSIZE_T_MAX) {
            PyErr_Format(extents[axis] < 0 ? PyExc_ValueError : PyExc_MemoryError,
                         "shape %R has %s length", tuple,
                         extents[axis] < 0 ? "a negative" : "too large a");
            return false;
        }
        shape->extent[axis] = (size_t)extents[axis];
    }
    return shape->dimensions >= 0;
}

static int to_statistic(PyObject *name, void *statistic) {
    for (gs_statistic candidate = 0; candidate < GS_STATISTIC_COUNT && PyUnicode_Check(name);
         candidate++)
        if (PyUnicode_CompareWithASCIIString(name, gs_statistics[candidate].name) == 0) {
            *(gs_statistic *)statistic = candidate;
            return true;
        }
    PyErr_Format(PyExc_ValueError, "there is no statistic %R", name);
    return false;
}

static PyObject *storable_dtype(PyObject *Py_UNUSED(module), PyObject *object) {
    gs_dtype dtype;
    return gs_py_to_dtype(object, &dtype) ? gs_py_numpy_dtype(dtype) : NULL;
}

static PyObject *array_from_numpy(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *values;
    gs_py_device *device;
    gs_host_array source;
    gs_dtype dtype;
    if (!PyArg_ParseTuple(arguments, "OO&O!", &values, gs_py_to_dtype, &dtype, state->device_type,
                          &device) ||
        !gs_py_host_array(values, "obj", &source))
        return NULL;
    gs_array array;
    gs_py_call call;
    gs_status status =
        gs_array_from_host(&array, device->device, dtype, &source, gs_py_begin(&call));
    return gs_py_end_with_array(&call, status, &array, state);
}

static PyObject *copy(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    const gs_array *source;
    gs_py_device *device;
    gs_dtype dtype;
    if (!PyArg_ParseTuple(arguments, "O&O&O!", gs_py_to_elements, &source, gs_py_to_dtype, &dtype,
                          state->device_type, &device))
        return NULL;
    return gs_py_copy_array(state, source, device->device, dtype);
}

static PyObject *empty(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_shape shape;
    gs_dtype dtype;
    gs_py_device *device;
    if (!PyArg_ParseTuple(arguments, "O&O&O!", to_shape, &shape, gs_py_to_dtype, &dtype,
                          state->device_type, &device))
        return NULL;
    gs_array array;
    gs_py_call call;
    gs_status status =
        gs_array_create(&array, device->device, dtype, &shape, NULL, gs_py_begin(&call));
    return gs_py_end_with_array(&call, status, &array, state);
}

static PyObject *sequence(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    const gs_array *target;
    int kind;
    unsigned long long seed;
    PyObject *pair;
    gs_run run;
    if (!PyArg_ParseTuple(arguments, "O&iKO", gs_py_to_elements, &target, &kind, &seed, &pair) ||
        !gs_py_run(pair, "shift and scale", 2, &run))
        return NULL;
    if (kind < GS_ARANGE || kind > GS_NORMAL || target->offset != 0 || !gs_view_is_packed(target))
        return value_error("a sequence needs a known kind and a new Array");
    gs_py_call call;
    gs_status status = gs_fill_sequence(
        target, &(gs_sequence){kind, seed, run, gs_run_from(run, 1)}, gs_py_begin(&call));
    return gs_py_end(&call, status, state) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *view(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *self, *strides;
    gs_shape shape;
    int read_only = false;
    if (!PyArg_ParseTuple(arguments, "OO&O|p", &self, to_shape, &shape, &strides, &read_only) ||
        !gs_py_elements(self))
        return NULL;
    gs_array new_view = *gs_py_layout(self);
    new_view.shape = shape;
    new_view.read_only |= read_only;
    if (read_by_axis(strides, new_view.stride) != shape.dimensions)
        return PyErr_Occurred() ? NULL : value_error("a view needs a stride for each axis");
    size_t size = gs_dtypes[new_view.dtype].size;
    for (int axis = 0; axis < shape.dimensions; axis++)
        new_view.stride[axis] =
            gs_array_size(&new_view) ? new_view.stride[axis] / (ptrdiff_t)size : 0;
    if (gs_size_product(gs_array_size(&new_view), size) > PTRDIFF_MAX)
        return PyErr_Format(PyExc_ValueError, "shape %s has too many elements",
                            gs_shape_describe(&shape).text);
    return gs_view_is_in_bounds(&new_view) ? gs_py_wrap_view(self, &new_view)
                                           : value_error("the view reaches outside its Array");
}

static PyObject *reshape(PyObject *module, PyObject *arguments) {
    const gs_array *source;
    gs_shape shape;
    if (!PyArg_ParseTuple(arguments, "O&O&", gs_py_to_elements, &source, to_shape, &shape))
        return NULL;
    if (gs_shape_size(&shape) != gs_array_size(source))
        return PyErr_Format(PyExc_ValueError, "an Array of shape %s cannot take the shape %s",
                            gs_shape_describe(&source->shape).text, gs_shape_describe(&shape).text);
    gs_array array;
    gs_py_call call;
    gs_status status = gs_array_reshape(&array, source, &shape, gs_py_begin(&call));
    return gs_py_end_with_array(&call, status, &array, PyModule_GetState(module));
}

static PyObject *common_device(PyObject *module, PyObject *arrays) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_device *device = NULL;
    gs_call call;
    for (Py_ssize_t i = 0; i < PyTuple_Size(arrays); i++) {
        PyObject *item = PyTuple_GetItem(arrays, i);
        if (gs_py_is_array(item) &&
            gs_common_device(&device, gs_array_device(gs_py_layout(item)), &call) != GS_OK)
            return PyErr_Format(state->device_error, "%s", call.message);
    }
    return device ? gs_py_wrap_device(state, device) : Py_NewRef(Py_None);
}

static PyObject *reduce(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"a",     "statistic", "axes", "keepdims",
                            "dtype", "skip_nan",  "ddof", NULL};
    const gs_array *source;
    gs_reduction reduction = {.dtype = GS_NO_DTYPE};
    unsigned long long axes;
    int keep_axes = false, skip_nan = false;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&K|pO&pd", names, gs_py_to_elements,
                                     &source, to_statistic, &reduction.statistic, &axes, &keep_axes,
                                     gs_py_to_optional_dtype, &reduction.dtype, &skip_nan,
                                     &reduction.ddof))
        return NULL;
    if (gs_is_count_or_bool(reduction.statistic) && reduction.dtype != GS_NO_DTYPE)
        return value_error("this statistic takes no dtype");
    reduction.axes = axes;
    reduction.keep_axes = keep_axes;
    reduction.skip_nan = skip_nan;
    gs_array array;
    gs_py_call call;
    gs_status status = gs_reduce(&array, source, &reduction, gs_py_begin(&call));
    return gs_py_as_scalar(gs_py_end_with_array(&call, status, &array, PyModule_GetState(module)));
}

static PyObject *scan(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"a",         "statistic", "axis",     "reverse",
                            "exclusive", "dtype",     "skip_nan", NULL};
    const gs_array *source;
    gs_statistic statistic;
    gs_dtype dtype;
    int axis, reverse, exclusive, skip_nan;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&ippO&p", names, gs_py_to_elements,
                                     &source, to_statistic, &statistic, &axis, &reverse, &exclusive,
                                     gs_py_to_optional_dtype, &dtype, &skip_nan))
        return NULL;
    if (axis < 0 || axis >= source->shape.dimensions ||
        gs_statistics[statistic].fold > GS_FOLD_COMPENSATED_SUM)
        return value_error("there is no such scan");
    gs_array array;
    gs_py_call call;
    gs_status status = gs_scan(
        &array, source, &(gs_scan_options){statistic, axis, dtype, reverse, exclusive, skip_nan},
        gs_py_begin(&call));
    return gs_py_end_with_array(&call, status, &array, PyModule_GetState(module));
}

static bool check_indexer(const gs_array *array, const gs_indexer *indexer) {
    bool is_valid = indexer->positions->dtype == GS_INT64 &&
                    gs_array_device(indexer->positions) == gs_array_device(array) &&
                    indexer->axes >= 0 && indexer->result_axis >= 0 &&
                    indexer->axes <= array->shape.dimensions - indexer->result_axis;
    return is_valid || value_error("the positions' dtype, device or axes do not match the Array");
}

static PyObject *take(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"a", "positions", "axes", "result_axis", NULL};
    const gs_array *source;
    gs_indexer indexer = {0};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&ii", names, gs_py_to_elements,
                                     &source, gs_py_to_elements, &indexer.positions, &indexer.axes,
                                     &indexer.result_axis) ||
        !check_indexer(source, &indexer))
        return NULL;
    gs_array array;
    gs_py_call call;
    gs_status status = gs_take(&array, source, &indexer, gs_py_begin(&call));
    return gs_py_as_scalar(gs_py_end_with_array(&call, status, &array, PyModule_GetState(module)));
}

static PyObject *put(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"a", "positions", "axes", "result_axis", "unique", "values", NULL};
    const gs_py_state *state = PyModule_GetState(module);
    const gs_array *target;
    gs_indexer indexer;
    int unique;
    PyObject *values;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&iipO", names, gs_py_to_elements,
                                     &target, gs_py_to_elements, &indexer.positions, &indexer.axes,
                                     &indexer.result_axis, &unique, &values) ||
        !check_indexer(target, &indexer))
        return NULL;
    indexer.unique = unique;
    gs_operand operand;
    gs_py_holder holder;
    bool succeeded = gs_py_read_operand(state, values, target->dtype, &operand, &holder);
    if (succeeded) {
        gs_py_call call;
        gs_status status = gs_put(target, &indexer, &operand, gs_py_begin(&call));
        succeeded = gs_py_end(&call, status, state);
    }
    Py_XDECREF(holder.owner);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *find_true(PyObject *module, PyObject *object) {
    const gs_array *mask = gs_py_elements(object);
    if (!mask || mask->dtype != GS_BOOL)
        return mask ? value_error("a mask must be of bool") : NULL;
    gs_array array;
    gs_py_call call;
    gs_status status = gs_find_true(&array, mask, gs_py_begin(&call));
    return gs_py_end_with_array(&call, status, &array, PyModule_GetState(module));
}

PyMethodDef gs_py_array_functions[] = {
    {"storable_dtype", storable_dtype, METH_O, NULL},
    {"array_from_numpy", array_from_numpy, METH_VARARGS, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {"empty", empty, METH_VARARGS, NULL},
    {"sequence", sequence, METH_VARARGS, NULL},
    {"view", view, METH_VARARGS, NULL},
    {"reshape", reshape, METH_VARARGS, NULL},
    {"common_device", common_device, METH_VARARGS, NULL},
    {"reduce", GS_PY_METHOD(reduce), METH_VARARGS | METH_KEYWORDS, NULL},
    {"scan", GS_PY_METHOD(scan), METH_VARARGS | METH_KEYWORDS, NULL},
    {"take", GS_PY_METHOD(take), METH_VARARGS | METH_KEYWORDS, NULL},
    {"put", GS_PY_METHOD(put), METH_VARARGS | METH_KEYWORDS, NULL},
    {"find_true", find_true, METH_O, NULL},
    {"lend", gs_py_lend, METH_VARARGS, NULL},
    {"take_back", gs_py_take_back, METH_VARARGS, NULL},
    {0}};
