/* The elementwise functions, one for each entry of kernels/math/operations.h, and the Array's
 * operators. */
#include "python/array.h"

#include "array/elementwise.h"
#include "python/elementwise_docs.h"

static PyObject *run(const gs_py_state *state, gs_operation operation, const gs_operand *operands,
                     PyObject *out, gs_dtype dtype) {
    gs_py_call call;
    if (!out) {
        gs_array result;
        gs_status status = gs_apply(&result, operation, operands, dtype, gs_py_begin(&call));
        return gs_py_as_scalar(gs_py_end_with_array(&call, status, &result, state));
    }
    const gs_array *target = gs_py_elements(out);
    if (!target)
        return NULL;
    gs_status status = gs_apply_into(target, operation, operands, dtype, gs_py_begin(&call));
    return gs_py_end(&call, status, state) ? Py_NewRef(out) : NULL;
}

/* Makes sure that at least one operand is an Array, since Arrays decide the device. If none is, one
 * is copied to the default device: the first that is not a Python scalar, or else operand 0. */
static bool ensure_array(const gs_py_state *state, PyObject *const *inputs, int count,
                         gs_dtype dtype, gs_operand *operands, gs_py_holder *holders) {
    int chosen = 0;
    for (int k = count - 1; k >= 0; k--) {
        if (operands[k].array)
            return true;
        chosen = operands[k].is_weak ? chosen : k;
    }
    PyObject *numpy_dtype = dtype == GS_NO_DTYPE ? NULL : gs_py_numpy_dtype(dtype);
    PyObject *array = gs_py_forward(state, "as_operand",
                                    holders[chosen].owner ? holders[chosen].owner : inputs[chosen],
                                    numpy_dtype, NULL);
    Py_XDECREF(numpy_dtype);
    Py_CLEAR(holders[chosen].owner);
    bool ok =
        array && gs_py_read_operand(state, array, GS_NO_DTYPE, &operands[chosen], &holders[chosen]);
    Py_XDECREF(array);
    return ok;
}

static PyObject *apply(const gs_py_state *state, gs_operation operation, PyObject *const *inputs,
                       int count, PyObject *out, gs_dtype dtype) {
    gs_operand operands[GS_MAX_INPUTS];
    gs_py_holder holders[GS_MAX_INPUTS] = {0};
    bool ready = true;
    for (int k = 0; k < count && ready; k++)
        ready = gs_py_read_operand(state, inputs[k], GS_NO_DTYPE, &operands[k], &holders[k]);
    ready = ready && (out || ensure_array(state, inputs, count, dtype, operands, holders));
    PyObject *result = ready ? run(state, operation, operands, out, dtype) : NULL;
    for (int k = 0; k < count; k++)
        Py_XDECREF(holders[k].owner);
    return result;
}

static PyObject *call_function(PyObject *module, gs_operation operation, PyObject *const *arguments,
                               Py_ssize_t count, PyObject *names) {
    const gs_operation_info *info = &gs_operations[operation];
    if (count != info->inputs && count != info->inputs + 1)
        return PyErr_Format(PyExc_TypeError, "%s() takes %d operand%s, not %zd", info->name,
                            info->inputs, info->inputs > 1 ? "s" : "", count);
    PyObject *out = count > info->inputs ? arguments[info->inputs] : Py_None;
    gs_dtype dtype = GS_NO_DTYPE;
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(names); i++) {
        PyObject *name = PyTuple_GetItem(names, i);
        if (PyUnicode_CompareWithASCIIString(name, "out") == 0 && count == info->inputs)
            out = arguments[count + i];
        else if (PyUnicode_CompareWithASCIIString(name, "dtype") != 0)
            return PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R",
                                info->name, name);
        else if (!gs_py_to_optional_dtype(arguments[count + i], &dtype))
            return NULL;
    }
    if (out != Py_None && !gs_py_is_array(out))
        return PyErr_Format(PyExc_TypeError, "out must be an Array, not %R",
                            (PyObject *)Py_TYPE(out));
    return apply(PyModule_GetState(module), operation, arguments, info->inputs,
                 out == Py_None ? NULL : out, dtype);
}

#define DEFINE(name, inputs, typing, floats, integers, text)                                       \
    static PyObject *call_##name(PyObject *module, PyObject *const *arguments, Py_ssize_t count,   \
                                 PyObject *names) {                                                \
        return call_function(module, GS_OP_##name, arguments, count, names);                       \
    }
GS_OPERATIONS(DEFINE)

#define LIST(name, inputs, typing, floats, integers, text)                                         \
    {#name, GS_PY_METHOD(call_##name), METH_FASTCALL | METH_KEYWORDS,                              \
     DOCSTRING(name, inputs, typing, text)},

PyMethodDef gs_py_elementwise_functions[] = {GS_OPERATIONS(LIST){0}};

/* Applies a binary operator. `out` is x for an in-place operator, and otherwise NULL. An Array
 * marked `is_scalar` is immutable, as NumPy's scalars are, so it is never updated in place. */
static PyObject *operate(gs_operation operation, PyObject *x, PyObject *y, PyObject *out) {
    bool x_is_array = gs_py_is_array(x);
    const gs_py_state *state = gs_py_state_of(x_is_array ? x : y);
    int is_operand = gs_py_is_operand(state, x_is_array ? y : x);
    if (is_operand <= 0)
        return is_operand == 0 ? Py_NewRef(Py_NotImplemented) : NULL;
    if (out && ((gs_py_array *)out)->is_scalar)
        out = NULL;
    return apply(state, operation, (PyObject *const[]){x, y}, 2, out, GS_NO_DTYPE);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the check mistakes pointers for products */
#define DEFINE_BINARY(slot, operation)                                                             \
    PyObject *gs_py_nb_##slot(PyObject *x, PyObject *y) {                                          \
        return operate(GS_OP_##operation, x, y, NULL);                                             \
    }                                                                                              \
    PyObject *gs_py_nb_inplace_##slot(PyObject *x, PyObject *y) {                                  \
        return operate(GS_OP_##operation, x, y, x);                                                \
    }
#define DEFINE_UNARY(slot, operation)                                                              \
    PyObject *gs_py_nb_##slot(PyObject *x) {                                                       \
        return apply(gs_py_state_of(x), GS_OP_##operation, &x, 1, NULL, GS_NO_DTYPE);              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
GS_PY_OPERATORS(DEFINE_BINARY, DEFINE_UNARY)

PyObject *gs_py_power(PyObject *x, PyObject *y, PyObject *modulus) {
    return modulus == Py_None ? operate(GS_OP_power, x, y, NULL) : Py_NewRef(Py_NotImplemented);
}

PyObject *gs_py_inplace_power(PyObject *x, PyObject *y, PyObject *modulus) {
    return modulus == Py_None ? operate(GS_OP_power, x, y, x) : Py_NewRef(Py_NotImplemented);
}

PyObject *gs_py_divmod(PyObject *x, PyObject *y) {
    PyObject *quotient = gs_py_nb_floor_divide(x, y);
    if (!quotient || quotient == Py_NotImplemented)
        return quotient;
    return Py_BuildValue("NN", quotient, gs_py_nb_remainder(x, y));
}

PyObject *gs_py_compare(PyObject *x, PyObject *y, int comparison) {
    static const gs_operation operations[] = {
        [Py_LT] = GS_OP_less,      [Py_LE] = GS_OP_less_equal, [Py_EQ] = GS_OP_equal,
        [Py_NE] = GS_OP_not_equal, [Py_GT] = GS_OP_greater,    [Py_GE] = GS_OP_greater_equal};
    return operate(operations[comparison], x, y, NULL);
}
