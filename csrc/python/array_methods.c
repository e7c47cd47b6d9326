/* The Array's methods. Most only read their arguments before they call the core, and that is done
 * by the function of the same name in gpustat._api.methods. */
#include "python/array.h"

static PyObject *find_function(const gs_py_state *state, const char *name) {
    if (!state->methods) {
        PyObject *module = PyImport_ImportModule("gpustat._api.methods");
        if (!module)
            return NULL;
        if (state->methods) /* another thread was first */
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
    PyObject *first = function ? PyTuple_Pack(1, self) : NULL;
    PyObject *all = first ? PySequence_Concat(first, arguments) : NULL;
    PyObject *result = all ? PyObject_Call(function, all, keywords) : NULL;
    Py_XDECREF(all);
    Py_XDECREF(first);
    Py_XDECREF(function);
    return result;
}

#define REDUCES ", axis=None, keepdims=False"
#define SCANS ", axis=None, *, reverse=False, exclusive=False, dtype=None"

/* ENTRY(method, function, parameters, docstring) */
/* clang-format off */
#define FORWARDED(ENTRY) \
    ENTRY("to_device", to_device, ", spec", "A copy on another device, or this array if it is there.") \
    ENTRY("host_view", host_view, "", \
          "A context manager that gives a writable NumPy array, and stores it on exit.") \
    ENTRY("glm", glm, ", y, family='gaussian', **options", \
          "A gpustat.GLM with this array for its X, on its device.") \
    ENTRY("car", car, ", structures, **options", \
          "A gpustat.CAR with this array for its y, on its device.") \
    ENTRY("item", item, ", *index", "One element, as a Python scalar.") \
    ENTRY("tolist", tolist, "", "The elements, as nested lists.") \
    ENTRY("fill", fill, ", value", "Set every element.") \
    ENTRY("reshape", reshape, ", *shape", "See gpustat.reshape.") \
    ENTRY("transpose", transpose, ", *axes", "See gpustat.transpose.") \
    ENTRY("swapaxes", swapaxes, ", axis1, axis2", "See gpustat.swapaxes.") \
    ENTRY("squeeze", squeeze, ", axis=None", "See gpustat.squeeze.") \
    ENTRY("ravel", ravel, "", "See gpustat.ravel.") \
    ENTRY("flatten", flatten, "", "A copy in one dimension.") \
    ENTRY("diagonal", diagonal, ", offset=0, axis1=0, axis2=1", "See gpustat.diagonal.") \
    ENTRY("trace", trace, ", offset=0, axis1=0, axis2=1, *, dtype=None", "See gpustat.trace.") \
    ENTRY("take", take, ", indices, axis=None", "See gpustat.take.") \
    ENTRY("nonzero", nonzero, "", "See gpustat.nonzero.") \
    ENTRY("clip", clip, ", min=None, max=None, out=None, *, dtype=None", "See gpustat.clip.") \
    ENTRY("round", round, ", decimals=0, out=None, *, dtype=None", "See gpustat.round.") \
    ENTRY("sum", sum, REDUCES ", *, dtype=None", "See gpustat.sum.") \
    ENTRY("prod", prod, REDUCES ", *, dtype=None", "See gpustat.prod.") \
    ENTRY("mean", mean, REDUCES ", *, dtype=None", "See gpustat.mean.") \
    ENTRY("var", var, REDUCES ", *, ddof=0, dtype=None", "See gpustat.var.") \
    ENTRY("std", std, REDUCES ", *, ddof=0, dtype=None", "See gpustat.std.") \
    ENTRY("logsumexp", logsumexp, REDUCES ", *, dtype=None", "See gpustat.logsumexp.") \
    ENTRY("min", min, REDUCES, "See gpustat.min.") \
    ENTRY("max", max, REDUCES, "See gpustat.max.") \
    ENTRY("argmin", argmin, REDUCES, "See gpustat.argmin.") \
    ENTRY("argmax", argmax, REDUCES, "See gpustat.argmax.") \
    ENTRY("any", any, REDUCES, "See gpustat.any.") \
    ENTRY("all", all, REDUCES, "See gpustat.all.") \
    ENTRY("cumsum", cumsum, SCANS, "See gpustat.cumsum.") \
    ENTRY("cumprod", cumprod, SCANS, "See gpustat.cumprod.") \
    ENTRY("cummax", cummax, SCANS, "See gpustat.cummax.") \
    ENTRY("cummin", cummin, SCANS, "See gpustat.cummin.") \
    ENTRY("logcumsumexp", logcumsumexp, SCANS, "See gpustat.logcumsumexp.") \
    ENTRY("matmul", matmul, ", b, *, dtype=None", "See gpustat.linalg.matmul.") \
    ENTRY("dot", dot, ", b", "See gpustat.linalg.dot.") \
    ENTRY("crossprod", crossprod, ", b=None, *, dtype=None", "See gpustat.linalg.crossprod.") \
    ENTRY("tcrossprod", tcrossprod, ", b=None, *, dtype=None", "See gpustat.linalg.tcrossprod.") \
    ENTRY("cholesky", cholesky, ", *, upper=False", "See gpustat.linalg.cholesky.") \
    ENTRY("cho_solve", cho_solve, ", b, *, upper=False", "See gpustat.linalg.cho_solve.") \
    ENTRY("cho_inverse", cho_inverse, ", *, upper=False", "See gpustat.linalg.cho_inverse.") \
    ENTRY("solve_triangular", solve_triangular, ", b, *, lower, trans=False, side='left', unit_diagonal=False", \
          "See gpustat.linalg.solve_triangular.") \
    ENTRY("lu", lu, ", *, permute_l=False, p_indices=False", "See gpustat.linalg.lu.") \
    ENTRY("solve", solve, ", b, *, factor_dtype=None", "See gpustat.linalg.solve.") \
    ENTRY("inv", inv, "", "See gpustat.linalg.inv.") \
    ENTRY("det", det, "", "See gpustat.linalg.det.") \
    ENTRY("slogdet", slogdet, "", "See gpustat.linalg.slogdet.") \
    ENTRY("rcond", rcond, "", "See gpustat.linalg.rcond.") \
    ENTRY("norm", norm, ", ord=None, axis=None, keepdims=False", "See gpustat.linalg.norm.") \
    ENTRY("issymmetric", issymmetric, ", *, rtol=0.0, atol=0.0", \
          "See gpustat.linalg.issymmetric.") \
    ENTRY("qr", qr, ", mode='reduced', *, pivoting=False", "See gpustat.linalg.qr.") \
    ENTRY("lstsq", lstsq, ", b, rcond=None", "See gpustat.linalg.lstsq.") \
    ENTRY("eigh", eigh, ", UPLO='L'", "See gpustat.linalg.eigh.") \
    ENTRY("eigvalsh", eigvalsh, ", UPLO='L'", "See gpustat.linalg.eigvalsh.") \
    ENTRY("svd", svd, ", full_matrices=True, compute_uv=True", "See gpustat.linalg.svd.") \
    ENTRY("svdvals", svdvals, "", "See gpustat.linalg.svdvals.") \
    ENTRY("__array_ufunc__", array_ufunc, ", ufunc, method, *inputs, **options", \
          "Run a ufunc on the device.") \
    ENTRY("__array_function__", array_function, ", function, types, args, kwargs", \
          "Run a NumPy function on the device.") \
    ENTRY("__dlpack__", to_dlpack, ", *, stream=None, max_version=None, dl_device=None, copy=None", \
          "Export a copy in host memory.") \
    ENTRY("__dlpack_device__", dlpack_device, "", "The host, where exports are.") \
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
    int copies = true;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&|$p:astype", names, gs_py_to_dtype,
                                     &dtype, &copies))
        return NULL;
    return !copies && dtype == gs_py_layout(self)->dtype ? Py_NewRef(self) : copy_as(self, dtype);
}

