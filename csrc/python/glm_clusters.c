/* Cluster-robust errors: the sandwich for one numbering of the clusters, the intersection of two
 * numberings, and the probes of a sandwich's null space. */
#include "python/glm.h"

#include <string.h>

#include "design/pairs.h"
#include "models/glm/ask.h"
#include "models/glm/fit/cluster_sandwich.h"
#include "models/glm/rows/weighted_gram.h"

const int64_t *gs_py_groups(const gs_glm *model, PyObject *groups, size_t *count, gs_arena *arena) {
    size_t rows = model->design.rows;
    const int64_t *numbers =
        gs_py_has_rows(model) ? gs_py_packed_copy(groups, "groups", GS_INT64, rows, arena) : NULL;
    *count = 0;
    for (size_t row = 0; numbers && row < rows; row++) {
        if ((size_t)numbers[row] >= rows) {
            PyErr_SetString(PyExc_ValueError, "groups must be numbered from 0");
            return NULL;
        }
        *count = gs_max(*count, (size_t)numbers[row] + 1);
    }
    return numbers;
}

/* `groups` is each row's cluster number, or for a model with shards, a function that asks them for
 * the clusters' scores. */
static bool read_clusters(const gs_glm *model, PyObject *groups, gs_clusters *clusters,
                          gs_arena *arena) {
    if (model->shards.ask && PyCallable_Check(groups)) {
        clusters->shards = gs_py_shards(groups);
        return true;
    }
    clusters->groups = gs_py_groups(model, groups, &clusters->count, arena);
    return clusters->groups;
}

static PyObject *find_sandwich(PyObject *module, PyObject *arguments, gs_arena *arena) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core, *parameter_array, *bread_array, *groups, *meat = Py_None;
    if (!PyArg_ParseTuple(arguments, "O!OOO|O:cluster_sandwich", state->glm_type, &core,
                          &parameter_array, &bread_array, &groups, &meat))
        return NULL;
    const gs_glm *model = gs_py_model(core);
    gs_clusters clusters = {0};
    if (!read_clusters(model, groups, &clusters, arena))
        return NULL;
    size_t n = gs_glm_size(model), dim = gs_glm_standardized_size(&model->design);
    if (meat != Py_None && !(clusters.meat = gs_py_packed(meat, "meat", GS_FLOAT64, dim * dim)))
        return NULL;
    const double *parameters = gs_py_packed_copy(parameter_array, "params", GS_FLOAT64, n, arena);
    const double *bread =
        parameters ? gs_py_packed(bread_array, "root", GS_FLOAT64, gs_size_product(n, n)) : NULL;
    PyObject *root = bread && gs_py_prepare_blas(dim) ? gs_py_zeros(n, n, 2) : NULL;
    if (!root)
        return NULL;
    gs_py_call call;
    double min_ratio = 0;
    gs_status status = gs_glm_cluster_sandwich(model, clusters, parameters, bread, gs_py_data(root),
                                               &min_ratio, gs_py_begin(&call));
    root = gs_py_result(&call, status, state, root);
    return root ? Py_BuildValue("Nd", root, min_ratio) : NULL;
}

static PyObject *cluster_sandwich(PyObject *module, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *result = find_sandwich(module, arguments, &arena);
    gs_arena_free(&arena);
    return result;
}

static PyObject *has_sparse_scores(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core;
    if (!PyArg_ParseTuple(arguments, "O!:has_sparse_scores", state->glm_type, &core))
        return NULL;
    return PyBool_FromLong(gs_has_sparse_scores(gs_py_model(core)));
}

