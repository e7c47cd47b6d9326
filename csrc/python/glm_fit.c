/* GLMCore.fit, and the methods that a fit's results call later. */
#include "python/glm.h"

#include "linalg/host/dense.h"
#include "models/glm/ask.h"
#include "models/glm/fit/fit.h"
#include "models/glm/rows/results.h"
#include "python/glm_refit.h"
#include "python/linalg.h"

bool gs_py_prepare_blas(size_t order) {
    return order < GS_BLAS_ORDER || gs_py_load_lapack();
}

static bool read_options(const gs_glm *model, PyObject *arguments, PyObject *keywords,
                         gs_fit_options *options, gs_sandwich *sandwich, PyObject **refit,
                         gs_arena *arena) {
    static char *names[] = {"tol",
                            "max_iter",
                            "penalty",
                            "l1_ratio",
                            "standardize",
                            "firth",
                            "is_robust",
                            "leverage_power",
                            "skips_exact_rows",
                            "known_aux",
                            "may_be_impossible",
                            "start",
                            "is_matrix_free",
                            "penalty_weights",
                            "refit",
                            NULL};
    Py_ssize_t max_steps;
    int standardizes = false, firth = false, is_robust = false, skips_exact_rows = false,
        may_be_impossible = false, is_matrix_free = false;
    PyObject *start = Py_None, *weights = Py_None;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "dn|$ddpppipdpOpOO:fit", names, &options->tolerance, &max_steps,
            &options->penalty.strength, &options->penalty.l1_ratio, &standardizes, &firth,
            &is_robust, &sandwich->leverage_power, &skips_exact_rows, &options->known_aux,
            &may_be_impossible, &start, &is_matrix_free, &weights, refit))
        return false;
    sandwich->skips_exact_rows = skips_exact_rows;
    if (start != Py_None && !(options->start = gs_py_packed_copy(start, "start", GS_FLOAT64,
                                                                 gs_glm_size(model), arena)))
        return false;
    if (weights != Py_None &&
        !(options->penalty.weights = gs_py_packed_copy(weights, "penalty_weights", GS_FLOAT64,
                                                       model->design.columns, arena)))
        return false;
    if (max_steps < 0 || sandwich->leverage_power < 0 || sandwich->leverage_power > 2) {
        PyErr_SetString(PyExc_ValueError, "max_iter or the leverage's power is out of range");
        return false;
    }
    const gs_family *family = model->design.family;
    if ((gs_has_classes(family) && sandwich->leverage_power) || (firth && !gs_has_firth(family))) {
        PyErr_SetString(PyExc_ValueError, "those options are not for this family");
        return false;
    }
    options->is_matrix_free =
        is_matrix_free && options->penalty.strength > 0 && options->penalty.l1_ratio > 0;
    options->max_steps = (size_t)max_steps;
    options->penalty.standardizes = standardizes;
    options->firth = firth;
    options->may_be_impossible = may_be_impossible;
    options->sandwich = is_robust ? sandwich : NULL;
    return true;
}

PyObject *gs_py_zeros(size_t rows, size_t columns, int dimensions) {
    return PyArray_ZEROS(dimensions, ((npy_intp[]){(npy_intp)rows, (npy_intp)columns}), NPY_FLOAT64,
                         0);
}

static PyObject *fit(PyObject *self, PyObject *arguments, PyObject *keywords, gs_arena *arena) {
    const gs_glm *model = gs_py_model(self);
    gs_fit_options options = {0};
    gs_sandwich sandwich = {0};
    PyObject *request = Py_None;
    if (!read_options(model, arguments, keywords, &options, &sandwich, &request, arena) ||
        !gs_py_read_refit(request, model, &options.refit, arena) ||
        !gs_py_prepare_blas(gs_glm_standardized_size(&model->design)))
        return NULL;
    if (options.refit && options.penalty.strength > 0)
        return PyErr_Format(PyExc_ValueError, "a refit takes no penalty");
    size_t n = gs_glm_size(model);
    bool has_hat =
        !gs_has_classes(model->design.family) && !options.is_matrix_free && !options.refit;
    PyObject *parameters = gs_py_zeros(n, 0, 1), *errors = parameters ? gs_py_zeros(n, 0, 1) : NULL;
    PyObject *root = errors ? gs_py_zeros(n, options.is_matrix_free ? 0 : n, 2) : NULL;
    PyObject *hat = root ? gs_py_zeros(has_hat ? n : 0, model->design.columns + 1, 2) : NULL;
    PyObject *null_vector = hat ? gs_py_zeros(model->design.columns + 1, 0, 1) : NULL;
    PyObject *plain_errors = null_vector ? gs_py_zeros(n, 0, 1) : NULL;
    PyObject *coef_status = plain_errors ? gs_py_new_coef_status(model) : NULL, *result = NULL;
    if (coef_status) {
        gs_glm_estimate e = {.parameters = gs_py_data(parameters),
                             .coef_status = gs_py_data(coef_status),
                             .root = gs_py_data(root),
                             .errors = gs_py_data(errors),
                             .plain_errors = gs_py_data(plain_errors),
                             .hat = has_hat ? gs_py_data(hat) : NULL,
                             .null_vector = gs_py_data(null_vector)};
        gs_py_call call;
        gs_status status = gs_glm_fit(model, &options, &e, gs_py_begin(&call));
        /* The rows that the hat did not need were never touched, and take no memory. */
        PyObject *used_hat = gs_py_end(&call, status, gs_py_state_of(self))
                                 ? PySequence_GetSlice(hat, 0, (Py_ssize_t)e.hat_count)
                                 : NULL;
        if (used_hat)
            result = Py_BuildValue(
                "{sOsOsOsOsOsOsdsdsdsdsisnsOsdsdsnsO}", "params", parameters, "errors", errors,
                "root", root, "hat", used_hat, "null_vector", null_vector, "coef_status",
                coef_status, "llf", e.log_likelihood, "deviance", e.deviance, "edf", e.edf,
                "aux_error", e.aux_error, "outcome", (int)e.outcome, "steps", (Py_ssize_t)e.steps,
                "plain_errors", plain_errors, "rounding", e.rounding, "min_ratio", e.min_ratio,
                "unbounded_count", (Py_ssize_t)e.unbounded_count, "has_run_off",
                e.has_run_off ? Py_True : Py_False);
        Py_XDECREF(used_hat);
        if (result && !gs_py_put_bounds(result, model, options.refit))
            Py_CLEAR(result);
    }
    Py_XDECREF(parameters);
    Py_XDECREF(errors);
    Py_XDECREF(plain_errors);
    Py_XDECREF(root);
    Py_XDECREF(hat);
    Py_XDECREF(null_vector);
    Py_XDECREF(coef_status);
    return result;
}

