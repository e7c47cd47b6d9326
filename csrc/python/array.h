/* Declarations shared by the files that implement the Array type. A result of NULL or false means
 * that an exception is set. */
#ifndef GS_PYTHON_ARRAY_H
#define GS_PYTHON_ARRAY_H

#include "python/binding.h"

#include "array/operand.h"

typedef struct {
    PyObject_HEAD
    gs_array array;
    PyObject *snapshot;      /* a weak reference to the last exported host copy, or NULL */
    size_t snapshot_version; /* the storage's version when that copy was made */
    PyObject *weak_references;
    bool is_scalar; /* NumPy would return a scalar here, so `s += 1` makes a new object */
} gs_py_array;

/* --- array.c: the type --- */

extern PyType_Spec gs_py_array_spec;

bool gs_py_is_array(PyObject *object);

/* The array, for reading its shape and strides only. */
static inline gs_array *gs_py_layout(PyObject *self) {
    return &((gs_py_array *)self)->array;
}

/* The array, for accessing its elements. Fails if the object is not an Array, or during a
 * host_view() block. */
const gs_array *gs_py_elements(PyObject *object);

/* gs_py_elements as a converter for PyArg_ParseTuple. */
int gs_py_to_elements(PyObject *object, void *array);

/* Creates an Array object, which takes over the reference that `array` holds to its storage. */
PyObject *gs_py_wrap_array(const gs_py_state *state, gs_array *array);

/* Ends a call into the core that created `array`, and wraps the array in a new object. */
PyObject *gs_py_end_with_array(gs_py_call *call, gs_status status, gs_array *array,
                               const gs_py_state *state);

/* Marks a new Array as a scalar if it is 0-d, and returns it. `result` may be NULL. */
PyObject *gs_py_as_scalar(PyObject *result);

/* Creates an object for another view of the storage of `self`. */
PyObject *gs_py_wrap_view(PyObject *self, const gs_array *view);

PyObject *gs_py_copy_array(const gs_py_state *state, const gs_array *source, gs_device *device,
                           gs_dtype dtype);

/* --- array_methods.c --- */

extern PyMethodDef gs_py_array_methods[];

/* Calls a function of gpustat._api.methods with up to three arguments. Pass NULL for unused
 * ones. */
PyObject *gs_py_forward(const gs_py_state *state, const char *name, PyObject *a, PyObject *b,
                        PyObject *c);

/* --- array_export.c: copying elements to the host --- */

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

/* Keeps an operand's host memory alive. Release `owner` afterwards, even after a failure. */
typedef struct {
    PyObject *owner;
    union {
        double real;
        int64_t integer;
        uint8_t truth;
    } scalar;
} gs_py_holder;

/* Reads an Array, a Python scalar, or anything that asarray accepts. `dtype` is the type of the
 * array being assigned to, which a list's values must fit, or else GS_NO_DTYPE. */
bool gs_py_read_operand(const gs_py_state *state, PyObject *object, gs_dtype dtype,
                        gs_operand *operand, gs_py_holder *holder);

/* Returns 1 if an Array's operator should handle the object, 0 if it should return NotImplemented,
 * and -1 on error. */
int gs_py_is_operand(const gs_py_state *state, PyObject *object);

/* --- elementwise.c --- */

extern PyMethodDef gs_py_elementwise_functions[];

/* BINARY(number slot, operation) and UNARY(number slot, operation) */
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
