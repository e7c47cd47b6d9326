/* The GLMCore type, and its methods that evaluate the model at given parameters. */
#include "python/glm.h"

#include <math.h>

#include <string.h>

#include "models/glm/likelihood.h"
#include "models/glm/rows/results.h"
#include "python/threads.h"

static void deallocate(PyObject *self) {
    PyThreadState *thread = gs_py_enter_core();
    gs_glm_release(gs_py_model(self));
    gs_py_leave_core(thread);
    Py_XDECREF(((gs_py_glm *)self)->held);
    gs_py_free(self);
}

/* The arguments of an evaluation. */
typedef struct {
    PyObject *parameters; /* owned: contiguous float64 */
    size_t count;         /* of parameter vectors */
    bool is_batch;        /* `parameters` is 2-D, so the results get a leading axis */
    bool has_offset;      /* `offset` replaces the model's own */
    gs_run offset;
    gs_offsets offsets; /* only for value_and_scores */
    gs_row_result row_result;
    double *first, *second; /* the results; `second` is used only for gradients */
} evaluation;

static bool check_parameters(PyArrayObject *parameters, size_t size) {
    int dimensions = PyArray_NDIM(parameters);
    if (dimensions < 1 || dimensions > 2 ||
        (size_t)PyArray_DIM(parameters, dimensions - 1) != size) {
        PyObject *shape = PyObject_GetAttrString((PyObject *)parameters, "shape");
        if (shape)
            PyErr_Format(PyExc_ValueError, "params must have shape (%zu,) or (m, %zu), not %R",
                         size, size, shape);
        Py_XDECREF(shape);
        return false;
    }
    const double *values = PyArray_DATA(parameters);
    for (size_t i = 0, count = (size_t)PyArray_SIZE(parameters); i < count; i++)
        if (!isfinite(values[i])) {
            PyErr_Format(PyExc_ValueError, "params has %s at position %zu of vector %zu",
                         gs_name_non_finite(values[i]), i % size, i / size);
            return false;
        }
    return true;
}

static bool read_evaluation(const gs_glm *model, PyObject *parameters, PyObject *offset,
                            evaluation *e) {
    size_t offsets = model->design.rows * model->design.predictors;
    *e = (evaluation){.has_offset = offset != Py_None};
    if (e->has_offset &&
        !(gs_py_has_rows(model) && gs_py_run(offset, "offset", offsets, &e->offset)))
        return false;
    e->parameters = PyArray_FROM_OTF(parameters, NPY_FLOAT64, NPY_ARRAY_IN_ARRAY);
    PyArrayObject *array = (PyArrayObject *)e->parameters;
    if (!array || !check_parameters(array, gs_glm_size(model))) {
        Py_XDECREF(e->parameters);
        return false;
    }
    e->is_batch = PyArray_NDIM(array) == 2;
    e->count = e->is_batch ? (size_t)PyArray_DIM(array, 0) : 1;
    return true;
}

/* Allocates a result for each parameter vector. A result has 0, 1 or 2 axes, whose lengths are
 * `rows` and then `columns`. */
static PyObject *new_results(const evaluation *e, int axes, size_t rows, size_t columns) {
    npy_intp shape[] = {(npy_intp)e->count, (npy_intp)rows, (npy_intp)columns};
    return PyArray_SimpleNew(axes + e->is_batch, shape + !e->is_batch, NPY_FLOAT64);
}

typedef gs_status evaluator(const gs_glm *model, const evaluation *e, const double *parameters,
                            gs_call *call);

static bool run(PyObject *self, const evaluation *e, evaluator *evaluate) {
    const gs_glm *model = gs_py_model(self);
    const double *parameters = gs_py_data(e->parameters);
    gs_py_call call;
    gs_glm copy;
    gs_status status =
        gs_glm_with_offset(model, e->has_offset ? &e->offset : NULL, &copy, gs_py_begin(&call));
    if (status == GS_OK)
        status = gs_glm_check_aux(model, e->count, parameters, &call.core);
    if (status == GS_OK)
        status = evaluate(&copy, e, parameters, &call.core);
    gs_arena_free(&copy.arena);
    return gs_py_end(&call, status, gs_py_state_of(self));
}

/* Runs an evaluation into `results`, and releases e->parameters. Returns `results`, or releases
 * them and returns NULL on failure. */
static PyObject *finish(PyObject *self, evaluation *e, evaluator *evaluate, PyObject *results) {
    e->first = results ? gs_py_data(results) : NULL;
    if (results && !run(self, e, evaluate))
        Py_CLEAR(results);
    Py_DECREF(e->parameters);
    return results;
}

static gs_status find_totals(const gs_glm *model, const evaluation *e, const double *parameters,
                             gs_call *call) {
    return gs_glm_value_and_gradient(model, &model->to_standardized, e->count, parameters, e->first,
                                     e->second, call);
}

static PyObject *value_and_grad(PyObject *self, PyObject *arguments) {
    PyObject *parameters, *offset;
    evaluation e;
    if (!PyArg_ParseTuple(arguments, "OO", &parameters, &offset) ||
        !read_evaluation(gs_py_model(self), parameters, offset, &e))
        return NULL;
    PyObject *gradients = new_results(&e, 1, gs_glm_size(gs_py_model(self)), 0);
    e.second = gradients ? gs_py_data(gradients) : NULL;
    PyObject *values = finish(self, &e, find_totals, gradients ? new_results(&e, 0, 0, 0) : NULL);
    if (values)
        return Py_BuildValue("NN", PyArray_Return((PyArrayObject *)values), gradients);
    Py_XDECREF(gradients);
    return NULL;
}

