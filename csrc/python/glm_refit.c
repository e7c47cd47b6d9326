/* Reads what a refit is to drop, hold and profile, and returns its bounds. */
#include "python/glm_refit.h"

#include <math.h>
#include <string.h>

#include "python/glm.h"

/* Only the first `limit` parameters may be marked. */
static const bool *read_marks(PyObject *array, const char *name, size_t size, size_t limit,
                              gs_arena *arena) {
    const uint8_t *flags = gs_py_packed(array, name, GS_BOOL, size);
    bool *marks = flags ? gs_arena_alloc(arena, size, sizeof *marks) : NULL;
    if (flags && !marks)
        PyErr_NoMemory();
    for (size_t i = 0; marks && i < size; i++) {
        marks[i] = flags[i] != 0;
        if (marks[i] && i >= limit) {
            PyErr_Format(PyExc_ValueError, "parameter %zu cannot be %s", i, name);
            return NULL;
        }
    }
    return marks;
}

static bool read_fields(PyObject *dict, const gs_glm *model, gs_refit *r, gs_arena *arena) {
    static char *keys[] = {"dropped", "held", "values", "profiled", "rise", NULL};
    PyObject *dropped, *held, *values, *profiled;
    size_t size = gs_glm_size(model), count = size - gs_has_scalar_aux(model->design.family);
    return gs_py_parse_dict(dict, "OOOOd:refit", keys, &dropped, &held, &values, &profiled,
                            &r->rise) &&
           (r->is_dropped =
                read_marks(dropped, "dropped", size, gs_glm_coef_block_size(model), arena)) &&
           (r->is_held = read_marks(held, "held", size, count, arena)) &&
           (r->is_profiled = read_marks(profiled, "profiled", size, count, arena)) &&
           (r->values = gs_py_packed_copy(values, "values", GS_FLOAT64, size, arena));
}

bool gs_py_read_refit(PyObject *request, const gs_glm *model, const gs_refit **refit,
                      gs_arena *arena) {
    if (request == Py_None)
        return true;
    if (!PyDict_Check(request))
        return PyErr_Format(PyExc_TypeError, "refit must be a dict");
    size_t size = gs_glm_size(model);
    gs_refit *r = gs_arena_alloc(arena, 1, sizeof *r);
    if (!r || !(r->bounds = gs_arena_doubles(arena, 2 * size)))
        return PyErr_NoMemory();
    PyObject *copy = PyDict_Copy(request); /* reading `rise` may run code that changes the dict */
    bool is_read = copy && read_fields(copy, model, r, arena), is_finite = isfinite(r->rise);
    Py_XDECREF(copy);
    for (size_t i = 0; is_read && i < size; i++) {
        r->bounds[2 * i] = r->bounds[2 * i + 1] = NAN;
        is_finite &= isfinite(r->values[i]) != 0;
    }
    *refit = r;
    return is_read && ((is_finite && r->rise >= 0) ||
                       PyErr_Format(PyExc_ValueError,
                                    "a refit's values must be finite, and its rise 0 or more"));
}

bool gs_py_put_bounds(PyObject *dict, const gs_glm *model, const gs_refit *refit) {
    if (!refit)
        return true;
    PyObject *bounds = gs_py_put(dict, "bounds", gs_py_zeros(gs_glm_size(model), 2, 2));
    if (bounds)
        memcpy(gs_py_data(bounds), refit->bounds, 2 * gs_glm_size(model) * sizeof(double));
    return bounds;
}
