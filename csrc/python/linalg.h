/* Declarations shared by the bindings of linear algebra. */
#ifndef GS_PYTHON_LINALG_H
#define GS_PYTHON_LINALG_H

#include "python/array.h"

#include "linalg/stacks.h"

/* One call of a linear algebra routine. gs_py_routine_begin releases the GIL. gs_py_routine_end
 * reacquires it, and returns the results as a tuple. */
typedef struct {
    gs_py_call call;
    gs_stacks stacks;
    const gs_py_state *state;
    gs_array results[4];
    int count; /* of results so far */
} gs_py_routine;

/* --- lapack.c --- */

/* Loads SciPy's BLAS and LAPACK into the core's table, unless that is already done. */
bool gs_py_load_lapack(void);

/* --- routine.c --- */

/* `b` may be NULL. Returns NULL with an exception on failure. It loads LAPACK if `a` is on the CPU,
 * or if `device_needs_lapack`. */
gs_workspace *gs_py_routine_begin(gs_py_routine *r, PyObject *module, const gs_array *a,
                                  const gs_array *b, gs_shape_requirement requirement,
                                  bool device_needs_lapack);

/* Appends a result, rounded to the routine's result dtype. `dropped` has GS_DROP_ flags for the
 * axes of length 1 to leave out. */
void gs_py_routine_add_result(gs_py_routine *r, gs_matrix result, int dropped);

/* Like gs_py_routine_add_result, but converts the result to `dtype`. */
void gs_py_routine_add_result_as(gs_py_routine *r, gs_matrix result, gs_dtype dtype, int dropped);

PyObject *gs_py_routine_end(gs_py_routine *r);

/* Issues w->notice, unless it is empty, as a RuntimeWarning. Returns false if Python turns the
 * warning into an exception. */
bool gs_py_warn_of_notice(const gs_py_state *state, const gs_workspace *w);

extern PyMethodDef gs_py_product_functions[], gs_py_factor_functions[];

#endif
