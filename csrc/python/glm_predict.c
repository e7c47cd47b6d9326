/* Predicting for many rows on a device. */
#include "python/glm.h"

PyMethodDef gs_py_predict_functions[] = {{0}};
