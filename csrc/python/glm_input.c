/* Making a GLMCore from Python's data, without copying X on the host, and giving the data back. */
#include "python/glm.h"

#include <string.h>

#include "array/view.h"
#include "models/glm/coordinates.h"
#include "models/glm/data/unpack.h"
#include "python/array.h"

static bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

/* `x` is an Array, or a tuple of columns. Tuples keep their items alive while the GIL is free. */
static bool read_table(PyObject *x, PyObject *names, gs_table *table, gs_arena *arena) {
    table->columns = (size_t)PyTuple_Size(names);
    const char **texts = gs_arena_take(arena, table->columns, sizeof *texts);
    gs_run *runs = gs_arena_take(arena, table->columns, sizeof *runs);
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
                 gs_array_size(table->array) == gs_size_product(table->rows, table->columns)) ||
                refuse("X must be in C order, and have the stated shape"));
    }
    if (!PyTuple_Check(x) || (size_t)PyTuple_Size(x) != table->columns)
        return refuse("X must be an Array, or a tuple with one column for each name");
    table->runs = runs;
    for (size_t j = 0; j < table->columns; j++)
        if (!gs_py_run(PyTuple_GetItem(x, (Py_ssize_t)j), texts[j], table->rows, &runs[j]))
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

/* `given` is a dict by the sides' names, which the caller shares with nobody. */
static bool read_sides(PyObject *given, gs_glm_input *input, gs_run *runs) {
    bool is_multinomial = input->family->distribution == GS_MULTINOMIAL && input->classes > 1;
    for (gs_side_name name = 0; name < GS_SIDE_COUNT; name++) {
        PyObject *side = PyDict_GetItemString(given, gs_side_names[name]);
        size_t width = name == GS_SIDE_OFFSET && is_multinomial ? input->classes - 1 : 1;
        if (side && !gs_py_run(side, gs_side_names[name], input->x.rows * width, &runs[name]))
            return false;
        input->sides[name] = side ? &runs[name] : NULL;
    }
    bool has_trials = input->sides[GS_SIDE_TRIALS];
    return (input->sides[GS_SIDE_Y] && has_trials == (input->family->distribution == GS_BINOMIAL) &&
            !(is_multinomial && input->sides[GS_SIDE_EXPOSURE])) ||
           refuse("those sides are not for this family");
}

PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *x, *names, *sides, *row_numbers;
    Py_ssize_t rows, classes;
    int intercept;
    gs_py_device *device;
    gs_glm_input input = {0};
    if (!PyArg_ParseTuple(arguments, "OnO!O!O(O&nd)pO&O!", &x, &rows, &PyTuple_Type, &names,
                          &PyDict_Type, &sides, &row_numbers, gs_py_to_family, &input.family,
                          &classes, &input.power, &intercept, gs_py_to_dtype, &input.storage,
                          state->device_type, &device))
        return NULL;
    if (!gs_dtypes[input.storage].precision)
        return PyErr_Format(PyExc_TypeError,
                            "a model's dtype must be 'half', 'single' or 'double', not %s",
                            gs_dtypes[input.storage].name);
    input.device = device->device;
    input.intercept = intercept;
    input.classes = (size_t)classes;
    input.x.rows = (size_t)rows;
    if (row_numbers != Py_None) {
        input.x.row_numbers = gs_py_packed(row_numbers, "row_numbers", GS_INT64, input.x.rows);
        if (!input.x.row_numbers)
            return NULL;
    }
    gs_run runs[GS_SIDE_COUNT];
    gs_arena arena = {0};
    bool is_read = read_sides(sides, &input, runs) && read_table(x, names, &input.x, &arena);
    PyObject *self = is_read ? build(state, &input) : NULL;
    gs_arena_free(&arena);
    return self;
}

PyObject *gs_py_glm_side(PyObject *self, PyObject *name) {
    const gs_glm *model = gs_py_model(self);
    for (gs_side_name side = 0; side < GS_SIDE_COUNT; side++) {
        const double *values = model->sides.values[side];
        if (!values || !PyUnicode_Check(name) ||
            PyUnicode_CompareWithASCIIString(name, gs_side_names[side]))
            continue;
        size_t count = model->design.rows * (side == GS_SIDE_OFFSET ? model->design.predictors : 1);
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
    if (!PyArg_ParseTuple(arguments, "nn", &first, &end))
        return NULL;
    if (first < 0 || end < first || (size_t)end > model->design.rows)
        return PyErr_Format(PyExc_IndexError, "the model has no such rows");
    size_t count = (size_t)(end - first);
    PyObject *values =
        gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){2, {count, model->design.columns}});
    if (!values || count == 0)
        return values;
    gs_py_call call;
    gs_status status = gs_unpack_columns(&model->design, model->scaling, (size_t)first, count,
                                         gs_py_data(values), gs_py_begin(&call));
    return gs_py_result(&call, status, gs_py_state_of(self), values);
}

PyObject *gs_py_glm_facts(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_glm *model = gs_py_model(self);
    const gs_summary *summary = &model->summary;
    size_t classes = gs_max(model->design.predictors, model->design.extras) + 1, empty = 0;
    while (gs_has_classes(model->design.family) && empty < classes &&
           summary->class_masses[empty] > 0)
        empty++;
    bool has_empty = gs_has_classes(model->design.family) && empty < classes;
    bool has_fraction = summary->first_fraction < model->design.rows;
    Py_ssize_t fraction =
        has_fraction ? (Py_ssize_t)gs_row_number(model->sides.row_numbers, summary->first_fraction)
                     : -1;
    return Py_BuildValue("{sdsdsnsnsN}", "observations", summary->observations, "mean_y",
                         summary->mean_y, "empty_class", has_empty ? (Py_ssize_t)empty : -1,
                         "fraction_row", fraction, "has_level",
                         PyBool_FromLong(gs_glm_level(model) != GS_NOWHERE));
}
