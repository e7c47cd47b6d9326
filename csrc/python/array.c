/* The Array type. */
#include "python/binding.h"

static gs_array *array_of(PyObject *self) {
    return &((gs_py_array *)self)->array;
}

static void deallocate(PyObject *self) {
    PyThreadState *thread = PyEval_SaveThread();
    gs_array_release(array_of(self));
    PyEval_RestoreThread(thread);
    Py_XDECREF(((gs_py_array *)self)->snapshot);
    gs_py_free(self);
}

/* Ends a call that has made `array`, and gives that an object. */
static PyObject *adopt(gs_py_call *call, gs_status status, gs_array *array,
                       const gs_py_state *state) {
    if (!gs_py_end(call, status, state))
        return NULL;
    PyObject *self = PyType_GenericAlloc(state->array_type, 0);
    if (self)
        *array_of(self) = *array;
    else
        gs_array_release(array);
    return self;
}

PyObject *gs_py_array_from_numpy(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *values, *dtype_object;
    gs_py_device *device;
    gs_host_array source;
    gs_dtype dtype;
    if (!PyArg_ParseTuple(arguments, "OOO!", &values, &dtype_object, state->device_type, &device) ||
        !gs_py_host_array(values, "obj", &source) || !gs_py_parse_dtype(dtype_object, &dtype))
        return NULL;
    gs_array array;
    gs_py_call call;
    gs_status status =
        gs_array_from_host(&array, device->device, dtype, &source, gs_py_begin(&call));
    return adopt(&call, status, &array, state);
}

static PyObject *numpy_dtype(gs_dtype dtype) {
    return (PyObject *)PyArray_DescrFromType(gs_py_type_number(dtype));
}

PyObject *gs_py_storable_dtype(PyObject *Py_UNUSED(module), PyObject *object) {
    gs_dtype dtype;
    return gs_py_parse_dtype(object, &dtype) ? numpy_dtype(dtype) : NULL;
}

static PyObject *astype(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"dtype", NULL};
    PyObject *dtype_object;
    gs_dtype dtype;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:astype", names, &dtype_object) ||
        !gs_py_parse_dtype(dtype_object, &dtype))
        return NULL;
    gs_array array;
    gs_py_call call;
    gs_status status = gs_array_cast(&array, dtype, array_of(self), gs_py_begin(&call));
    return adopt(&call, status, &array, gs_py_state_of(self));
}

static PyObject *copy_to(PyObject *self, gs_device *device) {
    gs_array array;
    gs_py_call call;
    gs_status status = gs_array_copy(&array, device, array_of(self), gs_py_begin(&call));
    return adopt(&call, status, &array, gs_py_state_of(self));
}

static PyObject *copy(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return copy_to(self, array_of(self)->buffer.device);
}

/* Specs are read in Python. The device outlives its object. */
static gs_device *resolve_device(const gs_py_state *state, PyObject *spec) {
    PyObject *module = PyImport_ImportModule("gpustat._devices");
    PyObject *object = module ? PyObject_CallMethod(module, "device", "(O)", spec) : NULL;
    gs_device *device = NULL;
    if (object && Py_IS_TYPE(object, state->device_type))
        device = ((gs_py_device *)object)->device;
    else if (object)
        PyErr_Format(PyExc_TypeError, "%R is not a Device", object);
    Py_XDECREF(object);
    Py_XDECREF(module);
    return device;
}

static PyObject *to_device(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"spec", NULL};
    PyObject *spec;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:to_device", names, &spec))
        return NULL;
    gs_device *device = resolve_device(gs_py_state_of(self), spec);
    if (!device)
        return NULL;
    return device == array_of(self)->buffer.device ? Py_NewRef(self) : copy_to(self, device);
}

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_array *array = array_of(self);
    PyObject *result = gs_py_new_ndarray(array->dtype, &array->shape);
    if (!result)
        return NULL;
    void *data = gs_py_data(result);
    gs_py_call call;
    gs_status status =
        gs_buffer_download(&array->buffer, data, array->buffer.bytes, gs_py_begin(&call));
    if (!gs_py_end(&call, status, gs_py_state_of(self)))
        Py_CLEAR(result);
    return result;
}

/* A read-only host copy. Exports share it, and it goes with the last of them. */
static PyObject *take_snapshot(PyObject *self) {
    PyObject **reference = &((gs_py_array *)self)->snapshot;
    PyObject *snapshot = *reference ? PyObject_CallNoArgs(*reference) : Py_NewRef(Py_None);
    if (snapshot != Py_None)
        return snapshot;
    Py_DECREF(snapshot);
    snapshot = to_numpy(self, NULL);
    if (!snapshot)
        return NULL;
    PyArray_CLEARFLAGS((PyArrayObject *)snapshot, NPY_ARRAY_WRITEABLE);
    PyObject *expired = *reference;
    *reference = PyWeakref_NewRef(snapshot, NULL);
    Py_XDECREF(expired);
    if (!*reference)
        Py_CLEAR(snapshot);
    return snapshot;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    view->obj = NULL;
    if (flags & PyBUF_WRITABLE) {
        PyErr_SetString(PyExc_BufferError,
                        "an Array exports read-only snapshots; numpy() gives a writable copy");
        return -1;
    }
    PyObject *snapshot = take_snapshot(self);
    int result = snapshot ? PyObject_GetBuffer(snapshot, view, flags) : -1;
    Py_XDECREF(snapshot);
    return result;
}

