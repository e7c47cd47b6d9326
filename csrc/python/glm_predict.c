/* The products of new rows from which predictions are made. See models/glm/predict/products.h. */
#include "python/glm.h"

#include "array/view.h"
#include "models/glm/predict/products.h"
#include "python/array.h"

static bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

/* `x` is an Array with rows and columns, or a tuple of columns. */
static bool read_dense(PyObject *x, gs_table *table, gs_arena *arena) {
    if (gs_py_is_array(x)) {
        if (!(table->array = gs_py_elements(x)))
            return false;
        const gs_shape *shape = &table->array->shape;
        if (shape->dimensions != 2 || shape->extent[0] != table->rows || !shape->extent[1] ||
            !gs_view_is_packed(table->array))
            return refuse("x must be a matrix in C order, with the stated rows");
        table->columns = shape->extent[1];
    } else if (PyTuple_Check(x)) {
        table->columns = (size_t)PyTuple_Size(x);
    } else {
        return refuse("x must be an Array, or a tuple of columns");
    }
    if (table->columns > GS_GLM_MAX_COLUMNS)
        return refuse("x has too many columns");
    gs_run *runs = gs_arena_alloc(arena, table->columns, sizeof *runs);
    const char **names = gs_arena_alloc(arena, table->columns, sizeof *names);
    if (!runs || !names)
        return PyErr_NoMemory();
    for (size_t j = 0; j < table->columns; j++) {
        names[j] = "x";
        if (!table->array &&
            !gs_py_run(PyTuple_GetItem(x, (Py_ssize_t)j), names[j], table->rows, &runs[j]))
            return false;
    }
    table->names = names;
    table->runs = table->array ? NULL : runs;
    return true;
}

/* `fields` is the tuple (slot count, row starts or None, indices, values or None). */
static bool read_term(PyObject *fields, size_t rows, gs_row_term *term) {
    PyObject *row_starts, *indices, *values;
    Py_ssize_t slot_count;
    gs_host_array view;
    if (!PyTuple_Check(fields))
        return refuse("a term must be a tuple");
    if (!PyArg_ParseTuple(fields, "nOOO:term", &slot_count, &row_starts, &indices, &values) ||
        !gs_py_host_array(indices, "indices", &view))
        return false;
    if (slot_count < 1 || slot_count > INT32_MAX || gs_dtypes[view.dtype].kind != 'i')
        return refuse("a term must have slots, and signed integers that index them");
    term->slot_count = (size_t)slot_count;
    term->entry_count = row_starts == Py_None ? rows : gs_py_row_count(indices);
    term->index_size = gs_dtypes[view.dtype].size;
    term->indices = gs_py_packed(indices, "indices", view.dtype, term->entry_count);
    if (term->indices && row_starts != Py_None &&
        !(term->row_starts = gs_py_packed(row_starts, "row_starts", GS_INT64, rows + 1)))
        return false;
    if (term->indices && values != Py_None &&
        !(term->values = gs_py_packed(values, "values", GS_FLOAT64, term->entry_count)))
        return false;
    return term->indices != NULL;
}

/* `slots` is the first term's first slot, and becomes the number of slots. */
static bool read_terms(PyObject *tuple, gs_new_rows *rows, size_t *slots, gs_arena *arena) {
    rows->term_count = (size_t)PyTuple_Size(tuple);
    gs_row_term *terms = gs_arena_alloc(arena, rows->term_count, sizeof *terms);
    if (!terms)
        return PyErr_NoMemory();
    rows->terms = terms;
    for (size_t t = 0; t < rows->term_count; t++) {
        if (!read_term(PyTuple_GetItem(tuple, (Py_ssize_t)t), rows->dense.rows, &terms[t]))
            return false;
        terms[t].first_slot = *slots;
        *slots += terms[t].slot_count;
    }
    return true;
}

static PyObject *multiply(const gs_py_state *state, gs_device *device, const gs_new_rows *rows,
                          gs_new_products job) {
    if (device->opencl && (!device->has_float64 || !rows->dense.columns || rows->term_count ||
                           !job.count || job.is_absolute))
        return PyErr_Format(PyExc_ValueError, "%s cannot compute those products", device->spec);
    gs_shape shape = {2, {job.wants_squares ? 1 : job.count, rows->dense.rows}};
    PyObject *result = gs_py_new_ndarray(GS_FLOAT64, &shape);
    if (!result)
        return NULL;
    job.result = gs_py_data(result);
    gs_py_call call;
    gs_py_begin(&call);
    gs_status status = device->opencl ? gs_device_products(device, &rows->dense, &job, &call.core)
                                      : gs_host_products(rows, &job, &call.core);
    return gs_py_result(&call, status, state, result);
}

static PyObject *row_products(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"x",      "rows",        "terms",         "vectors", "count",
                            "device", "is_absolute", "wants_squares", NULL};
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *x, *terms, *vectors, *result = NULL;
    Py_ssize_t row_count, count;
    gs_py_device *device;
    int is_absolute, wants_squares;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OnO!OnO!pp:row_products", names, &x,
                                     &row_count, &PyTuple_Type, &terms, &vectors, &count,
                                     state->device_type, &device, &is_absolute, &wants_squares))
        return NULL;
    if (row_count < 0 || count < 0)
        return PyErr_Format(PyExc_ValueError, "rows or count is negative");
    gs_arena arena = {0};
    gs_new_rows rows = {.dense = {.rows = (size_t)row_count}};
    gs_new_products job = {NULL, (size_t)count, is_absolute, wants_squares, NULL};
    if (read_dense(x, &rows.dense, &arena)) {
        size_t slots = 1 + rows.dense.columns;
        if (read_terms(terms, &rows, &slots, &arena))
            job.vectors =
                gs_py_packed(vectors, "vectors", GS_FLOAT64, gs_size_product(slots, job.count));
    }
    if (job.vectors)
        result = multiply(state, device->device, &rows, job);
    gs_arena_free(&arena);
    return result;
}

static PyObject *quadratic_forms(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"rows", "terms", "matrix", NULL};
    PyObject *terms, *matrix;
    Py_ssize_t row_count;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "nO!O:quadratic_forms", names, &row_count,
                                     &PyTuple_Type, &terms, &matrix))
        return NULL;
    if (row_count < 0)
        return PyErr_Format(PyExc_ValueError, "rows is negative");
    gs_arena arena = {0};
    gs_new_rows rows = {.dense = {.rows = (size_t)row_count}};
    size_t size = 0;
    const double *entries =
        read_terms(terms, &rows, &size, &arena)
            ? gs_py_packed(matrix, "matrix", GS_FLOAT64, gs_size_product(size, size))
            : NULL;
    PyObject *result = entries ? gs_py_zeros(rows.dense.rows, 1, 1) : NULL;
    if (result) {
        gs_py_call call;
        gs_status status =
            gs_term_quadratic_forms(&rows, entries, size, gs_py_data(result), gs_py_begin(&call));
        result = gs_py_result(&call, status, PyModule_GetState(module), result);
    }
    gs_arena_free(&arena);
    return result;
}

PyMethodDef gs_py_predict_functions[] = {
    {"row_products", GS_PY_METHOD(row_products), METH_VARARGS | METH_KEYWORDS, NULL},
    {"quadratic_forms", GS_PY_METHOD(quadratic_forms), METH_VARARGS | METH_KEYWORDS, NULL},
    {0}};
