/* The Python type CARCore, which wraps a gs_car. */
#include "python/car.h"

#include <string.h>

#include "models/car/density.h"
#include "models/car/field.h"
#include "models/car/leave_one_out.h"
#include "models/car/null_directions.h"
#include "models/car/sampler/rejection.h"
#include "models/car/simplex.h"
#include "models/car/sparse/refinement.h"
#include "python/threads.h"

enum { BOX_SIZE = sizeof(gs_car_box) / sizeof(double) };

static gs_car *model_of(PyObject *self) {
    return &((gs_py_car *)self)->model;
}

/* Returns NULL if there is none yet. */
static const gs_car_interpolant *interpolant_of(PyObject *self) {
    const gs_car_interpolant *interpolant = &((gs_py_car *)self)->interpolant;
    return interpolant->envelope.count ? interpolant : NULL;
}

static void deallocate(PyObject *self) {
    PyThreadState *thread = gs_py_enter_core();
    gs_arena_free(&((gs_py_car *)self)->interpolant.arena);
    gs_car_release(model_of(self));
    gs_py_leave_core(thread);
    gs_py_free(self);
}

gs_workspace *gs_py_car_begin(gs_py_car_call *call, gs_device *device) {
    call->work = gs_car_workspace(device, gs_py_begin(&call->call));
    return &call->work;
}

PyObject *gs_py_car_end(gs_py_car_call *call, const gs_py_state *state, PyObject *result) {
    if (!gs_py_end(&call->call, gs_workspace_end(&call->work), state) ||
        !gs_py_warn_of_notice(state, &call->work))
        Py_CLEAR(result);
    return result;
}

static gs_workspace *begin(gs_py_car_call *call, PyObject *self) {
    return gs_py_car_begin(call, model_of(self)->memory.device);
}

static PyObject *new_table(size_t rows, size_t columns) {
    return gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){2, {rows, columns}});
}

static PyObject *copy_of(const void *source, gs_dtype dtype, gs_shape shape) {
    PyObject *copy = gs_py_new_ndarray(dtype, &shape);
    if (copy)
        memcpy(gs_py_data(copy), source, gs_shape_size(&shape) * gs_dtypes[dtype].size);
    return copy;
}

/* Returns the entries of a float64 table that has `columns` columns, and sets `*rows`. */
static const double *read_table(PyObject *table, const char *name, size_t columns, size_t *rows) {
    *rows = gs_py_row_count(table);
    return gs_py_packed(table, name, GS_FLOAT64, gs_size_product(*rows, columns));
}

/* The first arguments of every method that takes posterior draws. `log_tau` has each draw's log
 * precisions, and `kept` its coefficients of the kept columns (models/car/state.h). */
typedef struct {
    PyObject *log_tau, *kept;
    unsigned long long seed;
} draws_arguments;

static bool read_draws(const gs_car *model, const draws_arguments *arguments, gs_car_draws *draws) {
    draws->seed = arguments->seed;
    draws->log_tau =
        (double *)read_table(arguments->log_tau, "log_tau", 1 + model->field_taus, &draws->count);
    if (!draws->log_tau)
        return false;
    size_t size = gs_size_product(draws->count, model->kept_width);
    draws->kept = (double *)gs_py_packed(arguments->kept, "kept", GS_FLOAT64, size);
    return draws->kept != NULL;
}

static PyObject *facts(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_car *model = model_of(self);
    const gs_shape precisions = {1, {1 + model->field_taus}};
    PyObject *is_aliased = gs_py_new_ndarray(GS_BOOL, &(gs_shape){1, {model->x_columns}});
    PyObject *is_null_direction = gs_py_new_ndarray(GS_BOOL, &(gs_shape){1, {model->x_columns}});
    for (size_t j = 0; is_aliased && is_null_direction && j < model->x_columns; j++) {
        ((bool *)gs_py_data(is_null_direction))[j] = gs_car_is_null_direction(model, j);
        ((bool *)gs_py_data(is_aliased))[j] =
            model->design.kept_of_column[j] == SIZE_MAX && !gs_car_is_null_direction(model, j);
    }
    const gs_factor_cost cost =
        model->sparse ? gs_cost_of(model->sparse->precision.symbolic) : (gs_factor_cost){0};
    const gs_car_interpolant *interpolant = &((gs_py_car *)self)->interpolant;
    return Py_BuildValue("{s(dd)sdsnsNsNsNsNsNsNsn}", "factor_cost", (double)cost.factor_entries,
                         cost.factor_work, "density_error", interpolant->error, "exact_values",
                         (Py_ssize_t)interpolant->anchors.count, "shape",
                         copy_of(model->user_prior.shape, GS_FLOAT64, precisions), "rate",
                         copy_of(model->user_prior.rate, GS_FLOAT64, precisions), "prior_scale",
                         copy_of(model->prior_scale, GS_FLOAT64, precisions), "is_unidentified",
                         copy_of(model->is_unidentified, GS_BOOL, (gs_shape){1, {model->cells}}),
                         "is_aliased", is_aliased, "is_null_direction", is_null_direction,
                         "batch_size", (Py_ssize_t)gs_car_batch_size(model, GS_CAR_NO_GRADIENT));
}

