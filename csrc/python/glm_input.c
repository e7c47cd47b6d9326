/* Making a GLMCore from Python's data, without copying X on the host, and reading the data back. */
#include "python/glm.h"

#include <math.h>
#include <string.h>

#include "array/view.h"
#include "models/glm/coordinates.h"
#include "models/glm/start.h"
#include "models/glm/visit.h"
#include "python/array.h"

static bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

static bool read_selected_rows(PyObject *selected_rows, size_t length, gs_table *table,
                               gs_arena *arena) {
    table->selected_rows =
        gs_py_packed_copy(selected_rows, "selected_rows", GS_INT64, table->rows, arena);
    for (size_t row = 0; table->selected_rows && row < table->rows; row++)
        if (table->selected_rows[row] <= (row ? table->selected_rows[row - 1] : -1) ||
            (size_t)table->selected_rows[row] >= length)
            return refuse("selected_rows must be rows of X, in order");
    return table->selected_rows != NULL;
}

/* `x` holds the dense columns: it is an Array or a tuple of columns. Tuples keep their items alive
 * while the GIL is released. */
static bool read_table(PyObject *x, PyObject *names, PyObject *selected_rows, gs_glm_input *input,
                       gs_arena *arena) {
    gs_table *table = &input->x;
    size_t dense = table->columns = (size_t)PyTuple_Size(names);
    for (size_t i = 0; i < input->terms.count; i++)
        dense -= gs_min(dense, input->terms.terms[i].column_count);
    const char **texts = gs_arena_alloc(arena, table->columns, sizeof *texts);
    gs_run *runs = gs_arena_alloc(arena, dense, sizeof *runs);
    if (!texts || !runs) {
        PyErr_NoMemory();
        return false;
    }
    table->names = texts;
    for (size_t j = 0; j < table->columns; j++) {
        texts[j] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, (Py_ssize_t)j), NULL);
        if (!texts[j])
            return false;
    }
    if (gs_py_is_array(x)) {
        table->array = gs_py_elements(x);
        return table->array &&
               ((gs_view_is_packed(table->array) &&
                 gs_array_size(table->array) == gs_size_product(table->rows, dense)) ||
                refuse("X must be in C order, and have the stated shape"));
    }
    if (!PyTuple_Check(x) || (size_t)PyTuple_Size(x) != dense)
        return refuse("X must be an Array, or a tuple with one column for each name");
    table->runs = dense ? runs : NULL;
    bool has_selection = selected_rows != Py_None && dense;
    size_t length = has_selection ? gs_py_row_count(PyTuple_GetItem(x, 0)) : table->rows;
    if (has_selection && !read_selected_rows(selected_rows, length, table, arena))
        return false;
    for (size_t j = 0; j < dense; j++)
        if (!gs_py_run(PyTuple_GetItem(x, (Py_ssize_t)j),
                       dense == table->columns ? texts[j] : "a column of X", length, &runs[j]))
            return false;
    return true;
}

static PyObject *build(const gs_py_state *state, const gs_glm_input *input) {
    PyObject *self = PyType_GenericAlloc(state->glm_type, 0);
    if (!self)
        return NULL;
    gs_py_call call;
    gs_status status = gs_glm_init(gs_py_model(self), input, gs_py_begin(&call));
    return gs_py_result(&call, status, state, self);
}

/* `argument` is a dict keyed by gs_data_names. It must be a private copy, so that no other
 * thread can free its arrays. */
static bool read_row_data(PyObject *argument, gs_glm_input *input, gs_run *runs) {
    bool is_multinomial = gs_has_class_predictors(input->family) && input->classes > 1;
    for (gs_data_name name = 0; name < GS_DATA_COUNT; name++) {
        PyObject *values = gs_py_look_up(argument, gs_data_names[name]);
        if (!values && PyErr_Occurred())
            return false;
        size_t width = name == GS_DATA_OFFSET && is_multinomial ? input->classes - 1 : 1;
        if (values && !gs_py_run(values, gs_data_names[name], input->x.rows * width, &runs[name]))
            return false;
        input->row_data[name] = values ? &runs[name] : NULL;
    }
    bool has_trials = input->row_data[GS_DATA_TRIALS];
    return (input->row_data[GS_DATA_Y] && has_trials == (gs_has_trials(input->family)) &&
            !(is_multinomial && input->row_data[GS_DATA_EXPOSURE])) ||
           refuse("that row data is not for this family");
}