/* NumPy tries the buffer protocol first and hides its errors. They come out here. */
static PyObject *export_array(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None, *wants_copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO:__array__", names, &dtype,
                                     &wants_copy))
        return NULL;
    PyObject *values = wants_copy == Py_True ? to_numpy(self, NULL) : take_snapshot(self);
    if (!values)
        return NULL;
    /* A view, so that the shared snapshot cannot be made writable through the result. */
    PyObject *result = dtype == Py_None ? PyObject_CallMethod(values, "view", NULL)
                                        : PyObject_CallMethod(values, "astype", "(O)", dtype);
    Py_DECREF(values);
    return result;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    const gs_shape *shape = &array_of(self)->shape;
    PyObject *extents = PyTuple_New(shape->dimensions);
    for (int axis = 0; extents && axis < shape->dimensions; axis++) {
        PyObject *extent = PyLong_FromSize_t(shape->extent[axis]);
        if (!extent || PyTuple_SetItem(extents, axis, extent) < 0)
            Py_CLEAR(extents);
    }
    return extents;
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(array_of(self)->shape.dimensions);
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(gs_shape_size(&array_of(self)->shape));
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(array_of(self)->buffer.bytes);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return numpy_dtype(array_of(self)->dtype);
}

static PyObject *get_precision(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_BuildValue("z", gs_dtypes[array_of(self)->dtype].precision);
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return gs_py_wrap_device(gs_py_state_of(self), array_of(self)->buffer.device);
}

static Py_ssize_t length(PyObject *self) {
    const gs_shape *shape = &array_of(self)->shape;
    if (shape->dimensions > 0)
        return (Py_ssize_t)shape->extent[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d Array has no length");
    return -1;
}

/* Without this, Python would take the length for the truth value. */
static int is_true(PyObject *self) {
    if (gs_shape_size(&array_of(self)->shape) != 1) {
        PyErr_SetString(PyExc_ValueError, "only an Array of one element has a truth value");
        return -1;
    }
    PyObject *values = to_numpy(self, NULL);
    int truth = values ? PyObject_IsTrue(values) : -1;
    Py_XDECREF(values);
    return truth;
}

static PyObject *represent(PyObject *self) {
    const gs_array *array = array_of(self);
    PyObject *shape = get_shape(self, NULL);
    PyObject *text =
        shape ? PyUnicode_FromFormat("<Array of shape %R, %s, on %s>", shape,
                                     gs_dtypes[array->dtype].name, array->buffer.device->spec)
              : NULL;
    Py_XDECREF(shape);
    return text;
}

static PyGetSetDef attributes[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"nbytes", get_nbytes, NULL, "The bytes that the elements take.", NULL},
    {"dtype", get_dtype, NULL, "The element type, as a NumPy dtype.", NULL},
    {"precision", get_precision, NULL, "'half', 'single' or 'double'; None if not floating.", NULL},
    {"device", get_device, NULL, "Where the elements are.", NULL},
    {0}};

static PyMethodDef methods[] = {
    {"astype", GS_PY_METHOD(astype), METH_VARARGS | METH_KEYWORDS,
     "astype($self, /, dtype)\n--\n\nA copy with another element type, made on the device."},
    {"to_device", GS_PY_METHOD(to_device), METH_VARARGS | METH_KEYWORDS,
     "to_device($self, /, spec)\n--\n\nA copy on another device, or this array if it is there."},
    {"copy", copy, METH_NOARGS, "copy($self, /)\n--\n\nA copy on the same device."},
    {"numpy", to_numpy, METH_NOARGS, "numpy($self, /)\n--\n\nA writable NumPy copy."},
    {"__array__", GS_PY_METHOD(export_array), METH_VARARGS | METH_KEYWORDS,
     "__array__($self, /, dtype=None, copy=None)\n--\n\nA read-only NumPy snapshot."},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "An N-dimensional array on a device. Make one with gpustat.asarray()."},
    {Py_tp_dealloc, deallocate},
    {Py_tp_repr, represent},
    {Py_tp_getset, attributes},
    {Py_tp_methods, methods},
    {Py_mp_length, length},
    {Py_nb_bool, is_true},
    {Py_bf_getbuffer, get_buffer},
    {0}};

PyType_Spec gs_py_array_spec = {"gpustat.Array", sizeof(gs_py_array), 0, GS_PY_TYPE_FLAGS, slots};
