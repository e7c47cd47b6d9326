/* Fitting a GLM with absorbed effects, and screening its groups beforehand. */
#include "python/glm.h"

#include <stdlib.h>

#include "models/glm/absorb/fit.h"
#include "models/glm/absorb/screen.h"
#include "python/glm_refit.h"

static const char scores_name[] = "gpustat._core.absorbed_scores";

static bool read_coded(PyObject *codes, Py_ssize_t levels, size_t rows, gs_coded *coded) {
    if (levels < 1 || levels > INT32_MAX || rows > INT32_MAX) {
        PyErr_SetString(PyExc_ValueError,
                        "an absorbed factor takes 1 to 2^31 - 1 levels, and as many rows");
        return false;
    }
    *coded = (gs_coded){gs_py_packed(codes, "codes", GS_INT32, rows), (size_t)levels};
    return coded->codes;
}

/* Both arguments are tuples, which keep the codes alive. */
static bool read_factors(PyObject *codes, PyObject *levels, size_t rows, gs_coded *factors,
                         size_t *count) {
    Py_ssize_t size = PyTuple_Size(codes);
    if (size < 1 || size > GS_MAX_CROSSED_FACTORS || PyTuple_Size(levels) != size)
        return PyErr_Format(PyExc_ValueError,
                            "1 to %d factors can be absorbed, each with its codes and levels",
                            GS_MAX_CROSSED_FACTORS);
    *count = (size_t)size;
    for (Py_ssize_t k = 0; k < size; k++) {
        Py_ssize_t level_count = PyLong_AsSsize_t(PyTuple_GetItem(levels, k));
        if ((level_count == -1 && PyErr_Occurred()) ||
            !read_coded(PyTuple_GetItem(codes, k), level_count, rows, &factors[k]))
            return false;
    }
    return true;
}

/* `data` is the address of a pointer, which is set to NULL for None. */
static bool read_optional(PyObject *object, const char *name, gs_dtype dtype, size_t rows,
                          const void **data) {
    *data = object == Py_None ? NULL : gs_py_packed(object, name, dtype, rows);
    return object == Py_None || *data;
}

static PyObject *new_vector(size_t count, int type) {
    return PyArray_ZEROS(1, &(npy_intp){(npy_intp)count}, type, 0);
}

