/* Exports an Array's elements to the host: copies, read-only snapshots, host_view() and Python
 * scalars. */
#include "python/array.h"

#include "array/transfer.h"

static PyObject *download(PyObject *self, bool is_interruptible) {
    const gs_array *array = gs_py_elements(self);
    PyObject *result = array ? gs_py_new_ndarray(array->dtype, &array->shape) : NULL;
    if (!result)
        return NULL;
    void *data = gs_py_data(result);
    gs_py_call call;
    gs_call *core = gs_py_begin(&call);
    if (!is_interruptible)
        core->should_stop = NULL;
    gs_status status = gs_array_download(array, data, core);
    return gs_py_result(&call, status, gs_py_state_of(self), result);
}

PyObject *gs_py_to_numpy(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return download(self, true);
}

/* Returns a read-only host copy. Exports share one copy until the Array is next written to. The
 * copy is freed with the last export that uses it. */
static PyObject *take_snapshot(PyObject *self, bool is_interruptible) {
    gs_py_array *object = (gs_py_array *)self;
    if (!gs_py_elements(self))
        return NULL;
    size_t version = object->array.storage->version;
    bool is_current = object->snapshot && object->snapshot_version == version;
    PyObject *snapshot = is_current ? PyObject_CallNoArgs(object->snapshot) : Py_NewRef(Py_None);
    if (snapshot != Py_None)
        return snapshot;
    Py_DECREF(snapshot);
    snapshot = download(self, is_interruptible);
    if (!snapshot)
        return NULL;
    PyArray_CLEARFLAGS((PyArrayObject *)snapshot, NPY_ARRAY_WRITEABLE);
    PyObject *reference = PyWeakref_NewRef(snapshot, NULL), *expired = object->snapshot;
    object->snapshot = reference;
    object->snapshot_version = version;
    Py_XDECREF(expired);
    if (!reference)
        Py_CLEAR(snapshot);
    return snapshot;
}

int gs_py_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    view->obj = NULL;
    if (flags & PyBUF_WRITABLE) {
        PyErr_SetString(PyExc_BufferError, "an Array exports read-only snapshots; numpy() gives a "
                                           "writable copy, and host_view() writes back");
        return -1;
    }
    /* Not interruptible, because NumPy would swallow a KeyboardInterrupt from here and copy
     * again. */
    PyObject *snapshot = take_snapshot(self, false);
    int result = snapshot ? PyObject_GetBuffer(snapshot, view, flags) : -1;
    Py_XDECREF(snapshot);
    return result;
}

/* Implements __array__. NumPy tries the buffer protocol first and hides any error from it. It then
 * calls this function, which raises the error again. */
PyObject *gs_py_export_array(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None, *wants_copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO:__array__", names, &dtype,
                                     &wants_copy))
        return NULL;
    PyObject *values = wants_copy == Py_True ? download(self, true) : take_snapshot(self, true);
    if (!values)
        return NULL;
    /* Return a view, so that the shared snapshot cannot be made writable through the result. */
    PyObject *result = dtype == Py_None ? PyObject_CallMethod(values, "view", NULL)
                                        : PyObject_CallMethod(values, "astype", "(O)", dtype);
    Py_DECREF(values);
    return result;
}

/* Begins a host_view() block. The Array cannot be used until gs_py_take_back copies the ndarray
 * `values` back into it. */
PyObject *gs_py_lend(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const gs_array *array;
    PyObject *values;
    if (!PyArg_ParseTuple(arguments, "O&O", gs_py_to_elements, &array, &values))
        return NULL;
    gs_call call;
    if (gs_array_check_writable(array, &call) != GS_OK)
        return PyErr_Format(PyExc_ValueError, "%s", call.message);
    array->storage->borrower = values;
    return Py_NewRef(Py_None);
}

PyObject *gs_py_take_back(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *self, *values;
    gs_operand operand = {0};
    if (!PyArg_ParseTuple(arguments, "O!O", state->array_type, &self, &values) ||
        !gs_py_host_array(values, "values", &operand.host))
        return NULL;
    if (gs_py_layout(self)->storage->borrower != values)
        return Py_NewRef(Py_None);
    gs_py_call call;
    gs_call *core = gs_py_begin(&call);
    core->should_stop = NULL; /* an interrupt would leave only some of the changes stored */
    gs_status status = gs_array_assign(gs_py_layout(self), &operand, core);
    gs_py_layout(self)->storage->borrower = NULL;
    return gs_py_end(&call, status, state) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *only_element(PyObject *self, PyObject *error, const char *message) {
    if (gs_array_size(gs_py_layout(self)) != 1)
        return PyErr_Format(error, message, gs_shape_describe(&gs_py_layout(self)->shape).text);
    PyObject *values = gs_py_to_numpy(self, NULL);
    PyObject *element = values ? PyObject_CallMethod(values, "item", NULL) : NULL;
    Py_XDECREF(values);
    return element;
}

int gs_py_is_true(PyObject *self) {
    PyObject *element =
        only_element(self, PyExc_ValueError,
                     "the truth value of an Array of shape %s is ambiguous; use any() or all()");
    int truth = element ? PyObject_IsTrue(element) : -1;
    Py_XDECREF(element);
    return truth;
}

static PyObject *convert_element(PyObject *self, PyObject *(*convert)(PyObject *)) {
    PyObject *element =
        only_element(self, PyExc_TypeError, "an Array of shape %s is not one number");
    PyObject *number = element ? convert(element) : NULL;
    Py_XDECREF(element);
    return number;
}

PyObject *gs_py_to_float(PyObject *self) {
    return convert_element(self, PyNumber_Float);
}

PyObject *gs_py_to_int(PyObject *self) {
    return convert_element(self, PyNumber_Long);
}

PyObject *gs_py_to_index(PyObject *self) {
    const gs_array *array = gs_py_layout(self);
    if (array->shape.dimensions == 0 && gs_dtypes[array->dtype].kind == 'i')
        return gs_py_to_int(self);
    return PyErr_Format(PyExc_TypeError, "only a 0-d Array of integers is an index");
}
