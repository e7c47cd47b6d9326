/* Making a CARCore from Python's description of a model. */
#include "python/car.h"

static bool refuse(const char *what) {
    PyErr_Format(PyExc_ValueError, "%s is out of range", what);
    return false;
}

static bool read_links(PyObject *weights, PyObject *ends, gs_car_structure *s, gs_arena *arena) {
    s->links = PyArray_Check(weights) ? (size_t)PyArray_SIZE((PyArrayObject *)weights) : 0;
    s->entries = gs_py_packed(weights, "weights", GS_FLOAT64, s->links);
    s->ends = s->entries ? gs_py_private(ends, "ends", GS_INT32, 2 * s->links, arena) : NULL;
    for (size_t i = 0; s->ends && i < 2 * s->links; i++)
        if (s->ends[i] < 0 || (size_t)s->ends[i] >= s->length)
            return refuse("an area");
    return s->ends != NULL;
}

/* A tuple of (kind, length, ratio, entries, ends, rounding), and perhaps a spectrum. */
static bool read_structure(PyObject *item, size_t ratios, gs_car_structure *s, gs_arena *arena) {
    int kind;
    Py_ssize_t length, ratio;
    PyObject *entries, *ends, *spectrum = Py_None;
    double rounding;
    if (!PyTuple_Check(item))
        return refuse("a structure");
    if (!PyArg_ParseTuple(item, "innOOd|O", &kind, &length, &ratio, &entries, &ends, &rounding,
                          &spectrum))
        return false;
    if (kind < 0 || kind > GS_CAR_MATRIX || length < 1 || (size_t)ratio >= ratios)
        return refuse("a structure");
    *s = (gs_car_structure){(gs_car_structure_kind)kind, (size_t)length, (size_t)ratio,
                            .rounding = rounding};
    if (spectrum != Py_None) {
        s->spectrum = gs_py_packed(spectrum, "spectrum", GS_FLOAT64,
                                   gs_size_product(s->length + 2, s->length));
        if (!s->spectrum)
            return false;
    }
    if (kind == GS_CAR_GRAPH)
        return read_links(entries, ends, s, arena);
    if (kind == GS_CAR_MATRIX)
        s->entries = gs_py_packed(entries, "Q", GS_FLOAT64, gs_size_product(s->length, s->length));
    return kind != GS_CAR_MATRIX || s->entries;
}

static bool read_structures(PyObject *structures, gs_car_data *data, gs_arena *arena) {
    data->axes = (size_t)PyTuple_Size(structures);
    if (data->axes < 1 || data->axes > GS_CAR_MAX_AXES || data->ratios < 1 ||
        data->ratios > GS_CAR_MAX_RATIOS || (data->is_leroux && data->identity >= data->ratios))
        return refuse("the number of axes or of precisions");
    for (size_t i = 0; i < data->axes; i++) {
        gs_car_structure *s = &data->structures[i];
        if (!read_structure(PyTuple_GetItem(structures, (Py_ssize_t)i), data->ratios, s, arena))
            return false;
        if ((s->kind == GS_CAR_GRAPH || s->kind == GS_CAR_MATRIX) && !gs_py_load_lapack())
            return false;
    }
    return true;
}

/* `given` is None, or a row of shapes and a row of rates. */
static bool read_prior(PyObject *given, gs_car_data *data, gs_car_prior *prior) {
    if (given == Py_None)
        return true;
    size_t size = 1 + data->ratios;
    const double *entries = gs_py_packed(given, "prior", GS_FLOAT64, 2 * size);
    for (size_t i = 0; entries && i < size; i++) {
        prior->shape[i] = entries[i];
        prior->rate[i] = entries[size + i];
    }
    data->prior = prior;
    return entries != NULL;
}

static PyObject *make_car(const gs_py_state *state, PyObject *arguments, gs_arena *arena) {
    gs_py_device *device;
    PyObject *structures, *y, *x, *given_prior;
    Py_ssize_t ratios, identity, columns;
    if (!PyArg_ParseTuple(arguments, "O!O!nnOOnO", state->device_type, &device, &PyTuple_Type,
                          &structures, &ratios, &identity, &y, &x, &columns, &given_prior))
        return NULL;
    gs_car_data data = {.ratios = (size_t)ratios,
                        .is_leroux = identity >= 0,
                        .identity = (size_t)identity,
                        .columns = (size_t)columns};
    gs_car_prior prior = {0};
    if (!read_structures(structures, &data, arena) || !read_prior(given_prior, &data, &prior))
        return NULL;
    size_t cells;
    gs_py_car_call call;
    gs_call *check = gs_py_begin(&call.call);
    if (!gs_py_end(&call.call, gs_car_count_cells(&data, &cells, check), state))
        return NULL;
    data.y = gs_py_private(y, "y", GS_FLOAT64, cells, arena); /* its gaps are counted only once */
    data.x = data.y ? gs_py_packed(x, "X", GS_FLOAT64, cells * data.columns) : NULL;
    PyObject *self = data.x ? PyType_GenericAlloc(state->car_type, 0) : NULL;
    if (!self)
        return NULL;
    gs_car_create(gs_py_car_begin(&call, device->device), &((gs_py_car *)self)->model, &data);
    return gs_py_car_end(&call, state, self);
}

PyObject *gs_py_make_car(PyObject *module, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *self = make_car(PyModule_GetState(module), arguments, &arena);
    gs_arena_free(&arena);
    return self;
}
