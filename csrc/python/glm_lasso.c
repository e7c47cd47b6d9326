/* Choosing how to fit a lasso, and fitting a path of penalties. */
#include "python/glm.h"

#include <math.h>
#include <string.h>

#include "models/glm/fit/lasso_search.h"
#include "models/glm/folds.h"
#include "models/glm/path/path.h"

enum { MAX_STRENGTHS = 1 << 20 };

static PyObject *prefers_matrix_free(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core;
    if (!PyArg_ParseTuple(arguments, "O!:prefers_matrix_free", state->glm_type, &core))
        return NULL;
    return PyBool_FromLong(gs_prefers_matrix_free(gs_py_model(core)));
}

static PyObject *with_folds(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core, *array;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(arguments, "O!On:with_folds", state->glm_type, &core, &array, &count) ||
        !gs_py_has_rows(gs_py_model(core)))
        return NULL;
    const gs_glm *model = gs_py_model(core);
    const int64_t *numbers = gs_py_packed(array, "numbers", GS_INT64, model->design.rows);
    PyObject *copy = numbers ? PyType_GenericAlloc(state->glm_type, 0) : NULL;
    /* A tuple, so that a long chain of copies is freed without deep recursion. */
    if (copy && !(((gs_py_glm *)copy)->held = PyTuple_Pack(1, core)))
        Py_CLEAR(copy);
    if (!copy)
        return NULL;
    gs_py_call call;
    gs_status status = gs_glm_with_folds(model, numbers, count < 0 ? 0 : (size_t)count,
                                         gs_py_model(copy), gs_py_begin(&call));
    return gs_py_result(&call, status, state, copy);
}

/* Reads a count of strengths, or else their values. */
static bool read_strengths(PyObject *argument, gs_path_options *options, const double **given,
                           gs_arena *arena) {
    bool is_count = PyLong_Check(argument);
    options->count = is_count ? PyLong_AsSize_t(argument) : gs_py_row_count(argument);
    if (PyErr_Occurred())
        return false;
    if (!is_count &&
        !(*given = gs_py_packed_copy(argument, "penalties", GS_FLOAT64, options->count, arena)))
        return false;
    bool is_valid = options->count > 0 && options->count <= MAX_STRENGTHS &&
                    (!is_count || (options->min_ratio > 0 && options->min_ratio <= 1));
    for (size_t i = 0; !is_count && i < options->count; i++)
        is_valid &=
            (*given)[i] > 0 && isfinite((*given)[i]) && (i == 0 || (*given)[i] <= (*given)[i - 1]);
    options->min_ratio = is_count ? options->min_ratio : 0;
    if (!is_valid)
        PyErr_SetString(
            PyExc_ValueError,
            "penalties must be a count with a min_ratio from 0 to 1, or positive values that fall");
    return is_valid;
}

typedef struct {
    const gs_glm *model;
    gs_path_options options;
    const double *strengths; /* NULL unless they are given */
} path_request;

static bool read_request(const gs_py_state *state, PyObject *arguments, PyObject *keywords,
                         path_request *request, gs_arena *arena) {
    static char *names[] = {
        "core",  "penalties", "min_ratio", "l1_ratio", "standardize", "penalty_weights",
        "folds", "tol",       "max_iter",  NULL};
    gs_path_options *options = &request->options;
    PyObject *core, *strengths, *weights;
    Py_ssize_t folds, max_passes;
    int standardizes;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!OddpOndn:fit_path", names,
                                     state->glm_type, &core, &strengths, &options->min_ratio,
                                     &options->penalty.l1_ratio, &standardizes, &weights, &folds,
                                     &options->tolerance, &max_passes))
        return false;
    if (folds < 0 || folds > GS_MAX_FOLDS || max_passes < 1 || !(options->tolerance > 0) ||
        !(options->penalty.l1_ratio >= 0 && options->penalty.l1_ratio <= 1)) {
        PyErr_SetString(PyExc_ValueError, "folds, max_iter, tol or l1_ratio is out of range");
        return false;
    }
    request->model = gs_py_model(core);
    options->folds = (size_t)folds;
    options->max_passes = (size_t)max_passes;
    options->penalty.standardizes = standardizes;
    if (weights != Py_None &&
        !(options->penalty.weights = gs_py_packed_copy(weights, "penalty_weights", GS_FLOAT64,
                                                       request->model->design.columns, arena)))
        return false;
    return read_strengths(strengths, options, &request->strengths, arena);
}

/* Stores a new array in the result, and returns its data. If that fails, it clears the result. */
static void *add_array(PyObject **result, const char *key, int type, int dimensions, size_t rows,
                       size_t columns) {
    npy_intp shape[] = {(npy_intp)rows, (npy_intp)columns};
    PyObject *array =
        *result ? gs_py_put(*result, key, PyArray_ZEROS(dimensions, shape, type, 0)) : NULL;
    if (!array)
        Py_CLEAR(*result);
    return array ? gs_py_data(array) : NULL;
}

static PyObject *follow(const gs_py_state *state, const path_request *request) {
    size_t count = request->options.count, folds = request->options.folds;
    PyObject *result = PyDict_New();
    gs_path path = {0};
    path.strengths = add_array(&result, "penalties", NPY_FLOAT64, 1, count, 0);
    path.parameters =
        add_array(&result, "params", NPY_FLOAT64, 2, count, gs_glm_size(request->model));
    path.deviances = add_array(&result, "deviance", NPY_FLOAT64, 1, count, 0);
    path.is_converged = add_array(&result, "is_converged", NPY_BOOL, 2, folds + 1, count);
    path.held_out_deviances = add_array(&result, "held_out_deviance", NPY_FLOAT64, 2, folds, count);
    path.fold_weights = add_array(&result, "fold_weights", NPY_FLOAT64, 1, folds, 0);
    if (!result)
        return NULL;
    if (request->strengths)
        memcpy(path.strengths, request->strengths, count * sizeof(double));
    gs_py_call call;
    gs_status status =
        gs_glm_fit_path(request->model, &request->options, &path, gs_py_begin(&call));
    result = gs_py_result(&call, status, state, result);
    if (result && !gs_py_put(result, "passes", PyLong_FromSize_t(path.passes)))
        Py_CLEAR(result);
    return result;
}

static PyObject *fit_path(PyObject *module, PyObject *arguments, PyObject *keywords) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_arena arena = {0};
    path_request request = {0};
    PyObject *result = read_request(state, arguments, keywords, &request, &arena) &&
                               gs_py_prepare_blas(gs_glm_standardized_size(&request.model->design))
                           ? follow(state, &request)
                           : NULL;
    gs_arena_free(&arena);
    return result;
}

PyMethodDef gs_py_lasso_functions[] = {
    {"prefers_matrix_free", prefers_matrix_free, METH_VARARGS, NULL},
    {"with_folds", with_folds, METH_VARARGS, NULL},
    {"fit_path", GS_PY_METHOD(fit_path), METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};
