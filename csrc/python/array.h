/* What the files of the Array type share. NULL or false means an exception. */
#ifndef GS_PYTHON_ARRAY_H
#define GS_PYTHON_ARRAY_H

#include "python/binding.h"

#include "array/operand.h"

typedef struct {
    PyObject_HEAD
    gs_array array;
    PyObject *snapshot; /* a weak reference to the last export, or NULL */
    size_t snapshot_version;
    PyObject *weak_references;
    bool is_scalar; /* where NumPy would give one: `s += 1` then makes a new object */
} gs_py_array;

/* --- array.c: the type --- */

extern PyType_Spec gs_py_array_spec;

bool gs_py_is_array(PyObject *object);

/* For its shape and layout. */
static inline gs_array *gs_py_layout(PyObject *self) {
    return &((gs_py_array *)self)->array;
}

/* For its elements. Fails for any other object, and while host_view() has them. */
const gs_array *gs_py_elements(PyObject *object);

/* The same as a converter for PyArg_ParseTuple. */
int gs_py_to_elements(PyObject *object, void *array);

/* Moves the reference in `array` to a new object. */
PyObject *gs_py_wrap_array(const gs_py_state *state, gs_array *array);

/* Ends a call that has made `array`, and gives that an object. */
PyObject *gs_py_adopt(gs_py_call *call, gs_status status, gs_array *array,
                      const gs_py_state *state);

/* Marks a new result, which may be NULL, as a scalar if it is 0-d. */
PyObject *gs_py_as_scalar(PyObject *result);

/* An object for another view of the storage of `self`. */
PyObject *gs_py_wrap_view(PyObject *self, const gs_array *view);

PyObject *gs_py_copy_array(const gs_py_state *state, const gs_array *source, gs_device *device,
                           gs_dtype dtype);

/* --- array_methods.c --- */

extern PyMethodDef gs_py_array_methods[];

/* Calls a function of gpustat._api.methods with up to three arguments; the rest are NULL. */
PyObject *gs_py_forward(const gs_py_state *state, const char *name, PyObject *a, PyObject *b,
                        PyObject *c);

/* --- array_export.c: elements to the host --- */

PyObject *gs_py_to_numpy(PyObject *self, PyObject *unused);
PyObject *gs_py_export_array(PyObject *self, PyObject *arguments, PyObject *keywords);
int gs_py_get_buffer(PyObject *self, Py_buffer *view, int flags);
PyObject *gs_py_lend(PyObject *module, PyObject *arguments);
PyObject *gs_py_take_back(PyObject *module, PyObject *arguments);
int gs_py_is_true(PyObject *self);
PyObject *gs_py_to_float(PyObject *self);
PyObject *gs_py_to_int(PyObject *self);
PyObject *gs_py_to_index(PyObject *self);

/* --- array_index.c --- */

PyObject *gs_py_get_item(PyObject *self, PyObject *key);
int gs_py_set_item(PyObject *self, PyObject *key, PyObject *value);

/* --- operand.c --- */

/* What keeps an operand's host memory alive. Clear `owner` afterwards, even after a failure. */
typedef struct {
    PyObject *owner;
    union {
        double real;
        int64_t integer;
        uint8_t truth;
    } scalar;
} gs_py_holder;

/* An Array, a Python scalar, or anything that asarray takes. A list must fit `dtype`, unless that
 * is GS_NO_DTYPE. */
bool gs_py_read_operand(const gs_py_state *state, PyObject *object, gs_dtype dtype,
                        gs_operand *operand, gs_py_holder *holder);

/* 1 if an operator should take the object on, 0 if it should leave it to the object, or -1. */
int gs_py_is_operand(const gs_py_state *state, PyObject *object);

/* --- elementwise.c --- */

extern PyMethodDef gs_py_elementwise_functions[];

/* BINARY(slot, operation), and likewise UNARY */
#define GS_PY_OPERATORS(BINARY, UNARY)                                                             \
    BINARY(add, add)                                                                               \
    BINARY(subtract, subtract)                                                                     \
    BINARY(multiply, multiply)                                                                     \
    BINARY(true_divide, divide)                                                                    \
    BINARY(floor_divide, floor_divide)                                                             \
    BINARY(remainder, remainder)                                                                   \
    BINARY(and, bitwise_and)                                                                       \
    BINARY(or, bitwise_or)                                                                         \
    BINARY(xor, bitwise_xor)                                                                       \
    BINARY(lshift, left_shift)                                                                     \
    BINARY(rshift, right_shift)                                                                    \
    UNARY(negative, negative)                                                                      \
    UNARY(positive, positive)                                                                      \
    UNARY(absolute, absolute)                                                                      \
    UNARY(invert, invert)

#define GS_PY_DECLARE_BINARY(slot, operation)                                                      \
    PyObject *gs_py_nb_##slot(PyObject *x, PyObject *y);                                           \
    PyObject *gs_py_nb_inplace_##slot(PyObject *x, PyObject *y);
#define GS_PY_DECLARE_UNARY(slot, operation) PyObject *gs_py_nb_##slot(PyObject *x);
GS_PY_OPERATORS(GS_PY_DECLARE_BINARY, GS_PY_DECLARE_UNARY)

PyObject *gs_py_power(PyObject *x, PyObject *y, PyObject *modulus);
PyObject *gs_py_inplace_power(PyObject *x, PyObject *y, PyObject *modulus);
PyObject *gs_py_divmod(PyObject *x, PyObject *y);
PyObject *gs_py_compare(PyObject *x, PyObject *y, int comparison);

/* --- array_functions.c --- */

extern PyMethodDef gs_py_array_functions[];

#endif
