/* Cluster-robust errors: the sandwich for one numbering of the clusters, and the intersection of
 * two numberings. */
#include "python/glm.h"

#include "design/pairs.h"
#include "models/glm/fit/cluster_sandwich.h"

/* `groups` is each row's cluster number, or for a model with shards, a function that asks them for
 * the clusters' scores. */
static bool read_clusters(const gs_glm *model, PyObject *groups, gs_sandwich *clusters,
                          gs_arena *arena) {
    if (model->shards.ask && PyCallable_Check(groups)) {
        clusters->clusters = gs_py_shards(groups);
        return true;
    }
    clusters->groups = gs_py_groups(model, groups, &clusters->group_count, arena);
    return clusters->groups;
}

static PyObject *find_sandwich(PyObject *module, PyObject *arguments, gs_arena *arena) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core, *parameter_array, *bread_array, *groups;
    if (!PyArg_ParseTuple(arguments, "O!OOO:cluster_sandwich", state->glm_type, &core,
                          &parameter_array, &bread_array, &groups))
        return NULL;
    const gs_glm *model = gs_py_model(core);
    gs_sandwich clusters = {0};
    if (!read_clusters(model, groups, &clusters, arena))
        return NULL;
    size_t n = gs_glm_size(model);
    const double *parameters = gs_py_packed_copy(parameter_array, "params", GS_FLOAT64, n, arena);
    const double *bread =
        parameters ? gs_py_packed(bread_array, "root", GS_FLOAT64, gs_size_product(n, n)) : NULL;
    PyObject *root = bread ? gs_py_zeros(n, n, 2) : NULL;
    if (!root)
        return NULL;
    gs_py_call call;
    double min_ratio = 0;
    gs_status status = gs_glm_cluster_sandwich(model, &clusters, parameters, bread,
                                               gs_py_data(root), &min_ratio, gs_py_begin(&call));
    root = gs_py_result(&call, status, state, root);
    return root ? Py_BuildValue("Nd", root, min_ratio) : NULL;
}

static PyObject *cluster_sandwich(PyObject *module, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *result = find_sandwich(module, arguments, &arena);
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
    gs_coded a, b;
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

PyMethodDef gs_py_cluster_functions[] = {
    {"cluster_sandwich", cluster_sandwich, METH_VARARGS, NULL},
    {"number_pairs", number_pairs, METH_VARARGS, NULL},
    {0},
};