static PyObject *copy(PyObject *self, PyObject *Py_UNUSED(memo)) {
    return copy_as(self, gs_py_layout(self)->dtype);
}

#define LIST(method, function, parameters, text)                                                   \
    {method, GS_PY_METHOD(forward_##function), METH_VARARGS | METH_KEYWORDS,                       \
     method "($self, /" parameters ")\n--\n\n" text},

PyMethodDef gs_py_array_methods[] = {
    {"astype", GS_PY_METHOD(astype), METH_VARARGS | METH_KEYWORDS,
     "astype($self, /, dtype, *, copy=True)\n--\n\nA copy with another element type, made on the "
     "device."},
    {"copy", copy, METH_NOARGS, "copy($self, /)\n--\n\nA copy on the same device, in C order."},
    {"__copy__", copy, METH_NOARGS, NULL},
    {"__deepcopy__", copy, METH_O, NULL},
    {"numpy", gs_py_to_numpy, METH_NOARGS, "numpy($self, /)\n--\n\nA writable NumPy copy."},
    {"__array__", GS_PY_METHOD(gs_py_export_array), METH_VARARGS | METH_KEYWORDS,
     "__array__($self, /, dtype=None, copy=None)\n--\n\nA read-only NumPy snapshot."},
    FORWARDED(LIST) /* each ends with its comma */
    {0}};
