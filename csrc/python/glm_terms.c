/* Reading a GLM's terms from Python, and giving them back. gpustat/_input/terms.py describes them.
 */
#include "python/glm.h"

#include <math.h>

#include "design/unpack.h"

static bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

/* Copies `count` + 1 boundaries, which must start at 0 and never fall. */
static const int64_t *read_starts(PyObject *object, const char *name, size_t count,
                                  gs_arena *arena) {
    const int64_t *starts = gs_py_packed_copy(object, name, GS_INT64, count + 1, arena);
    for (size_t i = 0; starts && i <= count; i++)
        if (i ? starts[i] < starts[i - 1] : starts[0] != 0)
            return (void *)PyErr_Format(PyExc_ValueError, "%s must rise from 0", name);
    return starts;
}

static bool read_columns(PyObject *columns, gs_term_input *term, gs_arena *arena) {
    term->column_count = gs_py_row_count(columns);
    term->columns = gs_py_packed_copy(columns, "columns", GS_INT64, term->column_count, arena);
    return term->columns && (term->column_count || refuse("a term needs a column"));
}

static bool check_contrasts(const gs_term_input *term) {
    for (size_t j = 0; j < term->column_count; j++)
        for (int64_t k = term->starts[j]; k < term->starts[j + 1]; k++)
            if ((size_t)term->levels[k] >= term->level_count || !isfinite(term->weights[k]))
                return refuse("a factor's contrasts must be finite, and be for its levels");
    return true;
}

static bool read_factor(PyObject *fields, size_t rows, gs_term_input *term, gs_arena *arena) {
    static char *names[] = {"columns", "level_count", "codes",   "values",
                            "starts",  "levels",      "weights", NULL};
    PyObject *columns, *codes, *values, *starts, *levels, *weights;
    Py_ssize_t level_count;
    if (!gs_py_parse_dict(fields, "OnOOOOO:term", names, &columns, &level_count, &codes, &values,
                          &starts, &levels, &weights) ||
        !read_columns(columns, term, arena) || !gs_py_run(codes, "codes", rows, &term->codes) ||
        (values != Py_None && !gs_py_run(values, "values", rows, &term->values)))
        return false;
    term->level_count = (size_t)level_count;
    term->starts = read_starts(starts, "starts", term->column_count, arena);
    if (!term->starts)
        return false;
    size_t entries = (size_t)term->starts[term->column_count];
    term->levels = gs_py_packed_copy(levels, "levels", GS_INT64, entries, arena);
    term->weights =
        term->levels ? gs_py_packed_copy(weights, "weights", GS_FLOAT64, entries, arena) : NULL;
    return term->weights && check_contrasts(term);
}

static bool read_sparse(PyObject *fields, size_t rows, gs_term_input *term, gs_arena *arena) {
    static char *names[] = {"columns", "row_starts", "indices", "values", NULL};
    PyObject *columns, *row_starts, *indices, *values;
    if (!gs_py_parse_dict(fields, "OOOO:term", names, &columns, &row_starts, &indices, &values) ||
        !read_columns(columns, term, arena))
        return false;
    term->level_count = term->column_count;
    term->row_starts = read_starts(row_starts, "row_starts", rows, arena);
    if (!term->row_starts)
        return false;
    size_t entries = (size_t)term->row_starts[rows];
    term->indices = gs_py_packed(indices, "indices", GS_INT32, entries);
    return term->indices && gs_py_run(values, "values", entries, &term->values);
}

PyObject *gs_py_read_terms(PyObject *argument, size_t rows, gs_terms_input *input,
                           gs_arena *arena) {
    input->count = argument ? (size_t)PyTuple_Size(argument) : 0;
    gs_term_input *terms = gs_arena_alloc(arena, input->count, sizeof *terms);
    input->terms = terms;
    if (!terms)
        return PyErr_NoMemory();
    PyObject *copies = PyTuple_New((Py_ssize_t)input->count);
    for (size_t i = 0; copies && i < input->count; i++) {
        PyObject *item = PyTuple_GetItem(argument, (Py_ssize_t)i);
        PyObject *fields = PyDict_Check(item)
                               ? PyDict_Copy(item)
                               : PyErr_Format(PyExc_TypeError, "a term must be a dict");
        bool is_read = fields && PyTuple_SetItem(copies, (Py_ssize_t)i, fields) == 0;
        bool is_sparse = is_read && gs_py_look_up(fields, "row_starts");
        if (PyErr_Occurred() ||
            !(is_sparse ? read_sparse : read_factor)(fields, rows, &terms[i], arena))
            Py_CLEAR(copies);
    }
    return copies;
}

