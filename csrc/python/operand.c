/* Reads Python objects as the operands of array operations. */
#include "python/array.h"

#include <math.h>

static bool is_python_scalar(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object);
}

static void read_scalar(PyObject *object, gs_operand *operand, gs_py_holder *holder) {
    operand->is_weak = true;
    operand->host.data = (const char *)&holder->scalar;
    operand->host.swapped = false;
    operand->host.shape.dimensions = 0;
    operand->host.dtype = PyBool_Check(object)   ? GS_BOOL
                          : PyLong_Check(object) ? GS_INT64
                                                 : GS_FLOAT64;
    int overflow = 0;
    if (operand->host.dtype == GS_BOOL)
        holder->scalar.truth = object == Py_True;
    else if (operand->host.dtype == GS_FLOAT64)
        holder->scalar.real = PyFloat_AsDouble(object);
    else
        holder->scalar.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return;
    operand->exceeds_int64 = true;
    operand->host.dtype = GS_FLOAT64;
    holder->scalar.real = PyLong_AsDouble(object);
    if (PyErr_Occurred()) {
        PyErr_Clear();
        holder->scalar.real = copysign(INFINITY, overflow);
    }
}

/* Returns an Array, or an ndarray of real numbers. */
static PyObject *convert(const gs_py_state *state, PyObject *object, gs_dtype dtype) {
    gs_dtype array_dtype;
    PyObject *ndarray =
        PyArray_IsScalar(object, Generic) ? PyArray_FromScalar(object, NULL) : Py_NewRef(object);
    if (!ndarray || (PyArray_CheckExact(ndarray) &&
                     gs_py_find_dtype(PyArray_DESCR((PyArrayObject *)ndarray), &array_dtype)))
        return ndarray;
    Py_DECREF(ndarray);
    PyObject *numpy_dtype = dtype == GS_NO_DTYPE ? NULL : gs_py_numpy_dtype(dtype);
    PyObject *converted = gs_py_forward(state, "read_operand", object, numpy_dtype, NULL);
    Py_XDECREF(numpy_dtype);
    return converted;
}

bool gs_py_read_operand(const gs_py_state *state, PyObject *object, gs_dtype dtype,
                        gs_operand *operand, gs_py_holder *holder) {
    holder->owner = NULL;
    operand->array = NULL;
    operand->is_weak = operand->exceeds_int64 = false;
    if (is_python_scalar(object)) {
        read_scalar(object, operand, holder);
        return true;
    }
    holder->owner = gs_py_is_array(object) ? Py_NewRef(object) : convert(state, object, dtype);
    if (!holder->owner)
        return false;
    /* Like a Python scalar, a NumPy scalar that is being assigned must fit in the target's
     * dtype. */
    operand->is_weak = dtype != GS_NO_DTYPE && PyArray_IsScalar(object, Generic);
    if (!gs_py_is_array(holder->owner))
        return gs_py_host_array(holder->owner, "an operand", &operand->host);
    operand->array = gs_py_elements(holder->owner);
    return operand->array != NULL;
}

int gs_py_is_operand(const gs_py_state *state, PyObject *object) {
    if (gs_py_is_array(object) || is_python_scalar(object) || PyArray_CheckExact(object) ||
        PyArray_IsScalar(object, Number))
        return 1;
    PyObject *answer = gs_py_forward(state, "is_operand", object, NULL, NULL);
    int truth = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return truth;
}
