/* The families' traits, means and simulation, which Python can use without a model. */
#include "python/glm.h"

#include <math.h>
#include <string.h>

#include "models/glm/row_tails.h"

/* draw_arguments(step, values, aux, trials, weights), a method of gs_families[number].
 * Each step of simulating y draws from one standard distribution, and this computes that
 * distribution's arguments. `values` holds the means, or in a second step the first step's draws.
 * It has a row for each entry of `aux`, and a column for each entry of `trials` and `weights`. The
 * result has one such table for each argument. */
static PyObject *draw_arguments(PyObject *number, PyObject *arguments) {
    const gs_family *family;
    PyObject *value_array, *aux_array, *trial_array, *weight_array;
    Py_ssize_t step_number;
    if (!gs_py_to_family(number, &family) ||
        !PyArg_ParseTuple(arguments, "nOO!O!O", &step_number, &value_array, &PyArray_Type,
                          &aux_array, &PyArray_Type, &trial_array, &weight_array))
        return NULL;
    if (step_number < 0 || step_number >= GS_MAX_DRAW_STEPS ||
        !family->distribution->draw[step_number].method)
        return PyErr_Format(PyExc_ValueError, "this family's simulation has no step %zd",
                            step_number);
    const gs_draw_step *step = &family->distribution->draw[step_number];
    size_t sets = (size_t)PyArray_SIZE((PyArrayObject *)aux_array),
           rows = (size_t)PyArray_SIZE((PyArrayObject *)trial_array);
    size_t count = strlen(step->argument_types);
    const double *values =
        gs_py_packed(value_array, "values", GS_FLOAT64, gs_size_product(sets, rows));
    const double *aux = values ? gs_py_packed(aux_array, "aux", GS_FLOAT64, sets) : NULL;
    const double *trials = aux ? gs_py_packed(trial_array, "trials", GS_FLOAT64, rows) : NULL;
    const double *weights = trials ? gs_py_packed(weight_array, "weights", GS_FLOAT64, rows) : NULL;
    PyObject *result =
        weights ? gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){3, {count, sets, rows}}) : NULL;
    if (!result)
        return NULL;
    double *out = gs_py_data(result);
    for (size_t set = 0; set < sets; set++)
        for (size_t row = 0; row < rows; row++) {
            double row_arguments[GS_MAX_DRAW_ARGUMENTS];
            step->write_arguments(
                (gs_draw_input){values[set * rows + row], aux[set], trials[row], weights[row]},
                row_arguments);
            for (size_t k = 0; k < count; k++)
                out[(k * sets + set) * rows + row] = row_arguments[k];
        }
    return result;
}

/* tails(eta, y, trials, weights, aux, power, dispersion), a method of gs_families[number]. The
 * arguments are those of gs_tails_query. The result has shape (rows, 2, 2), as gs_row_tails does.
 */
static PyObject *tails(PyObject *number, PyObject *arguments) {
    gs_tails_query q;
    PyObject *eta, *y, *trials, *weights, *aux;
    if (!gs_py_to_family(number, &q.family) ||
        !PyArg_ParseTuple(arguments, "O!OOOO!dd", &PyArray_Type, &eta, &y, &trials, &weights,
                          &PyArray_Type, &aux, &q.power, &q.dispersion))
        return NULL;
    q.rows = (size_t)PyArray_SIZE((PyArrayObject *)eta);
    q.aux_count = gs_has_cutpoints(q.family) ? (size_t)PyArray_SIZE((PyArrayObject *)aux)
                                             : gs_has_scalar_aux(q.family);
    q.eta = gs_py_packed(eta, "eta", GS_FLOAT64, q.rows);
    q.y = q.eta ? gs_py_packed(y, "y", GS_FLOAT64, q.rows) : NULL;
    q.trials = q.y ? gs_py_packed(trials, "trials", GS_FLOAT64, q.rows) : NULL;
    q.weights = q.trials ? gs_py_packed(weights, "weights", GS_FLOAT64, q.rows) : NULL;
    q.aux = q.weights ? gs_py_packed(aux, "aux", GS_FLOAT64, q.aux_count) : NULL;
    PyObject *result = q.aux ? gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){3, {q.rows, 2, 2}}) : NULL;
    if (!result)
        return NULL;
    q.tails = gs_py_data(result);
    gs_py_call call;
    gs_status status = gs_find_row_tails(&q, gs_py_begin(&call));
    /* The module's own exceptions are for devices and factorisations, which this does not use. */
    return gs_py_result(&call, status, &(gs_py_state){0}, result);
}

static PyMethodDef draw_method = {"draw_arguments", draw_arguments, METH_VARARGS, NULL},
                   tails_method = {"tails", tails, METH_VARARGS, NULL};

static PyObject *bind(PyMethodDef *method, const gs_family *family) {
    PyObject *number = PyLong_FromSsize_t(family - gs_families);
    PyObject *bound = number ? PyCFunction_New(method, number) : NULL;
    Py_XDECREF(number);
    return bound;
}

/* Lists the steps of simulating y, each as (method of NumPy's Generator, argument types). */
static PyObject *list_draw_steps(const gs_distribution *distribution) {
    PyObject *steps = PyList_New(0);
    for (size_t i = 0; steps && i < GS_MAX_DRAW_STEPS && distribution->draw[i].method; i++) {
        PyObject *step =
            Py_BuildValue("ss", distribution->draw[i].method, distribution->draw[i].argument_types);
        if (!step || PyList_Append(steps, step) < 0)
            Py_CLEAR(steps);
        Py_XDECREF(step);
    }
    return steps;
}

static PyObject *text_or_none(const char *text) {
    return Py_BuildValue("z", text);
}

