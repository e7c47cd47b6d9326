/* The private types behind gpustat.GLM. */
#ifndef GS_PYTHON_GLM_H
#define GS_PYTHON_GLM_H

#include "python/binding.h"

#include "infer/newton.h"
#include "models/glm/model.h"

typedef struct {
    PyObject_HEAD
    gs_glm model;
} gs_py_glm;

static inline gs_glm *gs_py_model(PyObject *self) {
    return &((gs_py_glm *)self)->model;
}

extern PyType_Spec gs_py_glm_spec, gs_py_sampler_spec;

/* --- glm.c --- */

/* An int32 array to receive one gs_standing for each parameter. */
PyObject *gs_py_new_standing(const gs_glm *model);

/* --- glm_input.c --- */
PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments);
PyObject *gs_py_families(PyObject *module, PyObject *unused);

/* --- sampler.c: methods of the model --- */
PyObject *gs_py_default_priors(PyObject *self, PyObject *unused);
PyObject *gs_py_start_sampler(PyObject *self, PyObject *arguments);

#endif