static gs_status write_entries(const gs_cluster_scores *scores, const int64_t *starts,
                               int32_t *positions, double *values, gs_call *call) {
    for (size_t cluster = 0; cluster < scores->count; cluster++) {
        gs_cluster_entries(scores, cluster, 0, positions + starts[cluster],
                           values + starts[cluster]);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

/* Returns the arrays of compressed sparse rows. Zeros fill the room that a row does not use. */
static PyObject *export_entries(const gs_cluster_scores *scores, const gs_py_state *state) {
    PyObject *starts = PyArray_ZEROS(1, &(npy_intp){(npy_intp)scores->count + 1}, NPY_INT64, 0);
    if (!starts)
        return NULL;
    int64_t *at = gs_py_data(starts);
    for (size_t cluster = 0; cluster < scores->count; cluster++)
        at[cluster + 1] = at[cluster] + (int64_t)gs_cluster_entry_bound(scores, cluster);
    npy_intp count = (npy_intp)at[scores->count];
    PyObject *positions = PyArray_ZEROS(1, &count, NPY_INT32, 0);
    PyObject *values = positions ? PyArray_ZEROS(1, &count, NPY_FLOAT64, 0) : NULL, *result = NULL;
    if (values) {
        gs_py_call call;
        gs_status status = write_entries(scores, at, gs_py_data(positions), gs_py_data(values),
                                         gs_py_begin(&call));
        result =
            gs_py_end(&call, status, state) ? PyTuple_Pack(3, values, positions, starts) : NULL;
    }
    Py_DECREF(starts);
    Py_XDECREF(positions);
    Py_XDECREF(values);
    return result;
}

static PyObject *find_entries(PyObject *module, PyObject *arguments, gs_arena *arena) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core, *parameter_array, *groups;
    if (!PyArg_ParseTuple(arguments, "O!OO:cluster_entries", state->glm_type, &core,
                          &parameter_array, &groups))
        return NULL;
    const gs_glm *model = gs_py_model(core);
    gs_clusters clusters = {0};
    clusters.groups = gs_py_groups(model, groups, &clusters.count, arena);
    const double *parameters =
        clusters.groups ? gs_py_packed(parameter_array, "params", GS_FLOAT64, gs_glm_size(model))
                        : NULL;
    if (!parameters)
        return NULL;
    double *standardized = gs_arena_doubles(arena, gs_glm_standardized_size(&model->design));
    if (!standardized)
        return PyErr_NoMemory();
    gs_sparse_apply(&model->to_standardized, parameters, standardized);
    gs_query query = {.kind = GS_CLUSTERS, .count = 1, .standardized = standardized};
    gs_cluster_scores scores;
    gs_py_call call;
    gs_status status = gs_cluster_scores_init(&scores, model, &query, clusters, gs_py_begin(&call));
    PyObject *result = gs_py_end(&call, status, state) ? export_entries(&scores, state) : NULL;
    gs_cluster_scores_release(&scores);
    return result;
}

static PyObject *cluster_entries(PyObject *module, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *result = find_entries(module, arguments, &arena);
    gs_arena_free(&arena);
    return result;
}

/* Copies a numbering of `rows` rows, and counts its levels. */
static bool read_coded(PyObject *object, size_t rows, gs_coded *coded, gs_arena *arena) {
    const int64_t *numbers = gs_py_packed(object, "groups", GS_INT64, rows);
    if (!numbers)
        return false;
    int32_t *codes = gs_arena_alloc_raw(arena, rows, sizeof *codes);
    if (!codes)
        return PyErr_NoMemory();
    size_t max_code = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t code = (size_t)numbers[row];
        max_code = gs_max(max_code, code);
        codes[row] = (int32_t)code;
    }
    *coded = (gs_coded){codes, max_code + 1};
    if (max_code >= INT32_MAX || rows > UINT32_MAX)
        return PyErr_Format(PyExc_ValueError, "groups must be numbered from 0, below 2^31");
    return true;
}

static PyObject *find_pairs(PyObject *module, PyObject *arguments, gs_arena *arena) {
    PyObject *first, *second;
    if (!PyArg_ParseTuple(arguments, "OO:number_pairs", &first, &second))
        return NULL;
    size_t rows = gs_py_row_count(first);
    gs_coded a = {0}, b = {0};
    if (!read_coded(first, rows, &a, arena) || !read_coded(second, rows, &b, arena))
        return NULL;
    PyObject *numbers = PyArray_EMPTY(1, &(npy_intp){(npy_intp)rows}, NPY_INT64, 0);
    if (!numbers)
        return NULL;
    gs_py_call call;
    /* The second factor needs a mark for each level and thread, so it is the smaller one. */
    bool swaps = b.levels > a.levels;
    gs_status status = gs_number_pairs(swaps ? b : a, swaps ? a : b, rows, gs_py_data(numbers),
                                       gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), numbers);
}

