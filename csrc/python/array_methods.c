/* The Array's methods. Most are forwarded to a Python function in gpustat._api.methods, which
 * checks the arguments and calls the core. */
#include "python/array.h"

#include "python/array_method_docs.h"

static PyObject *find_function(const gs_py_state *state, const char *name) {
    if (!state->methods) {
        PyObject *module = PyImport_ImportModule("gpustat._api.methods");
        if (!module)
            return NULL;
        if (state->methods) /* another thread imported it meanwhile */
            Py_DECREF(module);
        else
            ((gs_py_state *)state)->methods = module;
    }
    return PyObject_GetAttrString(state->methods, name);
}

PyObject *gs_py_forward(const gs_py_state *state, const char *name, PyObject *a, PyObject *b,
                        PyObject *c) {
    PyObject *function = find_function(state, name);
    PyObject *result = function ? PyObject_CallFunctionObjArgs(function, a, b, c, NULL) : NULL;
    Py_XDECREF(function);
    return result;
}

static PyObject *forward_method(const char *name, PyObject *self, PyObject *arguments,
                                PyObject *keywords) {
    PyObject *function = find_function(gs_py_state_of(self), name);
    PyObject *self_tuple = function ? PyTuple_Pack(1, self) : NULL;
    PyObject *all_arguments = self_tuple ? PySequence_Concat(self_tuple, arguments) : NULL;
    PyObject *result = all_arguments ? PyObject_Call(function, all_arguments, keywords) : NULL;
    Py_XDECREF(all_arguments);
    Py_XDECREF(self_tuple);
    Py_XDECREF(function);
    return result;
}

#define SAME_AS(function) "Same as `gpustat." function "`, with this array as the first argument."
#define REDUCE_ARGS ", axis=None, keepdims=False"
#define SCAN_ARGS ", axis=None, *, reverse=False, exclusive=False, dtype=None"

/* ENTRY(method's name, function in gpustat._api.methods, parameters after self, docstring) */
/* clang-format off */
#define FORWARDED(ENTRY) \
    ENTRY("to_device", to_device, ", spec", DOC_TO_DEVICE) \
    ENTRY("host_view", host_view, "", DOC_HOST_VIEW) \
    ENTRY("glm", glm, ", y, family='gaussian', **options", DOC_GLM) \
    ENTRY("car", car, ", structures, **options", DOC_CAR) \
    ENTRY("item", item, ", *index", DOC_ITEM) \
    ENTRY("tolist", tolist, "", DOC_TOLIST) \
    ENTRY("fill", fill, ", value", DOC_FILL) \
    ENTRY("reshape", reshape, ", *shape", SAME_AS("reshape")) \
    ENTRY("transpose", transpose, ", *axes", SAME_AS("transpose")) \
    ENTRY("swapaxes", swapaxes, ", axis1, axis2", SAME_AS("swapaxes")) \
    ENTRY("squeeze", squeeze, ", axis=None", SAME_AS("squeeze")) \
    ENTRY("ravel", ravel, "", SAME_AS("ravel")) \
    ENTRY("flatten", flatten, "", DOC_FLATTEN) \
    ENTRY("diagonal", diagonal, ", offset=0, axis1=0, axis2=1", SAME_AS("diagonal")) \
    ENTRY("trace", trace, ", offset=0, axis1=0, axis2=1, *, dtype=None", SAME_AS("trace")) \
    ENTRY("take", take, ", indices, axis=None", SAME_AS("take")) \
    ENTRY("nonzero", nonzero, "", SAME_AS("nonzero")) \
    ENTRY("clip", clip, ", min=None, max=None, out=None, *, dtype=None", SAME_AS("clip")) \
    ENTRY("round", round, ", decimals=0, out=None, *, dtype=None", SAME_AS("round")) \
    ENTRY("sum", sum, REDUCE_ARGS ", *, dtype=None", SAME_AS("sum")) \
    ENTRY("prod", prod, REDUCE_ARGS ", *, dtype=None", SAME_AS("prod")) \
    ENTRY("mean", mean, REDUCE_ARGS ", *, dtype=None", SAME_AS("mean")) \
    ENTRY("var", var, REDUCE_ARGS ", *, ddof=0, dtype=None", SAME_AS("var")) \
    ENTRY("std", std, REDUCE_ARGS ", *, ddof=0, dtype=None", SAME_AS("std")) \
    ENTRY("logsumexp", logsumexp, REDUCE_ARGS ", *, dtype=None", SAME_AS("logsumexp")) \
    ENTRY("min", min, REDUCE_ARGS, SAME_AS("min")) \
    ENTRY("max", max, REDUCE_ARGS, SAME_AS("max")) \
    ENTRY("argmin", argmin, REDUCE_ARGS, SAME_AS("argmin")) \
    ENTRY("argmax", argmax, REDUCE_ARGS, SAME_AS("argmax")) \
    ENTRY("any", any, REDUCE_ARGS, SAME_AS("any")) \
    ENTRY("all", all, REDUCE_ARGS, SAME_AS("all")) \
    ENTRY("cumsum", cumsum, SCAN_ARGS, SAME_AS("cumsum")) \
    ENTRY("cumprod", cumprod, SCAN_ARGS, SAME_AS("cumprod")) \
    ENTRY("cummax", cummax, SCAN_ARGS, SAME_AS("cummax")) \
    ENTRY("cummin", cummin, SCAN_ARGS, SAME_AS("cummin")) \
    ENTRY("logcumsumexp", logcumsumexp, SCAN_ARGS, SAME_AS("logcumsumexp")) \
    ENTRY("matmul", matmul, ", b, *, dtype=None", SAME_AS("linalg.matmul")) \
    ENTRY("dot", dot, ", b", SAME_AS("linalg.dot")) \
    ENTRY("crossprod", crossprod, ", b=None, *, dtype=None", SAME_AS("linalg.crossprod")) \
    ENTRY("tcrossprod", tcrossprod, ", b=None, *, dtype=None", SAME_AS("linalg.tcrossprod")) \
    ENTRY("cholesky", cholesky, ", *, upper=False", SAME_AS("linalg.cholesky")) \
    ENTRY("cho_solve", cho_solve, ", b, *, upper=False", SAME_AS("linalg.cho_solve")) \
    ENTRY("cho_inverse", cho_inverse, ", *, upper=False", SAME_AS("linalg.cho_inverse")) \
    ENTRY("solve_triangular", solve_triangular, ", b, *, lower, trans=False, side='left', unit_diagonal=False", \
          SAME_AS("linalg.solve_triangular")) \
    ENTRY("lu", lu, ", *, permute_l=False, p_indices=False", SAME_AS("linalg.lu")) \
    ENTRY("solve", solve, ", b, *, factor_dtype=None", SAME_AS("linalg.solve")) \
    ENTRY("inv", inv, "", SAME_AS("linalg.inv")) \
    ENTRY("det", det, "", SAME_AS("linalg.det")) \
    ENTRY("slogdet", slogdet, "", SAME_AS("linalg.slogdet")) \
    ENTRY("rcond", rcond, "", SAME_AS("linalg.rcond")) \
    ENTRY("norm", norm, ", ord=None, axis=None, keepdims=False", SAME_AS("linalg.norm")) \
    ENTRY("issymmetric", issymmetric, ", *, rtol=0.0, atol=0.0", \
          SAME_AS("linalg.issymmetric")) \
    ENTRY("qr", qr, ", mode='reduced', *, pivoting=False", SAME_AS("linalg.qr")) \
    ENTRY("lstsq", lstsq, ", b, rcond=None", SAME_AS("linalg.lstsq")) \
    ENTRY("eigh", eigh, ", UPLO='L'", SAME_AS("linalg.eigh")) \
    ENTRY("eigvalsh", eigvalsh, ", UPLO='L'", SAME_AS("linalg.eigvalsh")) \
    ENTRY("svd", svd, ", full_matrices=True, compute_uv=True", SAME_AS("linalg.svd")) \
    ENTRY("svdvals", svdvals, "", SAME_AS("linalg.svdvals")) \
    ENTRY("__array_ufunc__", array_ufunc, ", ufunc, method, *inputs, **options", \
          "Run a ufunc on the device.") \
    ENTRY("__array_function__", array_function, ", function, types, args, kwargs", \
          "Run a NumPy function on the device.") \
    ENTRY("__dlpack__", to_dlpack, ", *, stream=None, max_version=None, dl_device=None, copy=None", \
          "Export a copy in host memory.") \
    ENTRY("__dlpack_device__", dlpack_device, "", "Report the host, where exports are put.") \
    ENTRY("__reduce__", reduce_for_pickle, "", "Support pickle.") \
    ENTRY("__format__", format_scalar, ", spec", "Format a 0-d array as its element.") \
    ENTRY("__round__", round_scalar, ", digits=None", "Round as a NumPy scalar does.")