static PyObject *spectrum(PyObject *self, PyObject *arguments) {
    const gs_car *model = model_of(self);
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "n", &index))
        return NULL;
    if ((size_t)index >= model->axes || model->sparse)
        return PyErr_Format(PyExc_IndexError, "the model has no eigenvectors for axis %zd", index);
    const gs_car_axis *axis = &model->axis[index];
    PyObject *result = new_table(axis->vectors.rows + 2, axis->vectors.rows);
    if (!result)
        return NULL;
    double *entries = gs_py_data(result);
    gs_py_car_call call;
    gs_car_write_spectrum(begin(&call, self), axis, entries);
    return gs_py_car_end(&call, gs_py_state_of(self), result);
}

static PyObject *log_density(PyObject *self, PyObject *table) {
    size_t count;
    const double *proportions = read_table(table, "s", model_of(self)->field_taus, &count);
    PyObject *result = proportions ? new_table(2, count) : NULL;
    if (!result)
        return NULL;
    double *densities = gs_py_data(result);
    gs_py_car_call call;
    gs_car_log_density(begin(&call, self), model_of(self), proportions, count, densities,
                       densities + count);
    return gs_py_car_end(&call, gs_py_state_of(self), result);
}

static PyObject *table_of(gs_car_envelope envelope) {
    return copy_of(envelope.boxes, GS_FLOAT64, (gs_shape){2, {envelope.count, BOX_SIZE}});
}

static PyObject *interpolate(PyObject *self) {
    gs_car_interpolant built = {0}, *stored = &((gs_py_car *)self)->interpolant;
    if (!interpolant_of(self)) {
        gs_py_car_call call;
        gs_car_build_interpolant(begin(&call, self), model_of(self), &built);
        PyObject *result = gs_py_car_end(&call, gs_py_state_of(self), Py_NewRef(Py_None));
        if (result && !interpolant_of(self)) /* another thread may have finished first */
            *stored = built;
        else
            gs_arena_free(&built.arena);
        if (!result)
            return NULL;
        Py_DECREF(result);
    }
    return table_of(stored->envelope);
}

static PyObject *build_envelope(PyObject *self, PyObject *Py_UNUSED(unused)) {
    if (model_of(self)->sparse)
        return interpolate(self);
    gs_py_car_call call;
    gs_car_envelope envelope =
        gs_car_build_envelope(begin(&call, self), gs_car_eigenbasis_density(model_of(self)),
                              gs_car_sampling_goal(model_of(self)));
    gs_arena arena = call.work.arena; /* take it over, so that the boxes outlast the call */
    call.work.arena = (gs_arena){0};
    PyObject *result = gs_py_car_end(&call, gs_py_state_of(self), Py_NewRef(Py_None));
    if (result) {
        Py_DECREF(result);
        result = table_of(envelope);
    }
    gs_arena_free(&arena);
    return result;
}

static bool read_envelope(const gs_car *model, PyObject *table, gs_car_envelope *envelope) {
    envelope->boxes = (const gs_car_box *)read_table(table, "envelope", BOX_SIZE, &envelope->count);
    if (!envelope->boxes)
        return false;
    bool is_valid = envelope->count > 0;
    for (size_t i = 0; i < envelope->count; i++)
        is_valid &= envelope->boxes[i].ordering >= 0 &&
                    envelope->boxes[i].ordering < (double)gs_car_ordering_count(model->field_taus);
    if (!is_valid)
        PyErr_SetString(PyExc_ValueError, "the envelope is not this model's");
    return is_valid;
}

static PyObject *try_candidates(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"envelope", "seed", "first", "count", NULL};
    const gs_car *model = model_of(self);
    PyObject *table;
    unsigned long long seed, first;
    unsigned count;
    gs_car_envelope envelope = {0};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OKKI:try_candidates", names, &table,
                                     &seed, &first, &count) ||
        !read_envelope(model, table, &envelope))
        return NULL;
    const gs_car_interpolant *interpolant = interpolant_of(self);
    if (model->sparse && !interpolant)
        return PyErr_Format(PyExc_ValueError, "the envelope is not this model's");
    PyObject *log_tau = new_table(count, 1 + model->field_taus);
    PyObject *kept = log_tau ? new_table(count, model->kept_width) : NULL;
    PyObject *numbers = kept ? gs_py_new_ndarray(GS_INT64, &(gs_shape){1, {count}}) : NULL;
    PyObject *tables =
        Py_BuildValue("{sNsNsN}", "log_tau", log_tau, "kept", kept, "numbers", numbers);
    if (!numbers || !tables)
        return NULL;
    gs_car_draws draws = {0, seed, gs_py_data(log_tau), gs_py_data(kept)};
    gs_py_car_call call;
    gs_car_try_candidates(begin(&call, self), model, interpolant, envelope, first, count, &draws,
                          gs_py_data(numbers));
    tables = gs_py_car_end(&call, gs_py_state_of(self), tables);
    return tables ? Py_BuildValue("{snsN}", "accepted", (Py_ssize_t)draws.count, "tables", tables)
                  : NULL;
}