static PyObject *number_pairs(PyObject *module, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *result = find_pairs(module, arguments, &arena);
    gs_arena_free(&arena);
    return result;
}

/* One step of the probe, a least-squares fit to random noise. models/glm/rows/probe.h gives its
 * purpose, and gpustat/_core.pyi its results. */
static PyObject *probe(PyObject *self, PyObject *arguments, PyObject *keywords, gs_arena *arena) {
    static char *names[] = {"seed", "coef_block", "wants_r_factor", "groups", NULL};
    const gs_glm *model = gs_py_model(self);
    const gs_glm_design *design = &model->design;
    unsigned seed;
    int wants_r_factor;
    PyObject *argument, *groups;
    gs_clusters clusters = {0};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "IOpO", names, &seed, &argument,
                                     &wants_r_factor, &groups) ||
        (groups != Py_None && !read_clusters(model, groups, &clusters, arena)))
        return NULL;
    const double *coef_block =
        gs_py_packed(argument, "coef_block", GS_FLOAT64, design->columns + 1);
    if (!coef_block)
        return NULL;
    double *standardized = gs_arena_doubles(arena, gs_glm_standardized_size(design));
    if (!standardized)
        return PyErr_NoMemory();
    memcpy(standardized, coef_block, (design->columns + 1) * sizeof *standardized);
    gs_query query = {.kind = GS_RESIDUAL_PRODUCT,
                      .count = seed > 0,
                      .standardized = standardized,
                      .probe = seed};
    if (wants_r_factor) {
        query.kind = seed > 0 && groups != Py_None ? GS_CLUSTERS : GS_R_FACTOR;
        query.information = query.kind == GS_R_FACTOR ? GS_GRAM : GS_OBSERVED;
    }
    size_t dim = wants_r_factor ? gs_query_dim(design, &query) : gs_answer_size(design, &query);
    PyObject *answer = gs_py_zeros(dim, dim, 1 + wants_r_factor);
    if (!answer)
        return NULL;
    gs_py_call call;
    gs_py_begin(&call);
    gs_status status =
        query.kind == GS_CLUSTERS
            ? gs_glm_cluster_r_factor(model, clusters, &query, gs_py_data(answer), &call.core)
            : gs_glm_ask(model, &query, gs_py_data(answer), &call.core);
    return gs_py_result(&call, status, gs_py_state_of(self), answer);
}

PyObject *gs_py_glm_probe(PyObject *self, PyObject *arguments, PyObject *keywords) {
    gs_arena arena = {0};
    PyObject *result = probe(self, arguments, keywords, &arena);
    gs_arena_free(&arena);
    return result;
}

static PyObject *weighted_gram(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core, *weight_array;
    if (!PyArg_ParseTuple(arguments, "O!O:weighted_gram", state->glm_type, &core, &weight_array))
        return NULL;
    const gs_glm *model = gs_py_model(core);
    size_t dim = model->design.columns + 1;
    const double *weights = gs_py_has_rows(model) ? gs_py_packed(weight_array, "weights",
                                                                 GS_FLOAT64, model->design.rows)
                                                  : NULL;
    PyObject *gram = weights ? gs_py_zeros(dim, dim, 2) : NULL;
    if (!gram)
        return NULL;
    gs_py_call call;
    gs_status status = gs_glm_weighted_gram(model, weights, gs_py_data(gram), gs_py_begin(&call));
    return gs_py_result(&call, status, state, gram);
}

PyMethodDef gs_py_cluster_functions[] = {
    {"cluster_sandwich", cluster_sandwich, METH_VARARGS, NULL},
    {"cluster_entries", cluster_entries, METH_VARARGS, NULL},
    {"has_sparse_scores", has_sparse_scores, METH_VARARGS, NULL},
    {"number_pairs", number_pairs, METH_VARARGS, NULL},
    {"weighted_gram", weighted_gram, METH_VARARGS, NULL},
    {0},
};
