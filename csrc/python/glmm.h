/* The binding of mixed models. False or NULL means that an exception is set. */
#ifndef GS_PYTHON_GLMM_H
#define GS_PYTHON_GLMM_H

#include "python/binding.h"

#include "models/glmm/fit.h"

extern PyMethodDef gs_py_mixed_functions[];

/* Returns the MixedEstimate of gpustat/_core.pyi. */
PyObject *gs_py_mixed_estimate(gs_mixed_fit *fit, const gs_py_state *state);

#endif
