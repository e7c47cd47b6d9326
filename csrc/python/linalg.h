/* What the bindings of linear algebra share. */
#ifndef GS_PYTHON_LINALG_H
#define GS_PYTHON_LINALG_H

#include "python/array.h"

#include "linalg/stacks.h"

/* One call: begun with the GIL, run without it, and ended as a tuple of its results. */
typedef struct {
    gs_py_call call;
    gs_stacks stacks;
    const gs_py_state *state;
    gs_array results[4];
    int count;
} gs_py_routine;

/* --- lapack.c --- */

/* Gives the core SciPy's BLAS and LAPACK, if it has none. */
bool gs_py_load_lapack(void);

/* --- routine.c --- */

/* NULL with an exception. The CPU always needs LAPACK, and a device for what `is_spectral`. */
gs_workspace *gs_py_routine_begin(gs_py_routine *r, PyObject *module, const gs_array *a,
                                  const gs_array *b, gs_needs needs, bool is_spectral);

/* The first rounds to the results' type. */
void gs_py_routine_give(gs_py_routine *r, gs_matrix result, int dropped);
void gs_py_routine_give_as(gs_py_routine *r, gs_matrix result, gs_dtype dtype, int dropped);

PyObject *gs_py_routine_end(gs_py_routine *r);

/* Warns of a workspace's notice, if it has one. False if that raises. */
bool gs_py_pass_on_notice(const gs_py_state *state, const gs_workspace *w);

extern PyMethodDef gs_py_product_functions[], gs_py_factor_functions[];

#endif
