/* What the bindings that use a sparse Cholesky factorisation share. */
#ifndef GS_PYTHON_SPARSE_H
#define GS_PYTHON_SPARSE_H

#include "python/binding.h"

#include "linalg/sparse/pattern.h"

/* An orderer that calls a Python function, which must outlive it. Use it only in a call from
 * gs_py_begin. An exception ends that call, just as one from a signal handler does. */
gs_orderer gs_py_orderer(PyObject *callable);

extern PyMethodDef gs_py_sparse_functions[];

#endif
