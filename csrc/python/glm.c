/* The GLMCore type. */
#include "python/glm.h"

#include <math.h>

#include "models/glm/fit.h"

static void deallocate(PyObject *self) {
    PyThreadState *thread = PyEval_SaveThread();
    gs_glm_release(gs_py_model(self));
    PyEval_RestoreThread(thread);
    gs_py_free(self);
}

/* The arguments (params, offset) of an evaluation. */
typedef struct {
    PyObject *parameters; /* owned: contiguous float64 */
    bool is_batch;
    gs_run offset;
    gs_glm_query query;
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

static bool read_evaluation(const gs_glm *model, PyObject *arguments, evaluation *e) {
    PyObject *parameters, *offset;
    if (!PyArg_ParseTuple(arguments, "OO", &parameters, &offset) ||
        (offset != Py_None && !gs_py_run(offset, "offset", model->design.rows, &e->offset)))
        return false;
    e->parameters = PyArray_FROM_OTF(parameters, NPY_FLOAT64, NPY_ARRAY_IN_ARRAY);
    PyArrayObject *array = (PyArrayObject *)e->parameters;
    if (!array || !check_parameters(array, model->coordinates.size)) {
        Py_XDECREF(e->parameters);
        return false;
    }
    e->is_batch = PyArray_NDIM(array) == 2;
    e->query = (gs_glm_query){e->is_batch ? (size_t)PyArray_DIM(array, 0) : 1, PyArray_DATA(array),
                              offset == Py_None ? NULL : &e->offset};
    return true;
}

/* Room for one result for each vector: a number, or `axes` axes of `extent` numbers. */
static PyObject *new_results(const evaluation *e, int axes, size_t extent) {
    npy_intp shape[] = {(npy_intp)e->query.count, (npy_intp)extent, (npy_intp)extent};
    return PyArray_SimpleNew(axes + e->is_batch, shape + !e->is_batch, NPY_FLOAT64);
}

static PyObject *value_and_grad(PyObject *self, PyObject *arguments) {
    const gs_glm *model = gs_py_model(self);
    evaluation e;
    if (!read_evaluation(model, arguments, &e))
        return NULL;
    PyObject *values = new_results(&e, 0, 0), *result = NULL;
    PyObject *gradients = values ? new_results(&e, 1, model->coordinates.size) : NULL;
    if (gradients) {
        gs_py_call call;
        gs_status status = gs_glm_value_and_gradient(model, e.query, gs_py_data(values),
                                                     gs_py_data(gradients), gs_py_begin(&call));
        if (gs_py_end(&call, status, gs_py_state_of(self)))
            result =
                Py_BuildValue("NO", PyArray_Return((PyArrayObject *)Py_NewRef(values)), gradients);
    }
    Py_XDECREF(values);
    Py_XDECREF(gradients);
    Py_DECREF(e.parameters);
    return result;
}

static PyObject *evaluate_arrays(PyObject *self, PyObject *arguments, int axes, size_t extent,
                                 gs_status (*find)(const gs_glm *, gs_glm_query, double *,
                                                   gs_call *)) {
    evaluation e;
    if (!read_evaluation(gs_py_model(self), arguments, &e))
        return NULL;
    PyObject *results = new_results(&e, axes, extent);
    if (results) {
        gs_py_call call;
        gs_status status =
            find(gs_py_model(self), e.query, gs_py_data(results), gs_py_begin(&call));
        if (!gs_py_end(&call, status, gs_py_state_of(self)))
            Py_CLEAR(results);
    }
    Py_DECREF(e.parameters);
    return results;
}

static PyObject *row_score(PyObject *self, PyObject *arguments) {
    return evaluate_arrays(self, arguments, 1, gs_py_model(self)->design.rows, gs_glm_row_scores);
}

static PyObject *hessian(PyObject *self, PyObject *arguments) {
    return evaluate_arrays(self, arguments, 2, gs_py_model(self)->coordinates.size,
                           gs_glm_hessians);
}

PyObject *gs_py_new_standing(const gs_glm *model) {
    _Static_assert(sizeof(gs_standing) == sizeof(int32_t), "standings are exported as int32");
    return gs_py_new_ndarray(GS_INT32, &(gs_shape){1, {model->coordinates.size}});
}

static PyObject *fit(PyObject *self, PyObject *arguments) {
    const gs_glm *model = gs_py_model(self);
    double tolerance;
    Py_ssize_t most_iterations;
    if (!PyArg_ParseTuple(arguments, "dn", &tolerance, &most_iterations))
        return NULL;
    size_t n = model->coordinates.size;
    PyObject *parameters = gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){1, {n}});
    PyObject *errors = parameters ? gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){1, {n}}) : NULL;
    PyObject *covariance = errors ? gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){2, {n, n}}) : NULL;
    PyObject *standing = covariance ? gs_py_new_standing(model) : NULL, *result = NULL;
    if (standing) {
        gs_glm_estimate estimate = {.parameters = gs_py_data(parameters),
                                    .standard_errors = gs_py_data(errors),
                                    .covariance = gs_py_data(covariance),
                                    .standing = gs_py_data(standing)};
        gs_py_call call;
        gs_status status =
            gs_glm_fit(model, tolerance, (size_t)most_iterations, &estimate, gs_py_begin(&call));
        if (gs_py_end(&call, status, gs_py_state_of(self)))
            result = Py_BuildValue("{sOsOsOsOsdsisn}", "params", parameters, "bse", errors,
                                   "covariance", covariance, "standing", standing, "llf",
                                   estimate.log_likelihood, "outcome", (int)estimate.outcome,
                                   "iterations", (Py_ssize_t)estimate.iterations);
    }
    Py_XDECREF(parameters);
    Py_XDECREF(errors);
    Py_XDECREF(covariance);
    Py_XDECREF(standing);
    return result;
}

static PyMethodDef methods[] = {{"value_and_grad", value_and_grad, METH_VARARGS, NULL},
                                {"row_score", row_score, METH_VARARGS, NULL},
                                {"hessian", hessian, METH_VARARGS, NULL},
                                {"fit", fit, METH_VARARGS, NULL},
                                {"default_priors", gs_py_default_priors, METH_NOARGS, NULL},
                                {"start_sampler", gs_py_start_sampler, METH_VARARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, deallocate}, {Py_tp_methods, methods}, {0}};

PyType_Spec gs_py_glm_spec = {"gpustat._core.GLMCore", sizeof(gs_py_glm), 0, GS_PY_TYPE_FLAGS,
                              slots};
