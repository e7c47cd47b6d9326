/* Fitting a lasso without a matrix of curvature. */
#include "python/glm.h"

PyMethodDef gs_py_lasso_functions[] = {{0}};