int gs_py_to_model_spec(PyObject *object, void *input) {
    static char *names[] = {"family", "classes", "power", "intercept", "dtype", NULL};
    gs_glm_input *spec = input;
    Py_ssize_t classes;
    int intercept;
    PyObject *fields = PyDict_Check(object)
                           ? PyDict_Copy(object)
                           : Py_NewRef(object); /* a converter could change the original */
    bool is_parsed = fields && gs_py_parse_dict(fields, "O&ndpO&:spec", names, gs_py_to_family,
                                                &spec->family, &classes, &spec->power, &intercept,
                                                gs_py_to_dtype, &spec->storage);
    Py_XDECREF(fields);
    if (!is_parsed)
        return false;
    spec->classes = (size_t)classes;
    spec->intercept = intercept;
    if (intercept && gs_has_cutpoints(spec->family))
        return refuse("an ordinal model has cutpoints in place of an intercept");
    if (!gs_dtypes[spec->storage].precision)
        PyErr_Format(PyExc_TypeError,
                     "a model's dtype must be 'half', 'single' or 'double', not %s",
                     gs_dtypes[spec->storage].name);
    return gs_dtypes[spec->storage].precision != NULL;
}

/* A negative memory limit means no limit. */
static bool read_placement(int origin, Py_ssize_t memory_limit, Py_ssize_t chunk_bytes,
                           gs_placement *placement) {
    if (origin < 0 || origin > GS_IN_SHARED_FILE || chunk_bytes < 0)
        return refuse("there is no such placement");
    *placement = (gs_placement){
        (gs_origin)origin, memory_limit < 0 ? SIZE_MAX : (size_t)memory_limit, (size_t)chunk_bytes};
    return true;
}

PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"x",
                            "rows",
                            "names",
                            "selected_rows",
                            "row_data",
                            "row_numbers",
                            "spec",
                            "device",
                            "origin",
                            "memory_limit",
                            "chunk_bytes",
                            "is_shard",
                            "scales_by_all_rows",
                            "terms",
                            NULL};
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *x, *column_names, *selected_rows, *row_data, *row_numbers, *terms = NULL;
    Py_ssize_t rows, memory_limit, chunk_bytes;
    int origin, is_shard, scales_by_all_rows = false;
    gs_py_device *device;
    gs_placement placement;
    gs_glm_input input = {.placement = &placement};
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "OnO!OO!OO&O!innp|pO!:make_glm", names, &x, &rows, &PyTuple_Type,
            &column_names, &selected_rows, &PyDict_Type, &row_data, &row_numbers,
            gs_py_to_model_spec, &input, state->device_type, &device, &origin, &memory_limit,
            &chunk_bytes, &is_shard, &scales_by_all_rows, &PyTuple_Type, &terms) ||
        !read_placement(origin, memory_limit, chunk_bytes, &placement))
        return NULL;
    input.x.rows = (size_t)rows;
    input.device = device->device;
    input.is_shard = is_shard;
    input.scales_by_all_rows = scales_by_all_rows;
    gs_run runs[GS_DATA_COUNT];
    gs_arena arena = {0};
    /* The copies keep the arrays alive while the GIL is released. */
    PyObject *row_data_copy = PyDict_Copy(row_data);
    PyObject *terms_copy =
        row_data_copy ? gs_py_read_terms(terms, input.x.rows, &input.terms, &arena) : NULL;
    bool is_read = terms_copy && read_table(x, column_names, selected_rows, &input, &arena) &&
                   read_row_data(row_data_copy, &input, runs);
    if (is_read && row_numbers != Py_None) {
        input.x.row_numbers = gs_py_packed(row_numbers, "row_numbers", GS_INT64, input.x.rows);
        is_read = input.x.row_numbers;
    }
    if (!input.x.runs)
        placement.origin = GS_IN_MEMORY;
    PyObject *self = is_read ? build(state, &input) : NULL;
    if (self && gs_py_model(self)->chunks.file.runs &&
        !(((gs_py_glm *)self)->held = PyTuple_Pack(2, x, column_names)))
        Py_CLEAR(self);
    Py_XDECREF(row_data_copy);
    Py_XDECREF(terms_copy);
    gs_arena_free(&arena);
    return self;
}

