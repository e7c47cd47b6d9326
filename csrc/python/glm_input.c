/* Making a GLMCore from Python's data, without copying that on the host. */
#include "python/glm.h"

#include "array/view.h"
#include "base/size.h"
#include "python/array.h"

PyObject *gs_py_families(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *families = PyList_New((Py_ssize_t)gs_family_count);
    for (size_t i = 0; families && i < gs_family_count; i++) {
        PyObject *pair = Py_BuildValue("ss", gs_families[i].name, gs_families[i].link);
        if (!pair || PyList_SetItem(families, (Py_ssize_t)i, pair) < 0)
            Py_CLEAR(families);
    }
    return families;
}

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
    if (!gs_py_end(&call, status, state))
        Py_CLEAR(self);
    return self;
}

PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *x, *names, *y, *offset, *dtype;
    Py_ssize_t rows, family;
    int intercept;
    gs_py_device *device;
    if (!PyArg_ParseTuple(arguments, "OnO!OOnpOO!", &x, &rows, &PyTuple_Type, &names, &y, &offset,
                          &family, &intercept, &dtype, state->device_type, &device))
        return NULL;
    if ((size_t)family >= gs_family_count)
        return PyErr_Format(PyExc_ValueError, "there is no family number %zd", family);

    gs_run offset_run;
    gs_glm_input input = {.device = device->device,
                          .family = &gs_families[family],
                          .intercept = intercept,
                          .x = {.rows = (size_t)rows},
                          .offset = offset == Py_None ? NULL : &offset_run};
    if (!gs_py_to_dtype(dtype, &input.storage) || !gs_py_run(y, "y", input.x.rows, &input.y) ||
        (input.offset && !gs_py_run(offset, "offset", input.x.rows, &offset_run)))
        return NULL;
    if (!gs_dtypes[input.storage].precision)
        return PyErr_Format(PyExc_TypeError,
                            "a model's dtype must be 'half', 'single' or 'double', not %s",
                            gs_dtypes[input.storage].name);
    gs_arena arena = {0};
    PyObject *self = read_table(x, names, &input.x, &arena) ? build(state, &input) : NULL;
    gs_arena_free(&arena);
    return self;
}
