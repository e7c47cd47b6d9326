/* A path search's step with a matrix: the exact maximum of the penalised quadratic (lasso.h), over
 * the members of the working set that pass the strong rule. */
#ifndef GS_INFER_PATH_WORKING_SET_H
#define GS_INFER_PATH_WORKING_SET_H

#include "infer/optimize/path/state.h"

/* Sets the search's `direction` and its decrement. */
gs_status gs_working_set_step(gs_path_search *search, gs_call *call);

/* Makes the matrix agree with the step to the trial, by the BFGS update. */
void gs_working_set_learn(gs_path_search *search);

#endif