/* FIELD(name, value) for each attribute of a FamilyTraits. gpustat/_glm/family.py explains them. */
// clang-format off
#define TRAITS(FIELD) \
    FIELD(name, text_or_none(distribution->name)) \
    FIELD(link, text_or_none(gs_link_name(family->link))) \
    FIELD(one_trial_of, text_or_none(distribution->one_trial_of)) \
    FIELD(has_trials, PyBool_FromLong(gs_has_trials(family))) \
    FIELD(has_cutpoints, PyBool_FromLong(gs_has_cutpoints(family))) \
    FIELD(has_class_predictors, PyBool_FromLong(gs_has_class_predictors(family))) \
    FIELD(has_aux_in_deviance, PyBool_FromLong(gs_has_aux_in_deviance(family))) \
    FIELD(has_firth, PyBool_FromLong(gs_has_firth(family))) \
    FIELD(has_dispersion, PyBool_FromLong(distribution->has_dispersion)) \
    FIELD(has_power, PyBool_FromLong(distribution->has_power)) \
    FIELD(has_squared_error, PyBool_FromLong(distribution->has_squared_error)) \
    FIELD(is_quasi, PyBool_FromLong(distribution->is_quasi)) \
    FIELD(restricts_eta, PyBool_FromLong(gs_needs_negative_eta(family) || gs_needs_positive_eta(family))) \
    FIELD(min_mean, PyFloat_FromDouble(gs_has_real_mean(family) ? -INFINITY : 0)) \
    FIELD(max_mean, PyFloat_FromDouble(gs_has_probability_mean(family) ? 1 : INFINITY)) \
    FIELD(aux_name, text_or_none(distribution->aux ? distribution->aux->name : NULL)) \
    FIELD(aux_limit, text_or_none(distribution->aux ? distribution->aux->limit : NULL)) \
    FIELD(boundary_text, text_or_none(gs_boundary_text(family))) \
    FIELD(draw_steps, list_draw_steps(distribution)) \
    FIELD(draw_arguments, bind(&draw_method, family)) \
    FIELD(tails, gs_has_tails(family) ? bind(&tails_method, family) : Py_NewRef(Py_None))
// clang-format on

#define NAME_FIELD(name, value) {#name, NULL},
#define SET_FIELD(name, value) &&set_field(traits, position++, value)

static bool set_field(PyObject *traits, Py_ssize_t position, PyObject *value) {
    if (value)
        PyStructSequence_SetItem(traits, position, value);
    return value != NULL;
}

static PyObject *new_traits(PyTypeObject *type, const gs_family *family) {
    const gs_distribution *distribution = family->distribution;
    PyObject *traits = PyStructSequence_New(type);
    Py_ssize_t position = 0;
    if (traits TRAITS(SET_FIELD))
        return traits;
    Py_XDECREF(traits);
    return NULL;
}

/* Each family is the tuple (name, link), with its other traits as attributes. */
PyObject *gs_py_families(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    static PyStructSequence_Field fields[] = {TRAITS(NAME_FIELD){0}};
    static PyStructSequence_Desc description = {"gpustat._core.FamilyTraits", NULL, fields, 2};
    PyTypeObject *type = PyStructSequence_NewType(&description);
    PyObject *families = type ? PyList_New((Py_ssize_t)gs_family_count) : NULL;
    for (size_t i = 0; families && i < gs_family_count; i++) {
        PyObject *traits = new_traits(type, &gs_families[i]);
        if (!traits || PyList_SetItem(families, (Py_ssize_t)i, traits) < 0)
            Py_CLEAR(families);
    }
    Py_XDECREF((PyObject *)type);
    return families;
}

int gs_py_to_family(PyObject *object, void *family) {
    size_t number = PyLong_AsSize_t(object);
    if (number >= gs_family_count) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "there is no family number %R", object);
        return false;
    }
    *(const gs_family **)family = &gs_families[number];
    return true;
}

PyObject *gs_py_means(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"family", "sets", "rows", "classes", "eta", "cutpoints", NULL};
    gs_means_query query;
    PyObject *eta, *cutpoints;
    Py_ssize_t sets, rows, classes;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&nnnOO", names, gs_py_to_family,
                                     &query.family, &sets, &rows, &classes, &eta, &cutpoints))
        return NULL;
    if (sets < 0 || rows < 0 ||
        (gs_has_classes(query.family) && (classes < 2 || classes > GS_GLM_MAX_CLASSES)))
        return PyErr_Format(PyExc_ValueError, "sets, rows or classes is out of range");
    const gs_family *family = query.family;
    query.sets = (size_t)sets;
    query.rows = (size_t)rows;
    query.classes = gs_has_classes(query.family) ? (size_t)classes : 1;
    size_t predictors = gs_has_class_predictors(family) ? query.classes - 1 : 1;
    size_t cases = gs_size_product(query.sets, query.rows);
    query.eta = gs_py_packed(eta, "eta", GS_FLOAT64, gs_size_product(cases, predictors));
    size_t cutpoint_count =
        gs_has_cutpoints(family) ? gs_size_product(query.sets, query.classes - 1) : 0;
    query.cutpoints =
        query.eta ? gs_py_packed(cutpoints, "cutpoints", GS_FLOAT64, cutpoint_count) : NULL;
    gs_shape shape = {gs_has_classes(query.family) ? 3 : 2,
                      {query.sets, query.rows, query.classes}};
    PyObject *means = query.cutpoints ? gs_py_new_ndarray(GS_FLOAT64, &shape) : NULL;
    if (!means)
        return NULL;
    query.means = gs_py_data(means);
    gs_py_call call;
    gs_status status = gs_find_means(&query, gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), means);
}
