/* The products of new rows from which predictions are made, and the sums behind their averages. See
 * products.h and averages.h in models/glm/predict/. */
#include "python/glm.h"

#include <string.h>

#include "array/view.h"
#include "models/glm/absorb/solve.h"
#include "models/glm/predict/averages.h"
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

/* `pair` is a tuple of host columns and a tuple of terms. */
static bool read_host_rows(PyObject *pair, size_t count, gs_new_rows *rows, size_t *slots,
                           gs_arena *arena) {
    PyObject *columns, *terms;
    rows->dense.rows = count;
    if (!PyTuple_Check(pair))
        return refuse("x and z must each be a tuple of columns and terms");
    if (!PyArg_ParseTuple(pair, "O!O!:rows", &PyTuple_Type, &columns, &PyTuple_Type, &terms) ||
        !read_dense(columns, &rows->dense, arena))
        return false;
    *slots = 1 + rows->dense.columns;
    return read_terms(terms, rows, slots, arena);
}

typedef struct {
    PyObject *eta, *bases, *cutpoints, *z, *b, *x, *weights, *groups;
} average_arrays;

static bool read_cases(const average_arrays *in, gs_averages *job, gs_arena *arena) {
    size_t cases = gs_average_panels(job) * GS_PANEL_CASES, bases = gs_py_row_count(in->eta);
    size_t base_size = gs_size_product(job->predictors, job->z.dense.rows);
    if (!(job->eta = gs_py_packed(in->eta, "eta", GS_FLOAT64, gs_size_product(bases, base_size))) ||
        !(job->bases = gs_py_packed_copy(in->bases, "bases", GS_INT64, cases, arena)) ||
        !(job->b = gs_py_packed(in->b, "b", GS_FLOAT64,
                                gs_size_product(job->z_slots * job->predictors, cases))))
        return false;
    for (size_t c = 0; c < cases; c++)
        if ((uint64_t)job->bases[c] >= bases)
            return refuse("a case's base is out of range");
    if (gs_has_cutpoints(job->family))
        job->cutpoints = gs_py_packed(in->cutpoints, "cutpoints", GS_FLOAT64, job->means * cases);
    return job->cutpoints || !gs_has_cutpoints(job->family);
}

static bool read_averages(const average_arrays *in, size_t rows, gs_averages *job,
                          gs_arena *arena) {
    return read_host_rows(in->z, rows, &job->z, &job->z_slots, arena) &&
           (in->x == Py_None || read_host_rows(in->x, rows, &job->x, &job->x_slots, arena)) &&
           read_cases(in, job, arena) &&
           (in->weights == Py_None ||
            (job->weights = gs_py_packed(in->weights, "weights", GS_FLOAT64, rows))) &&
           (in->groups == Py_None ||
            (job->groups = gs_py_packed(in->groups, "groups", GS_INT32, rows)));
}

static PyObject *run_averages(const gs_py_state *state, gs_averages *job, bool wants_rows) {
    size_t lines = gs_size_product(gs_average_panels(job), job->group_count);
    size_t vectors = gs_size_product(job->group_count * job->means * job->predictors, job->cases);
    PyObject *sums =
        gs_py_zeros(lines, gs_size_product(gs_average_entries(job), GS_PANEL_CASES), 2);
    PyObject *by_row = sums ? gs_py_zeros(wants_rows ? vectors : 0, job->z.dense.rows, 2) : NULL;
    PyObject *result = by_row ? PyTuple_Pack(2, sums, by_row) : NULL;
    if (result) {
        job->sums = gs_py_data(sums);
        job->row_derivatives = wants_rows ? gs_py_data(by_row) : NULL;
        gs_py_call call;
        gs_status status = gs_sum_averages(job, gs_py_begin(&call));
        result = gs_py_result(&call, status, state, result);
    }
    Py_XDECREF(sums);
    Py_XDECREF(by_row);
    return result;
}

