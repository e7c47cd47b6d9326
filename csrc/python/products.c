/* Bindings of the matrix product, and of the report on which kernel a device uses for it. */
#include "python/linalg.h"

#include "backend/opencl/clblast.h"
#include "linalg/opencl/gemm_dispatch.h"

static int to_gemm_kernel(PyObject *name, void *gemm_kernel) {
    for (gs_gemm_kernel candidate = 0; candidate < GS_GEMM_KERNEL_COUNT && PyUnicode_Check(name);
         candidate++)
        if (PyUnicode_CompareWithASCIIString(name, gs_gemm_kernel_names[candidate]) == 0) {
            *(gs_gemm_kernel *)gemm_kernel = candidate;
            return 1;
        }
    PyErr_Format(PyExc_ValueError, "there is no matrix product kernel %R", name);
    return 0;
}

static gs_matrix read_addend(gs_stacks *s, const gs_array *c, size_t rows, size_t columns) {
    gs_matrix addend = gs_transposed_if(gs_stacks_operand(s, c), c->shape.dimensions == 1);
    if ((addend.rows != rows && addend.rows != 1) ||
        (addend.columns != columns && addend.columns != 1))
        GS_STOP(&s->work, GS_ERROR_VALUE, "c has shape %s, but the product has (%zu, %zu)",
                gs_shape_describe(&c->shape).text, rows, columns);
    return addend;
}

/* Computes alpha a b + beta c. A vector counts as a column, before any transposition. If that gives
 * the product an axis of length 1, the axis is dropped. */
static PyObject *product(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {
        "a", "b", "transposes_a", "transposes_b", "dtype", "kernel", "alpha", "beta", "c", NULL};
    const gs_array *a, *b, *c = NULL;
    int transposes_a = false, transposes_b = false;
    gs_dtype dtype = GS_NO_DTYPE;
    gs_gemm_kernel gemm_kernel = GS_GEMM_AUTO;
    double alpha = 1, beta = 0;
    gs_py_routine r;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&|ppO&O&ddO&", names,
                                     gs_py_to_elements, &a, gs_py_to_elements, &b, &transposes_a,
                                     &transposes_b, gs_py_to_optional_dtype, &dtype, to_gemm_kernel,
                                     &gemm_kernel, &alpha, &beta, gs_py_to_elements, &c))
        return NULL;
    gs_workspace *w = gs_py_routine_begin(&r, module, a, b, GS_ANY_SHAPE, false);
    if (!w)
        return NULL;
    w->dtype = dtype == GS_NO_DTYPE ? gs_promote(a->dtype, b->dtype) : dtype;
    w->forced_gemm_kernel = gemm_kernel;
    if (!gs_is_float(w->dtype) && (alpha != 1 || c))
        GS_STOP(w, GS_ERROR_TYPE, "dtype must be 'half', 'single' or 'double' here, not %s",
                gs_dtypes[w->dtype].name);
    gs_matrix left = gs_transposed_if(gs_stacks_operand(&r.stacks, a), transposes_a);
    gs_matrix right = gs_transposed_if(gs_stacks_operand(&r.stacks, b), transposes_b);
    gs_stacks_check_dims(&r.stacks, left.columns, right.rows);
    gs_matrix addend = c ? read_addend(&r.stacks, c, left.rows, right.columns) : left;
    int dropped = (a->shape.dimensions == 1 && transposes_a ? GS_DROP_ROW_AXIS : 0) |
                  (b->shape.dimensions == 1 && !transposes_b ? GS_DROP_COLUMN_AXIS : 0);
    gs_py_routine_add_result_as(&r, gs_gemm(w, alpha, left, right, beta, c ? &addend : NULL),
                                w->dtype, dropped);
    return gs_py_routine_end(&r);
}

static PyObject *product_kernel(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_py_device *device;
    gs_dtype dtype;
    unsigned rows, depth, columns;
    if (!PyArg_ParseTuple(arguments, "O!O&III", state->device_type, &device, gs_py_to_dtype, &dtype,
                          &rows, &depth, &columns))
        return NULL;
    if (!device->device->opencl)
        return Py_BuildValue("ss", "blas", "");
    gs_py_call call;
    gs_workspace w = {device->device, dtype, .call = gs_py_begin(&call)};
    const gs_product shapes = {.target = gs_shape_only(dtype, 1, rows, columns),
                               .left = gs_shape_only(dtype, 1, rows, depth),
                               .right = gs_shape_only(dtype, 1, depth, columns)};
    gs_gemm_kernel gemm_kernel = gs_choose_gemm_kernel(&w, &shapes);
    if (!gs_py_end(&call, gs_workspace_end(&w), state))
        return NULL;
    return Py_BuildValue("sN", gs_gemm_kernel_names[gemm_kernel],
                         PyUnicode_FromFormat("%s", w.notice));
}

static PyObject *clblast(PyObject *module, PyObject *Py_UNUSED(unused)) {
    const char *description;
    gs_py_call call;
    gs_py_begin(&call);
    bool is_loaded = gs_clblast_find(&description);
    gs_py_end(&call, GS_OK, PyModule_GetState(module));
    return Py_BuildValue("NN", PyBool_FromLong(is_loaded), PyUnicode_FromFormat("%s", description));
}

PyMethodDef gs_py_product_functions[] = {
    {"product", GS_PY_METHOD(product), METH_VARARGS | METH_KEYWORDS, NULL},
    {"product_kernel", product_kernel, METH_VARARGS, NULL},
    {"clblast", clblast, METH_NOARGS, NULL},
    {0}};