/* clang-format on */

#define DEFINE(method, function, parameters, text)                                                 \
    static PyObject *forward_##function(PyObject *self, PyObject *arguments, PyObject *keywords) { \
        return forward_method(#function, self, arguments, keywords);                               \
    }
FORWARDED(DEFINE)

static PyObject *copy_as(PyObject *self, gs_dtype dtype) {
    const gs_array *array = gs_py_elements(self);
    PyObject *result =
        array ? gs_py_copy_array(gs_py_state_of(self), array, gs_array_device(array), dtype) : NULL;
    return ((gs_py_array *)self)->is_scalar ? gs_py_as_scalar(result) : result;
}

static PyObject *astype(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    gs_dtype dtype;
    int always_copy = true;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&|$p:astype", names, gs_py_to_dtype,
                                     &dtype, &always_copy))
        return NULL;
    return !always_copy && dtype == gs_py_layout(self)->dtype ? Py_NewRef(self)
                                                              : copy_as(self, dtype);
}

static PyObject *copy(PyObject *self, PyObject *Py_UNUSED(memo)) {
    return copy_as(self, gs_py_layout(self)->dtype);
}

#define LIST(method, function, parameters, text)                                                   \
    {method, GS_PY_METHOD(forward_##function), METH_VARARGS | METH_KEYWORDS,                       \
     method "($self, /" parameters ")\n--\n\n" text},

PyMethodDef gs_py_array_methods[] = {
    {"astype", GS_PY_METHOD(astype), METH_VARARGS | METH_KEYWORDS,
     "astype($self, /, dtype, *, copy=True)\n--\n\n" DOC_ASTYPE},
    {"copy", copy, METH_NOARGS, "copy($self, /)\n--\n\n" DOC_COPY},
    {"__copy__", copy, METH_NOARGS, NULL},
    {"__deepcopy__", copy, METH_O, NULL},
    {"numpy", gs_py_to_numpy, METH_NOARGS, "numpy($self, /)\n--\n\n" DOC_NUMPY},
    {"__array__", GS_PY_METHOD(gs_py_export_array), METH_VARARGS | METH_KEYWORDS,
     "__array__($self, /, dtype=None, copy=None)\n--\n\nA read-only NumPy snapshot."},
    FORWARDED(LIST) /* LIST supplies the commas */
    {0}};