static gs_status find_scores(const gs_glm *model, const evaluation *e, const double *parameters,
                             gs_call *call) {
    return gs_glm_value_and_scores(model, e->count, parameters, e->offsets, e->first, e->second,
                                   call);
}

static PyObject *value_and_scores(PyObject *self, PyObject *arguments) {
    const gs_glm *model = gs_py_model(self);
    PyObject *parameters, *offsets;
    evaluation e;
    if (!PyArg_ParseTuple(arguments, "OO", &parameters, &offsets) || !gs_py_has_rows(model) ||
        !read_evaluation(model, parameters, Py_None, &e))
        return NULL;
    size_t size = model->design.rows * model->design.predictors;
    e.offsets.values = gs_py_packed(offsets, "offsets", GS_FLOAT64, gs_size_product(e.count, size));
    PyObject *scores = e.offsets.values ? new_results(&e, 1, size, 0) : NULL;
    PyObject *gradients = scores ? new_results(&e, 1, gs_glm_size(model), 0) : NULL;
    e.offsets.scores = scores ? gs_py_data(scores) : NULL;
    e.second = gradients ? gs_py_data(gradients) : NULL;
    PyObject *values = finish(self, &e, find_scores, gradients ? new_results(&e, 0, 0, 0) : NULL);
    if (values)
        return Py_BuildValue("NNN", values, gradients, scores);
    Py_XDECREF(scores);
    Py_XDECREF(gradients);
    return NULL;
}

static gs_status find_hessians(const gs_glm *model, const evaluation *e, const double *parameters,
                               gs_call *call) {
    return gs_glm_hessians(model, &model->to_standardized, e->count, parameters, e->first, call);
}

static PyObject *hessian(PyObject *self, PyObject *parameters) {
    size_t size = gs_glm_size(gs_py_model(self));
    evaluation e;
    if (!read_evaluation(gs_py_model(self), parameters, Py_None, &e))
        return NULL;
    return finish(self, &e, find_hessians, new_results(&e, 2, size, size));
}

static gs_status find_rows(const gs_glm *model, const evaluation *e, const double *parameters,
                           gs_call *call) {
    return gs_glm_row_results(model, e->row_result, e->count, parameters, e->first, call);
}

static PyObject *rows(PyObject *self, PyObject *arguments) {
    const gs_glm *model = gs_py_model(self);
    const char *name;
    PyObject *parameters, *offset;
    if (!PyArg_ParseTuple(arguments, "sOO", &name, &parameters, &offset) || !gs_py_has_rows(model))
        return NULL;
    gs_row_result result = 0;
    size_t result_count =
        gs_has_classes(model->design.family) ? GS_ROW_PEARSON_RESIDUAL : GS_ROW_RESULT_COUNT;
    while (result < result_count && strcmp(name, gs_row_result_names[result]) != 0)
        result++;
    if (result == result_count)
        return PyErr_Format(PyExc_ValueError, "this family's rows have no %s", name);
    evaluation e;
    if (!read_evaluation(model, parameters, offset, &e))
        return NULL;
    e.row_result = result;
    bool is_per_class = result <= GS_ROW_SCORES && gs_has_class_predictors(model->design.family);
    return finish(self, &e, find_rows,
                  new_results(&e, 1 + is_per_class, model->design.rows, model->design.predictors));
}

static PyMethodDef methods[] = {
    {"value_and_grad", value_and_grad, METH_VARARGS, NULL},
    {"value_and_scores", value_and_scores, METH_VARARGS, NULL},
    {"hessian", hessian, METH_O, NULL},
    {"rows", rows, METH_VARARGS, NULL},
    {"row_data", gs_py_glm_row_data, METH_O, NULL},
    {"columns", gs_py_glm_columns, METH_VARARGS, NULL},
    {"terms", gs_py_glm_terms, METH_NOARGS, NULL},
    {"facts", gs_py_glm_facts, METH_NOARGS, NULL},
    {"fit", GS_PY_METHOD(gs_py_glm_fit), METH_VARARGS | METH_KEYWORDS, NULL},
    {"leverage", gs_py_glm_leverage, METH_VARARGS, NULL},
    {"pearson", gs_py_glm_pearson, METH_O, NULL},
    {"probe", GS_PY_METHOD(gs_py_glm_probe), METH_VARARGS | METH_KEYWORDS, NULL},
    {"shard_summary", gs_py_glm_shard_summary, METH_NOARGS, NULL},
    {"answer", gs_py_glm_answer, METH_VARARGS, NULL},
    {"standardization", gs_py_glm_standardization, METH_NOARGS, NULL},
    {"shard_hat", gs_py_glm_shard_hat, METH_VARARGS, NULL},
    {"default_priors", gs_py_default_priors, METH_VARARGS, NULL},
    {"start_sampler", GS_PY_METHOD(gs_py_start_sampler), METH_VARARGS | METH_KEYWORDS, NULL},
    {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, deallocate}, {Py_tp_methods, methods}, {0}};

PyType_Spec gs_py_glm_spec = {"gpustat._core.GLMCore", sizeof(gs_py_glm), 0, GS_PY_TYPE_FLAGS,
                              slots};