static PyObject *sizes_to_tuple(const size_t *sizes, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t k = 0; tuple && k < count; k++) {
        PyObject *item = PyLong_FromSize_t(sizes[k]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)k, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *describe_screening(PyObject *roles, const gs_peeling *p, double observations,
                                    size_t factor_count) {
    PyObject *role_counts = sizes_to_tuple(p->role_counts, GS_ROLE_COUNT);
    PyObject *counted = role_counts ? sizes_to_tuple(p->counted_levels, factor_count) : NULL;
    PyObject *set_aside = counted ? sizes_to_tuple(p->set_aside_levels, factor_count) : NULL;
    PyObject *result = set_aside
                           ? Py_BuildValue("{sOsOsdsOsO}", "roles", roles, "role_counts",
                                           role_counts, "counted_observations", observations,
                                           "counted_levels", counted, "set_aside_levels", set_aside)
                           : NULL;
    Py_XDECREF(role_counts);
    Py_XDECREF(counted);
    Py_XDECREF(set_aside);
    return result;
}

static PyObject *screen_groups(PyObject *module, PyObject *arguments) {
    gs_coded factors[GS_MAX_CROSSED_FACTORS];
    gs_screen_input in = {.factors = factors};
    Py_ssize_t classes;
    PyObject *y, *optional[3], *codes, *levels;
    if (!PyArg_ParseTuple(arguments, "O&nOOOOO!O!:screen_groups", gs_py_to_family, &in.family,
                          &classes, &y, &optional[0], &optional[1], &optional[2], &PyTuple_Type,
                          &codes, &PyTuple_Type, &levels))
        return NULL;
    in.classes = (size_t)classes;
    in.rows = gs_py_row_count(y);
    static const char *const names[] = {"trials", "weights", "frequencies"};
    const void *data[3];
    for (size_t k = 0; k < GS_COUNT(names); k++)
        if (!read_optional(optional[k], names[k], GS_FLOAT64, in.rows, &data[k]))
            return NULL;
    in.trials = data[0];
    in.weights = data[1];
    in.frequencies = data[2];
    in.y = gs_py_packed(y, "y", GS_FLOAT64, in.rows);
    if (!in.y || !read_factors(codes, levels, in.rows, factors, &in.factor_count))
        return NULL;
    PyObject *roles = new_vector(in.rows, NPY_UINT8), *result = NULL;
    if (!roles)
        return NULL;
    gs_peeling peeling = {.roles = gs_py_data(roles)};
    double observations;
    gs_py_call call;
    gs_status status = gs_screen_groups(&in, &peeling, &observations, gs_py_begin(&call));
    if (gs_py_end(&call, status, PyModule_GetState(module)))
        result = describe_screening(roles, &peeling, observations, in.factor_count);
    Py_DECREF(roles);
    return result;
}

static PyObject *count_levels(PyObject *module, PyObject *arguments) {
    PyObject *codes, *roles;
    Py_ssize_t levels;
    if (!PyArg_ParseTuple(arguments, "OnO:count_levels", &codes, &levels, &roles))
        return NULL;
    size_t rows = gs_py_row_count(codes), count;
    gs_coded factor;
    const void *skips;
    if (!read_coded(codes, levels, rows, &factor) ||
        !read_optional(roles, "roles", GS_UINT8, rows, &skips))
        return NULL;
    gs_py_call call;
    gs_status status = gs_count_levels(factor, rows, skips, &count, gs_py_begin(&call));
    return gs_py_end(&call, status, PyModule_GetState(module)) ? PyLong_FromSize_t(count) : NULL;
}

static PyObject *is_nested(PyObject *module, PyObject *arguments) {
    PyObject *codes, *cluster_array, *roles;
    Py_ssize_t levels;
    if (!PyArg_ParseTuple(arguments, "OnOO:is_nested", &codes, &levels, &cluster_array, &roles))
        return NULL;
    size_t rows = gs_py_row_count(codes);
    gs_coded factor;
    const void *skips;
    const int32_t *clusters = gs_py_packed(cluster_array, "clusters", GS_INT32, rows);
    if (!clusters || !read_coded(codes, levels, rows, &factor) ||
        !read_optional(roles, "roles", GS_UINT8, rows, &skips))
        return NULL;
    int32_t *parents = malloc(factor.levels * sizeof *parents);
    if (!parents)
        return PyErr_NoMemory();
    bool answer;
    gs_py_call call;
    gs_status status =
        gs_find_parents(factor, clusters, rows, skips, parents, &answer, gs_py_begin(&call));
    free(parents);
    return gs_py_end(&call, status, PyModule_GetState(module)) ? PyBool_FromLong(answer) : NULL;
}

static void release_scores(PyObject *capsule) {
    gs_absorbed_scores *scores = PyCapsule_GetPointer(capsule, scores_name);
    gs_sorted_rows_release(&scores->rows);
    free(scores);
}

static void *put_array(PyObject *dict, const char *key, PyObject *array) {
    return gs_py_put(dict, key, array) ? gs_py_data(array) : NULL;
}

/* Puts a tuple of zeroed arrays, one for each factor. */
static bool put_by_level(PyObject *dict, const char *key, const gs_absorbed_options *options,
                         int type, void **data) {
    PyObject *tuple = gs_py_put(dict, key, PyTuple_New((Py_ssize_t)options->factor_count));
    for (size_t k = 0; tuple && k < options->factor_count; k++) {
        PyObject *array = new_vector(options->factors[k].levels, type);
        if (!array || PyTuple_SetItem(tuple, (Py_ssize_t)k, array) < 0)
            return false;
        data[k] = gs_py_data(array);
    }
    return tuple;
}

static bool put_arrays(PyObject *dict, const gs_glm *model, const gs_absorbed_options *options,
                       gs_absorbed_estimate *e) {
    size_t n = gs_glm_size(model);
    void *effects[3][GS_MAX_CROSSED_FACTORS];
    if (!(e->parameters = put_array(dict, "params", gs_py_zeros(n, 0, 1))) ||
        !(e->errors = put_array(dict, "errors", gs_py_zeros(n, 0, 1))) ||
        !(e->root = put_array(dict, "root", gs_py_zeros(n, n, 2))) ||
        !(e->coef_status = put_array(dict, "coef_status", gs_py_new_coef_status(model))) ||
        !(e->is_absorbed = put_array(dict, "is_absorbed", new_vector(n, NPY_BOOL))) ||
        !(e->null_vector =
              put_array(dict, "null_vector", gs_py_zeros(model->design.columns + 1, 0, 1))) ||
        !put_by_level(dict, "effects", options, NPY_FLOAT64, effects[0]) ||
        !put_by_level(dict, "null_effects", options, NPY_FLOAT64, effects[1]) ||
        !put_by_level(dict, "signatures", options, NPY_INT64, effects[2]))
        return false;
    for (size_t k = 0; k < options->factor_count; k++) {
        e->effects[k] = effects[0][k];
        e->null_effects[k] = effects[1][k];
        e->signatures[k] = effects[2][k];
    }
    return true;
}

static gs_absorbed_scores *put_scores(PyObject *dict) {
    gs_absorbed_scores *scores = calloc(1, sizeof *scores);
    PyObject *capsule =
        scores ? PyCapsule_New(scores, scores_name, release_scores) : PyErr_NoMemory();
    if (!capsule)
        free(scores);
    return gs_py_put(dict, "scores", capsule) ? scores : NULL;
}

static bool put_numbers(PyObject *dict, const gs_glm *model, const gs_absorbed_estimate *e) {
    PyObject *numbers = Py_BuildValue(
        "{sdsdsdsdsdsdsdsisnsnsnsnsO}", "llf", e->log_likelihood, "deviance", e->deviance,
        "pearson", e->pearson, "within_deviance", e->within_deviance, "edf", e->edf, "aux_error",
        e->aux_error, "rounding", e->rounding, "outcome", (int)e->outcome, "steps",
        (Py_ssize_t)e->steps, "solver_iterations", (Py_ssize_t)e->solver_iterations, "rank",
        (Py_ssize_t)e->rank, "components", (Py_ssize_t)e->components, "is_rank_exact",
        e->is_rank_exact ? Py_True : Py_False);
    bool is_done = numbers && PyDict_Update(dict, numbers) == 0, has_aliases = false;
    Py_XDECREF(numbers);
    for (size_t j = 0; j < model->design.columns; j++)
        has_aliases |= e->coef_status[j] == GS_COEF_ALIASED;
    return is_done && (has_aliases || PyDict_SetItemString(dict, "null_effects", Py_None) == 0);
}

static bool can_absorb(const gs_glm *model) {
    if (!gs_py_has_rows(model))
        return false;
    if (model->intercept || gs_has_class_predictors(model->design.family))
        return PyErr_Format(PyExc_ValueError,
                            "absorbed effects need one linear predictor, and no intercept");
    if (model->design.columns > GS_GLM_MAX_COLUMNS)
        return PyErr_Format(PyExc_ValueError,
                            "X has %zu columns, and with absorbed effects the limit is %d; absorb "
                            "any factor of many levels too",
                            model->design.columns, GS_GLM_MAX_COLUMNS);
    return gs_py_prepare_blas(gs_glm_size(model));
}

static PyObject *run_fit(PyObject *module, PyObject *arguments, PyObject *keywords,
                         gs_arena *arena) {
    static char *names[] = {"", "", "", "tol", "max_iter", "known_aux", "refit", NULL};
    const gs_py_state *state = PyModule_GetState(module);
    gs_coded factors[GS_MAX_CROSSED_FACTORS];
    gs_absorbed_options options = {.factors = factors};
    PyObject *core, *codes, *levels, *request = Py_None;
    Py_ssize_t max_steps;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!O!O!dn|$dO:fit_absorbed", names,
                                     state->glm_type, &core, &PyTuple_Type, &codes, &PyTuple_Type,
                                     &levels, &options.tolerance, &max_steps, &options.known_aux,
                                     &request))
        return NULL;
    if (max_steps < 0)
        return PyErr_Format(PyExc_ValueError, "max_iter is out of range");
    options.max_steps = (size_t)max_steps;
    const gs_glm *model = gs_py_model(core);
    if (!can_absorb(model) || !gs_py_read_refit(request, model, &options.refit, arena) ||
        !read_factors(codes, levels, model->design.rows, factors, &options.factor_count))
        return NULL;
    gs_absorbed_estimate estimate = {0};
    PyObject *result = PyDict_New();
    gs_absorbed_scores *scores =
        result && put_arrays(result, model, &options, &estimate) ? put_scores(result) : NULL;
    if (scores) {
        gs_py_call call;
        gs_status status = gs_fit_absorbed(model, &options, &estimate, scores, gs_py_begin(&call));
        if (gs_py_end(&call, status, state) && put_numbers(result, model, &estimate) &&
            gs_py_put_bounds(result, model, options.refit))
            return result;
    }
    Py_XDECREF(result);
    return NULL;
}

