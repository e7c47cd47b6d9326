/* Fitting a GLM with absorbed effects. */
#include "python/glm.h"

PyMethodDef gs_py_absorb_functions[] = {{0}};
