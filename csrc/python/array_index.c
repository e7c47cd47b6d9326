/* Basic indexing: integers, slices, None and Ellipsis. Any other key is handled in Python. */
#include "python/array.h"

static bool is_integer(PyObject *item) {
    return PyLong_Check(item) ? !PyBool_Check(item) : PyArray_IsScalar(item, Integer);
}

/* A key, with its number of items in all and of each basic kind. */
typedef struct {
    PyObject *key;
    Py_ssize_t count, integers, slices, new_axes, ellipses;
} basic_key;

static PyObject *item_of(const basic_key *key, Py_ssize_t i) {
    return PyTuple_Check(key->key) ? PyTuple_GetItem(key->key, i) : key->key;
}

static bool is_basic(PyObject *object, basic_key *key) {
    *key = (basic_key){.key = object, .count = PyTuple_Check(object) ? PyTuple_Size(object) : 1};
    for (Py_ssize_t i = 0; i < key->count; i++) {
        PyObject *item = item_of(key, i);
        key->integers += is_integer(item);
        key->slices += PySlice_Check(item);
        key->new_axes += item == Py_None;
        key->ellipses += item == Py_Ellipsis;
    }
    return key->integers + key->slices + key->new_axes + key->ellipses == key->count;
}

static bool check_counts(const basic_key *key, int dimensions) {
    if (key->ellipses > 1)
        PyErr_SetString(PyExc_IndexError, "an index can have only one ellipsis ('...')");
    else if (key->integers + key->slices > dimensions)
        PyErr_Format(PyExc_IndexError,
                     "too many indices: the Array has %d axes, but %zd were indexed", dimensions,
                     key->integers + key->slices);
    else if (dimensions - key->integers + key->new_axes > GS_MAX_DIMENSIONS)
        PyErr_Format(PyExc_IndexError, "an Array can have at most %d axes", GS_MAX_DIMENSIONS);
    else
        return true;
    return false;
}

static void add_axis(gs_array *view, size_t extent, ptrdiff_t stride) {
    view->shape.extent[view->shape.dimensions] = extent;
    view->stride[view->shape.dimensions++] = stride;
}

/* Applies an integer or a slice to one axis of the array. */
static bool index_axis(gs_array *view, const gs_array *array, int axis, PyObject *item) {
    Py_ssize_t extent = (Py_ssize_t)array->shape.extent[axis], start, stop, step;
    if (PySlice_Check(item)) {
        if (PySlice_Unpack(item, &start, &stop, &step) < 0)
            return false;
        Py_ssize_t count = PySlice_AdjustIndices(extent, &start, &stop, step);
        add_axis(view, (size_t)count, array->stride[axis] * (count > 1 ? step : 1));
        view->offset += count > 0 ? start * array->stride[axis] : 0;
        return true;
    }
    start = PyNumber_AsSsize_t(item, NULL); /* saturates */
    if (start == -1 && PyErr_Occurred())
        return false;
    if (start < -extent || start >= extent) {
        PyErr_Format(PyExc_IndexError, "index %S is out of bounds for axis %d with size %zd", item,
                     axis, extent);
        return false;
    }
    view->offset += (start < 0 ? start + extent : start) * array->stride[axis];
    return true;
}

static bool find_view(gs_array *view, const gs_array *array, const basic_key *key) {
    int dimensions = array->shape.dimensions, axis = 0;
    if (!check_counts(key, dimensions))
        return false;
    *view = *array;
    view->shape.dimensions = 0;
    for (Py_ssize_t i = 0; i < key->count; i++) {
        PyObject *item = item_of(key, i);
        if (item == Py_None)
            add_axis(view, 1, 0);
        else if (item == Py_Ellipsis)
            for (Py_ssize_t remaining = dimensions - key->integers - key->slices; remaining > 0;
                 remaining--, axis++)
                add_axis(view, array->shape.extent[axis], array->stride[axis]);
        else if (!index_axis(view, array, axis++, item))
            return false;
    }
    for (; axis < dimensions; axis++)
        add_axis(view, array->shape.extent[axis], array->stride[axis]);
    return true;
}

PyObject *gs_py_get_item(PyObject *self, PyObject *object) {
    const gs_py_state *state = gs_py_state_of(self);
    basic_key key;
    if (!is_basic(object, &key))
        return gs_py_forward(state, "get_advanced", self, object, NULL);
    gs_array view;
    if (!gs_py_elements(self) || !find_view(&view, gs_py_layout(self), &key))
        return NULL;
    /* A single element is copied, like a NumPy scalar, so that a[i], a[j] = a[j], a[i] swaps
     * them. */
    if (view.shape.dimensions == 0 && key.ellipses == 0)
        return gs_py_as_scalar(gs_py_copy_array(state, &view, gs_array_device(&view), view.dtype));
    return gs_py_wrap_view(self, &view);
}

static bool assign(const gs_py_state *state, const gs_array *view, PyObject *value) {
    gs_operand operand;
    gs_py_holder holder;
    bool succeeded = gs_py_read_operand(state, value, view->dtype, &operand, &holder);
    if (succeeded) {
        gs_py_call call;
        gs_status status = gs_array_assign(view, &operand, gs_py_begin(&call));
        succeeded = gs_py_end(&call, status, state);
    }
    Py_XDECREF(holder.owner);
    return succeeded;
}

int gs_py_set_item(PyObject *self, PyObject *object, PyObject *value) {
    const gs_py_state *state = gs_py_state_of(self);
    if (!value) {
        PyErr_SetString(PyExc_ValueError, "an Array's elements cannot be deleted");
        return -1;
    }
    basic_key key;
    if (!is_basic(object, &key)) {
        PyObject *none = gs_py_forward(state, "set_advanced", self, object, value);
        Py_XDECREF(none);
        return none ? 0 : -1;
    }
    gs_array view;
    return gs_py_elements(self) && find_view(&view, gs_py_layout(self), &key) &&
                   assign(state, &view, value)
               ? 0
               : -1;
}
