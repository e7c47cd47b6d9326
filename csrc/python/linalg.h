/* Declarations shared by the bindings of linear algebra. */
#ifndef GS_PYTHON_LINALG_H
#define GS_PYTHON_LINALG_H

#include "python/array.h"

#include "linalg/stacks.h"

/* One call of a routine. It begins with the GIL, runs without it, and ends by returning its results
 * as a tuple. */
typedef struct {
    gs_py_call call;
    gs_stacks stacks;
    const gs_py_state *state;
    gs_array results[4];
    int count;
} gs_py_routine;

/* --- lapack.c --- */

/* Loads SciPy's BLAS and LAPACK into the core's table, unless that is already done. */
bool gs_py_load_lapack(void);

/* --- routine.c --- */

/* Returns NULL with an exception on failure. It loads LAPACK if `a` is on the CPU, or if
 * `device_needs_lapack`. */
gs_workspace *gs_py_routine_begin(gs_py_routine *r, PyObject *module, const gs_array *a,
                                  const gs_array *b, gs_shape_requirement requirement,
                                  bool device_needs_lapack);

/* Append a result. The first rounds it to the routine's result dtype, and the second converts it to
 * `dtype`. */
void gs_py_routine_add_result(gs_py_routine *r, gs_matrix result, int dropped);
void gs_py_routine_add_result_as(gs_py_routine *r, gs_matrix result, gs_dtype dtype, int dropped);

PyObject *gs_py_routine_end(gs_py_routine *r);

/* Issues the workspace's notice, if any, as a RuntimeWarning. Returns false if the warning
 * raises. */
bool gs_py_warn_of_notice(const gs_py_state *state, const gs_workspace *w);

extern PyMethodDef gs_py_product_functions[], gs_py_factor_functions[];

#endif
