/* The argument `refit` of GLMCore.fit and fit_absorbed. False means that an exception is set. */
#ifndef GS_PYTHON_GLM_REFIT_H
#define GS_PYTHON_GLM_REFIT_H

#include "python/binding.h"

#include "models/glm/fit/refit.h"

/* Copies a RefitRequest of gpustat/_core.pyi into the arena. None gives NULL. */
bool gs_py_read_refit(PyObject *request, const gs_glm *model, const gs_refit **refit,
                      gs_arena *arena);

/* Adds "bounds" to a fit's dict, unless `refit` is NULL. */
bool gs_py_put_bounds(PyObject *dict, const gs_glm *model, const gs_refit *refit);

#endif