static PyObject *fit_absorbed(PyObject *module, PyObject *arguments, PyObject *keywords) {
    gs_arena arena = {0};
    PyObject *result = run_fit(module, arguments, keywords, &arena);
    gs_arena_free(&arena);
    return result;
}

static PyObject *absorbed_sandwich(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *groups;
    Py_ssize_t count = 0;
    if (!PyArg_ParseTuple(arguments, "OO|n:absorbed_sandwich", &capsule, &groups, &count))
        return NULL;
    if (!PyCapsule_IsValid(capsule, scores_name))
        return PyErr_Format(PyExc_TypeError, "scores must come from fit_absorbed");
    const gs_absorbed_scores *scores = PyCapsule_GetPointer(capsule, scores_name);
    const gs_crossing *crossing = &scores->rows.crossing;
    bool is_factor = PyLong_Check(groups), has_codes = !is_factor && groups != Py_None;
    size_t factor = is_factor ? PyLong_AsSize_t(groups) : 0;
    if (factor >= crossing->factor_count)
        return PyErr_Occurred() ? NULL
                                : PyErr_Format(PyExc_ValueError, "no such factor is absorbed");
    gs_coded clusters;
    if (has_codes && !read_coded(groups, count, crossing->all_rows, &clusters))
        return NULL;
    PyObject *root = gs_py_zeros(scores->size, scores->size, 2);
    if (!root)
        return NULL;
    gs_py_call call;
    gs_py_begin(&call);
    gs_status status =
        is_factor ? gs_absorbed_factor_sandwich(scores, factor, gs_py_data(root), &call.core)
                  : gs_absorbed_sandwich(scores, has_codes ? &clusters : NULL, gs_py_data(root),
                                         &call.core);
    return gs_py_result(&call, status, PyModule_GetState(module), root);
}

PyMethodDef gs_py_absorb_functions[] = {
    {"screen_groups", screen_groups, METH_VARARGS, NULL},
    {"count_levels", count_levels, METH_VARARGS, NULL},
    {"is_nested", is_nested, METH_VARARGS, NULL},
    {"fit_absorbed", GS_PY_METHOD(fit_absorbed), METH_VARARGS | METH_KEYWORDS, NULL},
    {"absorbed_sandwich", absorbed_sandwich, METH_VARARGS, NULL},
    {0}};