/* Adds a new 1-D array to a dict, and returns its data, or NULL on failure. */
static void *add_array(PyObject *fields, const char *name, gs_dtype dtype, size_t length) {
    PyObject *array = PyErr_Occurred() ? NULL : gs_py_new_ndarray(dtype, &(gs_shape){1, {length}});
    void *data = array && PyDict_SetItemString(fields, name, array) == 0 ? gs_py_data(array) : NULL;
    Py_XDECREF(array);
    return data;
}

/* Undoes the scaling of a factor's contrasts. */
static bool add_contrasts(PyObject *fields, const gs_glm *model, const gs_term *term) {
    const gs_terms *terms = model->design.terms;
    const gs_contrasts *c = &terms->by_column;
    size_t entries = terms->by_level.starts[term->first_level + term->level_count] -
                     terms->by_level.starts[term->first_level];
    int64_t *starts = add_array(fields, "starts", GS_INT64, term->column_count + 1);
    int64_t *levels = add_array(fields, "levels", GS_INT64, entries);
    double *weights = add_array(fields, "weights", GS_FLOAT64, entries);
    if (!starts || !levels || !weights)
        return false;
    size_t at = 0;
    for (size_t j = 0; j < term->column_count; j++) {
        size_t column = term->columns[j];
        starts[j] = (int64_t)at;
        for (size_t k = c->starts[column]; k < c->starts[column + 1]; k++, at++) {
            levels[at] = (int64_t)(c->indices[k] - term->first_level);
            weights[at] =
                c->weights[k] * (model->scaling[column].scale / terms->level_scales[c->indices[k]]);
        }
    }
    starts[term->column_count] = (int64_t)at;
    return true;
}

/* Returns the fields of term t. The arrays for its rows are in `rows`, and are not yet filled. */
static PyObject *new_term(const gs_glm *model, size_t t, gs_term_arrays *rows) {
    const gs_terms *terms = model->design.terms;
    const gs_term *term = &terms->terms[t];
    bool is_factor = t < terms->factor_count;
    PyObject *fields = is_factor ? Py_BuildValue("{snsO}", "level_count",
                                                 (Py_ssize_t)term->level_count, "values", Py_None)
                                 : PyDict_New();
    if (!fields)
        return NULL;
    size_t entries = is_factor ? model->design.rows : 0;
    for (size_t k = 0; !is_factor && k < model->chunks.count; k++)
        entries += model->chunks.terms[k].indices.bytes / sizeof(uint32_t);
    int64_t *columns = add_array(fields, "columns", GS_INT64, term->column_count);
    for (size_t j = 0; columns && j < term->column_count; j++)
        columns[j] = (int64_t)term->columns[j];
    rows->levels = add_array(fields, is_factor ? "codes" : "indices", GS_INT32, entries);
    rows->values = term->has_values ? add_array(fields, "values", GS_FLOAT64, entries) : NULL;
    rows->row_starts =
        is_factor ? NULL : add_array(fields, "row_starts", GS_INT64, model->design.rows + 1);
    if (PyErr_Occurred() || (is_factor && !add_contrasts(fields, model, term)))
        Py_CLEAR(fields);
    return fields;
}

PyObject *gs_py_glm_terms(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_glm *model = gs_py_model(self);
    if (!gs_py_has_rows(model))
        return NULL;
    const gs_terms *terms = model->design.terms;
    if (!terms)
        return PyTuple_New(0);
    gs_arena arena = {0};
    gs_term_arrays *arrays = gs_arena_alloc(&arena, terms->count, sizeof *arrays);
    PyObject *result = arrays ? PyTuple_New((Py_ssize_t)terms->count) : PyErr_NoMemory();
    for (size_t t = 0; result && t < terms->count; t++) {
        PyObject *fields = new_term(model, t, &arrays[t]);
        if (!fields || PyTuple_SetItem(result, (Py_ssize_t)terms->terms[t].input, fields) != 0)
            Py_CLEAR(result);
    }
    if (result) {
        gs_py_call call;
        gs_status status = gs_read_terms(model->chunks.terms, model->chunks.count,
                                         model->row_data.row_flags, arrays, gs_py_begin(&call));
        result = gs_py_result(&call, status, gs_py_state_of(self), result);
    }
    gs_arena_free(&arena);
    return result;
}
