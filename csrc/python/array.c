/* The Array type: its lifetime, its attributes and its table of slots. */
#include "python/array.h"

#include <structmember.h>

#include "array/transfer.h"
#include "python/threads.h"

static void deallocate(PyObject *self) {
    gs_array *array = gs_py_layout(self);
    if (((gs_py_array *)self)->weak_references)
        PyObject_ClearWeakRefs(self);
    /* Freeing the storage takes the device's lock, so release the GIL. */
    PyThreadState *thread = array->storage->references == 1 ? gs_py_enter_core() : NULL;
    gs_array_release(array);
    if (thread)
        gs_py_leave_core(thread);
    Py_XDECREF(((gs_py_array *)self)->snapshot);
    gs_py_free(self);
}

bool gs_py_is_array(PyObject *object) {
    return PyType_GetSlot(Py_TYPE(object), Py_tp_dealloc) == (void *)deallocate;
}

const gs_array *gs_py_elements(PyObject *object) {
    if (!gs_py_is_array(object))
        PyErr_Format(PyExc_TypeError, "expected an Array, not %R", (PyObject *)Py_TYPE(object));
    else if (gs_py_layout(object)->storage->borrower)
        PyErr_SetString(PyExc_BufferError, "this Array's memory is on the host until the "
                                           "`with ... host_view()` block ends; use the view there");
    else
        return gs_py_layout(object);
    return NULL;
}

int gs_py_to_elements(PyObject *object, void *array) {
    *(const gs_array **)array = gs_py_elements(object);
    return *(const gs_array **)array != NULL;
}

PyObject *gs_py_wrap_array(const gs_py_state *state, gs_array *array) {
    PyObject *self = PyType_GenericAlloc(state->array_type, 0);
    if (self)
        *gs_py_layout(self) = *array;
    else
        gs_array_release(array);
    array->storage = NULL;
    return self;
}

PyObject *gs_py_end_with_array(gs_py_call *call, gs_status status, gs_array *array,
                               const gs_py_state *state) {
    return gs_py_end(call, status, state) ? gs_py_wrap_array(state, array) : NULL;
}

PyObject *gs_py_as_scalar(PyObject *result) {
    if (result)
        ((gs_py_array *)result)->is_scalar = gs_py_layout(result)->shape.dimensions == 0;
    return result;
}

PyObject *gs_py_wrap_view(PyObject *self, const gs_array *view) {
    gs_array array;
    gs_array_retain(&array, view);
    return gs_py_wrap_array(gs_py_state_of(self), &array);
}

PyObject *gs_py_copy_array(const gs_py_state *state, const gs_array *source, gs_device *device,
                           gs_dtype dtype) {
    gs_array array;
    gs_py_call call;
    gs_status status = gs_array_copy(&array, device, dtype, source, gs_py_begin(&call));
    return gs_py_end_with_array(&call, status, &array, state);
}