PyObject *gs_py_glm_row_data(PyObject *self, PyObject *name) {
    const gs_glm *model = gs_py_model(self);
    for (gs_data_name which = 0; which < GS_DATA_COUNT; which++) {
        const double *values = model->row_data.values[which];
        if (!values || !PyUnicode_Check(name) ||
            PyUnicode_CompareWithASCIIString(name, gs_data_names[which]))
            continue;
        size_t count = model->design.rows * gs_data_width(&model->design, which);
        PyObject *copy = gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){1, {count}});
        if (copy)
            memcpy(gs_py_data(copy), values, count * sizeof *values);
        return copy;
    }
    Py_RETURN_NONE;
}

PyObject *gs_py_glm_columns(PyObject *self, PyObject *arguments) {
    const gs_glm *model = gs_py_model(self);
    Py_ssize_t first, end;
    int is_dense_only = false;
    if (!PyArg_ParseTuple(arguments, "nn|p", &first, &end, &is_dense_only) ||
        !gs_py_has_rows(model))
        return NULL;
    if (first < 0 || end < first || (size_t)end > model->design.rows)
        return PyErr_Format(PyExc_IndexError, "the model has no such rows");
    size_t count = (size_t)(end - first);
    size_t columns = is_dense_only ? gs_glm_dense_count(&model->design) : model->design.columns;
    PyObject *values = gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){2, {count, columns}});
    if (!values || count == 0)
        return values;
    gs_py_call call;
    gs_py_begin(&call);
    /* If X is streamed from a file, check that file. A caller that reads the rows in pieces starts
     * at row 0, so the check runs once. */
    gs_status status = first == 0 ? gs_glm_check_file(model, &call.core) : GS_OK;
    if (status == GS_OK)
        status = is_dense_only ? gs_row_chunks_read_dense(&model->chunks, (size_t)first, count,
                                                          gs_py_data(values), &call.core)
                               : gs_row_chunks_read(&model->chunks, model->scaling, (size_t)first,
                                                    count, gs_py_data(values), &call.core);
    double *x = gs_py_data(values);
    for (size_t row = 0; row < count; row++)
        if (gs_row_has_flag(&model->row_data, (size_t)first + row, GS_ROW_BAD_X))
            for (size_t j = 0; j < columns; j++)
                x[row * columns + j] = NAN;
    return gs_py_result(&call, status, gs_py_state_of(self), values);
}

/* A dict of summary figures about the data and its storage. */
PyObject *gs_py_glm_facts(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_glm *model = gs_py_model(self);
    const gs_data_summary *summary = &model->summary;
    size_t classes = gs_glm_classes(&model->design), empty = 0;
    while (empty < classes && summary->class_weights[empty] > 0)
        empty++;
    bool has_fraction = summary->first_fractional_row < model->design.rows;
    Py_ssize_t fraction_row =
        has_fraction
            ? (Py_ssize_t)gs_row_number(model->row_data.row_numbers, summary->first_fractional_row)
            : -1;
    size_t intercept = gs_glm_intercept_index(model);
    double extent = 0;
    for (size_t j = 0; j < model->design.columns; j++)
        extent += fabs(gs_column_mean(&model->scaling[j])) + gs_column_spread(&model->scaling[j]);
    const gs_row_chunks *chunks = &model->chunks;
    size_t resident = gs_min(chunks->resident * chunks->rows, model->design.rows);
    return Py_BuildValue(
        "{sdsdsdsdsdsnsnsnsnsnsNsN}", "active_rows", summary->rows, "extent", extent,
        "observations", summary->observations, "mean_y", summary->mean_y, "start_weight",
        gs_glm_start_weight(model) * model->row_data.weight_unit, "empty_class",
        empty < classes ? (Py_ssize_t)empty : -1, "fraction_row", fraction_row, "intercept_index",
        intercept == GS_NO_INDEX ? -1 : (Py_ssize_t)intercept, "row_chunks",
        (Py_ssize_t)chunks->count, "streamed_rows",
        (Py_ssize_t)(chunks->count ? model->design.rows - resident : 0), "streams_from_file",
        PyBool_FromLong(chunks->file.runs != NULL), "has_terms", PyBool_FromLong(model->has_terms));
}
