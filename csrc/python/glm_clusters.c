/* Summing scores by cluster. */
#include "python/glm.h"

PyMethodDef gs_py_cluster_functions[] = {{0}};