/* Returns the strides in bytes if the closure `strides` is not NULL, and otherwise the shape. */
static PyObject *get_by_axis(PyObject *self, void *strides) {
    const gs_array *array = gs_py_layout(self);
    PyObject *tuple = PyTuple_New(array->shape.dimensions);
    for (int axis = 0; tuple && axis < array->shape.dimensions; axis++) {
        PyObject *item =
            strides
                ? PyLong_FromSsize_t(array->stride[axis] * (ptrdiff_t)gs_dtypes[array->dtype].size)
                : PyLong_FromSize_t(array->shape.extent[axis]);
        if (!item || PyTuple_SetItem(tuple, axis, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(gs_py_layout(self)->shape.dimensions);
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(gs_array_size(gs_py_layout(self)));
}

static PyObject *get_itemsize(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(gs_dtypes[gs_py_layout(self)->dtype].size);
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    const gs_array *array = gs_py_layout(self);
    return PyLong_FromSize_t(gs_array_size(array) * gs_dtypes[array->dtype].size);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return gs_py_numpy_dtype(gs_py_layout(self)->dtype);
}

static PyObject *get_precision(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_BuildValue("z", gs_dtypes[gs_py_layout(self)->dtype].precision);
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return gs_py_wrap_device(gs_py_state_of(self), gs_array_device(gs_py_layout(self)));
}

static PyObject *get_transpose(PyObject *self, void *Py_UNUSED(closure)) {
    const gs_array *array = gs_py_layout(self);
    gs_array view = *array;
    for (int axis = 0, from = array->shape.dimensions - 1; from >= 0; axis++, from--) {
        view.shape.extent[axis] = array->shape.extent[from];
        view.stride[axis] = array->stride[from];
    }
    return gs_py_wrap_view(self, &view);
}

static Py_ssize_t length(PyObject *self) {
    const gs_shape *shape = &gs_py_layout(self)->shape;
    if (shape->dimensions > 0)
        return (Py_ssize_t)shape->extent[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d Array has no length");
    return -1;
}

/* The sq_item slot. pandas treats an object as a scalar if it has number slots but lacks this
 * one. */
static PyObject *get_row(PyObject *self, Py_ssize_t row) {
    PyObject *key = PyLong_FromSsize_t(row);
    PyObject *item = key ? gs_py_get_item(self, key) : NULL;
    Py_XDECREF(key);
    return item;
}

static PyObject *array_repr(PyObject *self) {
    return gs_py_forward(gs_py_state_of(self), "represent", self, NULL, NULL);
}

static PyObject *array_str(PyObject *self) {
    return gs_py_forward(gs_py_state_of(self), "describe", self, NULL, NULL);
}

static PyObject *iterate(PyObject *self) {
    return gs_py_forward(gs_py_state_of(self), "iterate", self, NULL, NULL);
}

static int contains(PyObject *self, PyObject *value) {
    PyObject *answer = gs_py_forward(gs_py_state_of(self), "contains", self, value, NULL);
    int truth = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return truth;
}

static PyObject *multiply_matrices(PyObject *x, PyObject *y) {
    bool x_is_array = gs_py_is_array(x);
    const gs_py_state *state = gs_py_state_of(x_is_array ? x : y);
    int is_operand = gs_py_is_operand(state, x_is_array ? y : x);
    if (is_operand <= 0)
        return is_operand == 0 ? Py_NewRef(Py_NotImplemented) : NULL;
    return gs_py_forward(state, "matmul", x, y, NULL);
}

static PyObject *multiply_in_place(PyObject *x, PyObject *y) {
    return gs_py_forward(gs_py_state_of(x), "matmul_in_place", x, y, NULL);
}

static PyGetSetDef attributes[] = {
    {"shape", get_by_axis, NULL, "The length of each axis.", NULL},
    {"strides", get_by_axis, NULL, "The bytes from one element to the next along each axis.", ""},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"itemsize", get_itemsize, NULL, "The bytes that one element takes.", NULL},
    {"nbytes", get_nbytes, NULL, "The bytes that the elements take.", NULL},
    {"dtype", get_dtype, NULL, "The element type, as a NumPy dtype.", NULL},
    {"precision", get_precision, NULL, "'half', 'single' or 'double'; None if not floating.", NULL},
    {"device", get_device, NULL, "Where the elements are.", NULL},
    {"T", get_transpose, NULL, "A view with the axes in reverse order.", NULL},
    {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(gs_py_array, weak_references), READONLY, NULL},
    {0}};

#define BINARY_SLOTS(slot, operation)                                                              \
    {Py_nb_##slot, gs_py_nb_##slot}, {Py_nb_inplace_##slot, gs_py_nb_inplace_##slot},
#define UNARY_SLOT(slot, operation) {Py_nb_##slot, gs_py_nb_##slot},

static PyType_Slot slots[] = {
    {Py_tp_doc, "An N-dimensional array on a device. Make one with gpustat.asarray().\n\n"
                "It behaves as a NumPy array does. Operations run on its device, and their results "
                "stay there.\n\n"
                "Examples\n--------\n"
                ">>> a = gs.asarray([[1.0, 2.0], [3.0, 4.0]])\n"
                ">>> (2 * a).sum(axis=0).numpy()\n"
                "array([ 8., 12.])"},
    {Py_tp_dealloc, deallocate},
    {Py_tp_repr, array_repr},
    {Py_tp_str, array_str},
    {Py_tp_iter, iterate},
    {Py_tp_richcompare, gs_py_compare},
    {Py_tp_getset, attributes},
    {Py_tp_members, members},
    {Py_tp_methods, gs_py_array_methods},
    {Py_mp_length, length},
    {Py_mp_subscript, gs_py_get_item},
    {Py_mp_ass_subscript, gs_py_set_item},
    {Py_sq_length, length},
    {Py_sq_item, get_row},
    {Py_sq_contains, contains},
    {Py_nb_bool, gs_py_is_true},
    {Py_nb_float, gs_py_to_float},
    {Py_nb_int, gs_py_to_int},
    {Py_nb_index, gs_py_to_index},
    {Py_nb_power, gs_py_power},
    {Py_nb_inplace_power, gs_py_inplace_power},
    {Py_nb_matrix_multiply, multiply_matrices},
    {Py_nb_inplace_matrix_multiply, multiply_in_place},
    {Py_nb_divmod, gs_py_divmod},
    {Py_bf_getbuffer, gs_py_get_buffer},
    GS_PY_OPERATORS(BINARY_SLOTS, UNARY_SLOT) /* each expansion ends with a comma */
    {0}};

PyType_Spec gs_py_array_spec = {"gpustat.Array", sizeof(gs_py_array), 0, GS_PY_TYPE_FLAGS, slots};