static PyObject *coefficients(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"log_tau", "kept", "seed", NULL};
    const gs_car *model = model_of(self);
    draws_arguments parsed;
    gs_car_draws draws;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOK:coefficients", names,
                                     &parsed.log_tau, &parsed.kept, &parsed.seed) ||
        !read_draws(model, &parsed, &draws))
        return NULL;
    PyObject *result = new_table(draws.count, model->x_columns);
    if (!result)
        return NULL;
    gs_py_car_call call;
    gs_car_coefficients(begin(&call, self), model, &draws, gs_py_data(result));
    return gs_py_car_end(&call, gs_py_state_of(self), result);
}

static PyObject *summarise(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"log_tau", "kept", "seed", "is_fitted", NULL};
    const gs_car *model = model_of(self);
    draws_arguments parsed;
    gs_car_draws draws;
    int is_fitted;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOKp:summarise", names, &parsed.log_tau,
                                     &parsed.kept, &parsed.seed, &is_fitted) ||
        !read_draws(model, &parsed, &draws))
        return NULL;
    if (draws.count == 0)
        return PyErr_Format(PyExc_ValueError, "there are no draws");
    PyObject *result = new_table(2, model->cells);
    if (!result)
        return NULL;
    double *mean = gs_py_data(result);
    gs_py_car_call call;
    gs_car_summarise(begin(&call, self), model, &draws, is_fitted ? GS_CAR_FITTED : GS_CAR_PHI,
                     mean, mean + model->cells);
    return gs_py_car_end(&call, gs_py_state_of(self), result);
}

static PyObject *surfaces(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"log_tau", "kept", "seed", "is_fitted", "has_noise", NULL};
    const gs_car *model = model_of(self);
    draws_arguments parsed;
    gs_car_draws draws;
    int is_fitted, has_noise;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOKpp:surfaces", names, &parsed.log_tau,
                                     &parsed.kept, &parsed.seed, &is_fitted, &has_noise) ||
        !read_draws(model, &parsed, &draws))
        return NULL;
    PyObject *result = new_table(draws.count, model->cells);
    if (!result)
        return NULL;
    gs_py_car_call call;
    gs_car_draw_surfaces(begin(&call, self), model, &draws, is_fitted ? GS_CAR_FITTED : GS_CAR_PHI,
                         has_noise ? GS_CAR_PREDICTIVE_DRAW : GS_CAR_FIELD_DRAW,
                         gs_py_data(result));
    return gs_py_car_end(&call, gs_py_state_of(self), result);
}

static PyObject *leave_one_out(PyObject *self, PyObject *table) {
    const gs_car *model = model_of(self);
    size_t count;
    const double *log_tau = read_table(table, "log_tau", 1 + model->field_taus, &count);
    PyObject *result =
        log_tau ? gs_py_new_ndarray(GS_FLOAT64, &(gs_shape){3, {2, count, model->cells}}) : NULL;
    if (!result)
        return NULL;
    double *scores = gs_py_data(result);
    gs_py_car_call call;
    gs_car_leave_one_out(begin(&call, self), model, log_tau, count, scores,
                         scores + count * model->cells);
    return gs_py_car_end(&call, gs_py_state_of(self), result);
}

static PyMethodDef methods[] = {
    {"facts", facts, METH_NOARGS, NULL},
    {"spectrum", spectrum, METH_VARARGS, NULL},
    {"log_density", log_density, METH_O, NULL},
    {"leave_one_out", leave_one_out, METH_O, NULL},
    {"envelope", build_envelope, METH_NOARGS, NULL},
    {"try_candidates", GS_PY_METHOD(try_candidates), METH_VARARGS | METH_KEYWORDS, NULL},
    {"coefficients", GS_PY_METHOD(coefficients), METH_VARARGS | METH_KEYWORDS, NULL},
    {"summarise", GS_PY_METHOD(summarise), METH_VARARGS | METH_KEYWORDS, NULL},
    {"surfaces", GS_PY_METHOD(surfaces), METH_VARARGS | METH_KEYWORDS, NULL},
    {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, deallocate}, {Py_tp_methods, methods}, {0}};

PyType_Spec gs_py_car_spec = {"gpustat._core.CARCore", sizeof(gs_py_car), 0, GS_PY_TYPE_FLAGS,
                              slots};