static PyObject *sum_averages(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"family", "classes",     "is_slope",   "rows", "cases", "eta",
                            "bases",  "cutpoints",   "z",          "b",    "x",     "weights",
                            "groups", "group_count", "wants_rows", NULL};
    gs_averages job = {.means = 1, .predictors = 1};
    average_arrays in;
    Py_ssize_t classes, rows, cases, group_count;
    int is_slope, wants_rows;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&npnnOOOOOOOOnp:sum_averages", names,
                                     gs_py_to_family, &job.family, &classes, &is_slope, &rows,
                                     &cases, &in.eta, &in.bases, &in.cutpoints, &in.z, &in.b, &in.x,
                                     &in.weights, &in.groups, &group_count, &wants_rows))
        return NULL;
    if (rows < 0 || cases < 1 || cases > INT32_MAX || group_count < 1 || group_count > INT32_MAX ||
        (gs_has_classes(job.family) && (classes < 2 || classes > GS_GLM_MAX_CLASSES)))
        return PyErr_Format(PyExc_ValueError,
                            "classes, rows, cases or group_count is out of range");
    if (wants_rows && in.x == Py_None)
        return PyErr_Format(PyExc_ValueError, "wants_rows needs x");
    if (gs_has_classes(job.family))
        job.means = (size_t)classes - gs_has_cutpoints(job.family);
    if (gs_has_class_predictors(job.family))
        job.predictors = job.means - 1;
    job.is_slope = is_slope;
    job.cases = (size_t)cases;
    job.group_count = (size_t)group_count;
    gs_arena arena = {0};
    PyObject *result = read_averages(&in, (size_t)rows, &job, &arena)
                           ? run_averages(PyModule_GetState(module), &job, wants_rows)
                           : NULL;
    gs_arena_free(&arena);
    return result;
}

static PyObject *stored_column_sums(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    PyObject *core, *array;
    if (!PyArg_ParseTuple(arguments, "O!O:stored_column_sums", state->glm_type, &core, &array) ||
        !gs_py_has_rows(gs_py_model(core)))
        return NULL;
    const gs_glm *model = gs_py_model(core);
    size_t count = gs_py_row_count(array);
    const double *vectors =
        gs_py_packed(array, "vectors", GS_FLOAT64, gs_size_product(count, model->design.rows));
    PyObject *sums = vectors ? gs_py_zeros(count, model->design.columns + 1, 2) : NULL;
    if (!sums)
        return NULL;
    gs_py_call call;
    gs_status status =
        gs_stored_column_sums(model, count, vectors, gs_py_data(sums), gs_py_begin(&call));
    return gs_py_result(&call, status, state, sums);
}

/* Reads factors as terms with one int32 in each row, and no values. */
static const gs_coded *read_factors(PyObject *terms, gs_new_rows *rows, size_t *slots,
                                    gs_arena *arena) {
    if (!read_terms(terms, rows, slots, arena) || !rows->terms)
        return NULL;
    gs_coded *factors = gs_arena_alloc(arena, rows->term_count, sizeof *factors);
    if (!factors)
        return (const gs_coded *)(void *)PyErr_NoMemory();
    bool are_valid = rows->term_count && rows->term_count <= GS_MAX_CROSSED_FACTORS &&
                     rows->dense.rows <= INT32_MAX;
    for (size_t k = 0; k < rows->term_count; k++) {
        const gs_row_term *term = &rows->terms[k];
        are_valid &= !term->row_starts && !term->values && term->index_size == sizeof(int32_t);
        factors[k] = (gs_coded){term->indices, term->slot_count};
    }
    return are_valid || refuse("terms must be a few factors, with int32 codes") ? factors : NULL;
}

static PyObject *solve_levels(PyObject *module, PyObject *arguments) {
    PyObject *terms, *weights, *vectors, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O!OO:solve_levels", &PyTuple_Type, &terms, &weights,
                          &vectors))
        return NULL;
    gs_arena arena = {0};
    gs_level_equations e = {.rows = gs_py_row_count(weights), .count = gs_py_row_count(vectors)};
    gs_new_rows rows = {.dense = {.rows = e.rows}};
    size_t size = 0;
    const double *given = NULL;
    if ((e.factors = read_factors(terms, &rows, &size, &arena)) &&
        (e.weights = gs_py_packed_copy(weights, "weights", GS_FLOAT64, e.rows, &arena)) &&
        (given = gs_py_packed(vectors, "vectors", GS_FLOAT64, gs_size_product(e.count, size))) &&
        (result = gs_py_zeros(e.count, size, 2))) {
        e.factor_count = rows.term_count;
        e.vectors = memcpy(gs_py_data(result), given, e.count * size * sizeof *given);
        gs_py_call call;
        gs_status status = gs_solve_level_equations(&e, gs_py_begin(&call));
        result = gs_py_result(&call, status, PyModule_GetState(module), result);
    }
    gs_arena_free(&arena);
    return result;
}

PyMethodDef gs_py_predict_functions[] = {
    {"solve_levels", solve_levels, METH_VARARGS, NULL},
    {"sum_averages", GS_PY_METHOD(sum_averages), METH_VARARGS | METH_KEYWORDS, NULL},
    {"stored_column_sums", stored_column_sums, METH_VARARGS, NULL},
    {"row_products", GS_PY_METHOD(row_products), METH_VARARGS | METH_KEYWORDS, NULL},
    {"quadratic_forms", GS_PY_METHOD(quadratic_forms), METH_VARARGS | METH_KEYWORDS, NULL},
    {0}};
