/* The private types behind gpustat.GLM. */
#ifndef GS_PYTHON_GLM_H
#define GS_PYTHON_GLM_H

#include "python/binding.h"

#include "models/glm/aliases.h"

typedef struct {
    PyObject_HEAD
    gs_glm model;
} gs_py_glm;

static inline gs_glm *gs_py_model(PyObject *self) {
    return &((gs_py_glm *)self)->model;
}

extern PyType_Spec gs_py_glm_spec, gs_py_sampler_spec;

/* A zeroed int32 array to receive one gs_standing for each parameter. */
static inline PyObject *gs_py_new_standing(const gs_glm *model) {
    _Static_assert(sizeof(gs_standing) == sizeof(int32_t), "standings are exported as int32");
    return PyArray_ZEROS(1, &(npy_intp){(npy_intp)gs_glm_size(model)}, NPY_INT32, 0);
}

/* --- glm_input.c --- */
PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments);
PyObject *gs_py_glm_side(PyObject *self, PyObject *name);
PyObject *gs_py_glm_columns(PyObject *self, PyObject *arguments);
PyObject *gs_py_glm_facts(PyObject *self, PyObject *unused);

/* --- glm_family.c --- */
PyObject *gs_py_families(PyObject *module, PyObject *unused);
PyObject *gs_py_means(PyObject *module, PyObject *arguments);

/* A converter from a family's number to its address. */
int gs_py_to_family(PyObject *object, void *family);

/* --- glm_fit.c --- */
PyObject *gs_py_glm_fit(PyObject *self, PyObject *arguments);
PyObject *gs_py_glm_leverage(PyObject *self, PyObject *arguments);
PyObject *gs_py_covariance(PyObject *module, PyObject *root);

/* --- sampler.c --- */
PyObject *gs_py_default_priors(PyObject *self, PyObject *unused);
PyObject *gs_py_start_sampler(PyObject *self, PyObject *arguments);

#endif