PyObject *gs_py_glm_fit(PyObject *self, PyObject *arguments, PyObject *keywords) {
    gs_arena arena = {0};
    PyObject *result = fit(self, arguments, keywords, &arena);
    gs_arena_free(&arena);
    return result;
}

static gs_status find_leverage(const gs_glm *model, const double *parameters, gs_hat hat,
                               double *leverage, gs_arena *arena, gs_call *call) {
    double *standardized = gs_arena_doubles(arena, model->to_standardized.outputs);
    GS_TRY(gs_arena_check(arena, call));
    gs_sparse_apply(&model->to_standardized, parameters, standardized);
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, model, standardized, arena, call));
    return gs_glm_leverage(&rows, hat, leverage, call);
}

PyObject *gs_py_glm_leverage(PyObject *self, PyObject *arguments) {
    const gs_glm *model = gs_py_model(self);
    PyObject *parameter_array, *hat_array;
    if (!PyArg_ParseTuple(arguments, "OO", &parameter_array, &hat_array) || !gs_py_has_rows(model))
        return NULL;
    if (gs_has_classes(model->design.family))
        return PyErr_Format(PyExc_ValueError, "a family with classes has no leverage");
    size_t n = gs_glm_size(model), count = gs_min(gs_py_row_count(hat_array), n);
    const double *parameters = gs_py_packed(parameter_array, "params", GS_FLOAT64, n);
    const double *hat =
        parameters ? gs_py_packed(hat_array, "hat", GS_FLOAT64, count * (model->design.columns + 1))
                   : NULL;
    PyObject *leverage = hat ? gs_py_zeros(model->design.rows, 0, 1) : NULL;
    if (!leverage)
        return NULL;
    gs_py_call call;
    gs_arena arena = {0};
    gs_status status = find_leverage(model, parameters, (gs_hat){count, hat}, gs_py_data(leverage),
                                     &arena, gs_py_begin(&call));
    gs_arena_free(&arena);
    return gs_py_result(&call, status, gs_py_state_of(self), leverage);
}

PyObject *gs_py_glm_pearson(PyObject *self, PyObject *parameters) {
    const gs_glm *model = gs_py_model(self);
    if (gs_has_classes(model->design.family))
        return PyErr_Format(PyExc_ValueError, "a family with classes has no Pearson residuals");
    const double *user_vector = gs_py_packed(parameters, "params", GS_FLOAT64, gs_glm_size(model));
    PyObject *standardized = user_vector ? gs_py_zeros(model->to_standardized.outputs, 0, 1) : NULL;
    if (!standardized)
        return NULL;
    gs_sparse_apply(&model->to_standardized, user_vector, gs_py_data(standardized));
    gs_query query = {.kind = GS_PEARSON, .count = 1, .standardized = gs_py_data(standardized)};
    double sum = 0;
    gs_py_call call;
    gs_status status = gs_glm_ask(model, &query, &sum, gs_py_begin(&call));
    bool is_done = gs_py_end(&call, status, gs_py_state_of(self));
    Py_DECREF(standardized);
    return is_done ? PyFloat_FromDouble(sum) : NULL;
}

PyObject *gs_py_covariance(PyObject *module, PyObject *root) {
    size_t n = gs_py_row_count(root);
    const double *entries = gs_py_packed(root, "root", GS_FLOAT64, gs_size_product(n, n));
    PyObject *product = entries && gs_py_prepare_blas(n) ? gs_py_zeros(n, n, 2) : NULL;
    if (!product)
        return NULL;
    gs_py_call call;
    gs_status status =
        gs_multiply_transposed(gs_py_data(product), entries, n, entries, n, gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), product);
}
