/* Making a GLMCore from Python's data, without copying X on the host, and giving the data back. */
#include "python/glm.h"

#include <math.h>
#include <string.h>

#include "array/view.h"
#include "models/glm/coordinates.h"
#include "models/glm/visit.h"
#include "python/array.h"

static bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

static bool read_picks(PyObject *picks, size_t length, gs_table *table, gs_arena *arena) {
    table->picks = gs_py_private(picks, "picks", GS_INT64, table->rows, arena);
    for (size_t row = 0; table->picks && row < table->rows; row++)
        if (table->picks[row] <= (row ? table->picks[row - 1] : -1) ||
            (size_t)table->picks[row] >= length)
            return refuse("picks must be rows of X, in order");
    return table->picks != NULL;
}

/* Takes (x, rows, names, picks), where `x` is an Array or a tuple of columns. Tuples keep their
 * items alive while the GIL is free. */
static bool read_table(PyObject *given, gs_table *table, gs_arena *arena) {
    PyObject *x, *names, *picks;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(given, "OnO!O", &x, &rows, &PyTuple_Type, &names, &picks))
        return false;
    table->rows = (size_t)rows;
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
    bool has_picks = picks != Py_None && table->columns;
    size_t length = has_picks ? gs_py_row_count(PyTuple_GetItem(x, 0)) : table->rows;
    if (has_picks && !read_picks(picks, length, table, arena))
        return false;
    for (size_t j = 0; j < table->columns; j++)
        if (!gs_py_run(PyTuple_GetItem(x, (Py_ssize_t)j), texts[j], length, &runs[j]))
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

/* `given` is a dict by the sides' names, which nobody else can reach. */
static bool read_sides(PyObject *given, gs_glm_input *input, gs_run *runs) {
    bool is_multinomial = gs_has_class_predictors(input->family) && input->classes > 1;
    for (gs_side_name name = 0; name < GS_SIDE_COUNT; name++) {
        PyObject *side = gs_py_look_up(given, gs_side_names[name]);
        if (!side && PyErr_Occurred())
            return false;
        size_t width = name == GS_SIDE_OFFSET && is_multinomial ? input->classes - 1 : 1;
        if (side && !gs_py_run(side, gs_side_names[name], input->x.rows * width, &runs[name]))
            return false;
        input->sides[name] = side ? &runs[name] : NULL;
    }
    bool has_trials = input->sides[GS_SIDE_TRIALS];
    return (input->sides[GS_SIDE_Y] && has_trials == (gs_has_trials(input->family)) &&
            !(is_multinomial && input->sides[GS_SIDE_EXPOSURE])) ||
           refuse("those sides are not for this family");
}

int gs_py_to_kind(PyObject *object, void *input) {
    gs_glm_input *own = input;
    Py_ssize_t classes;
    int intercept;
    if (!PyArg_Parse(object, "(O&ndpO&)", gs_py_to_family, &own->family, &classes, &own->power,
                     &intercept, gs_py_to_dtype, &own->storage))
        return false;
    own->classes = (size_t)classes;
    own->intercept = intercept;
    if (intercept && gs_has_cutpoints(own->family))
        return refuse("an ordinal model has cutpoints in place of an intercept");
    if (!gs_dtypes[own->storage].precision)
        PyErr_Format(PyExc_TypeError,
                     "a model's dtype must be 'half', 'single' or 'double', not %s",
                     gs_dtypes[own->storage].name);
    return gs_dtypes[own->storage].precision != NULL;
}

/* A limit below 0 is none. */
static int to_placement(PyObject *object, void *placement) {
    int origin;
    Py_ssize_t memory, block_bytes;
    if (!PyArg_Parse(object, "(inn)", &origin, &memory, &block_bytes))
        return false;
    if (origin < 0 || origin > GS_IN_SHARED_FILE || block_bytes < 0)
        return refuse("there is no such placement");
    *(gs_placement *)placement = (gs_placement){
        (gs_origin)origin, memory < 0 ? SIZE_MAX : (size_t)memory, (size_t)block_bytes};
    return true;
}

PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *table, *sides, *row_numbers;
    int is_part, scales_by_all_rows = false;
    gs_py_device *device;
    gs_placement placement;
    gs_glm_input input = {.placement = &placement};
    if (!PyArg_ParseTuple(arguments, "O!O!OO&O!O&p|p", &PyTuple_Type, &table, &PyDict_Type, &sides,
                          &row_numbers, gs_py_to_kind, &input, state->device_type, &device,
                          to_placement, &placement, &is_part, &scales_by_all_rows))
        return NULL;
    input.device = device->device;
    input.is_part = is_part;
    input.scales_by_all_rows = scales_by_all_rows;
    gs_run runs[GS_SIDE_COUNT];
    gs_arena arena = {0};
    PyObject *own_sides = PyDict_Copy(sides); /* keeps them alive while the GIL is free */
    bool is_read =
        own_sides && read_table(table, &input.x, &arena) && read_sides(own_sides, &input, runs);
    if (is_read && row_numbers != Py_None) {
        input.x.row_numbers = gs_py_packed(row_numbers, "row_numbers", GS_INT64, input.x.rows);
        is_read = input.x.row_numbers;
    }
    if (!input.x.runs || !input.x.columns)
        placement.origin = GS_IN_MEMORY;
    PyObject *self = is_read ? build(state, &input) : NULL;
    if (self && gs_py_model(self)->blocks.file.runs)
        ((gs_py_glm *)self)->held = Py_NewRef(table);
    Py_XDECREF(own_sides);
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
        size_t count = model->design.rows * gs_side_width(&model->design, side);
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
    if (!PyArg_ParseTuple(arguments, "nn", &first, &end) || !gs_py_has_rows(model))
        return NULL;
    if (first < 0 || end < first || (size_t)end > model->design.rows)
        return PyErr_Format(PyExc_IndexError, "the model has no such rows");
    size_t count = (size_t)(end - first);
    PyObject *values =
        gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){2, {count, model->design.columns}});
    if (!values || count == 0)
        return values;
    gs_py_call call;
    gs_py_begin(&call);
    /* A caller that goes through the rows in pieces starts at the first. */
    gs_status status = first == 0 ? gs_glm_check_file(model, &call.core) : GS_OK;
    if (status == GS_OK)
        status = gs_blocks_read(&model->blocks, model->scaling, (size_t)first, count,
                                gs_py_data(values), &call.core);
    double *x = gs_py_data(values);
    for (size_t row = 0, columns = model->design.columns; row < count; row++)
        if (gs_row_has_flag(&model->sides, (size_t)first + row, GS_ROW_BAD_X))
            for (size_t j = 0; j < columns; j++)
                x[row * columns + j] = NAN;
    return gs_py_result(&call, status, gs_py_state_of(self), values);
}

PyObject *gs_py_glm_facts(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_glm *model = gs_py_model(self);
    const gs_summary *summary = &model->summary;
    size_t classes = gs_glm_classes(&model->design), empty = 0;
    while (empty < classes && summary->class_masses[empty] > 0)
        empty++;
    bool has_fraction = summary->first_fraction < model->design.rows;
    Py_ssize_t fraction =
        has_fraction ? (Py_ssize_t)gs_row_number(model->sides.row_numbers, summary->first_fraction)
                     : -1;
    double extent = 0;
    for (size_t j = 0; j < model->design.columns; j++)
        extent += fabs(gs_column_mean(&model->scaling[j])) + gs_column_spread(&model->scaling[j]);
    const gs_blocks *blocks = &model->blocks;
    size_t resident = gs_min(blocks->resident * blocks->rows, model->design.rows);
    return Py_BuildValue("{sdsdsdsdsnsnsNsnsnsN}", "counted_rows", summary->rows, "extent", extent,
                         "observations", summary->observations, "mean_y", summary->mean_y,
                         "empty_class", empty < classes ? (Py_ssize_t)empty : -1, "fraction_row",
                         fraction, "has_level", PyBool_FromLong(gs_glm_level(model) != GS_NOWHERE),
                         "blocks", (Py_ssize_t)blocks->count, "streamed_rows",
                         (Py_ssize_t)(blocks->count ? model->design.rows - resident : 0),
                         "streams_from_file", PyBool_FromLong(blocks->file.runs != NULL));
}
