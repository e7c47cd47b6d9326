/* A multinomial's lasso or elastic net, which treats all the classes alike.
 *
 * The search gives the reference class coefficients of its own, after the working ones, and the
 * likelihood sees the others less those. */
#ifndef GS_MODELS_GLM_FIT_SYMMETRIC_LASSO_H
#define GS_MODELS_GLM_FIT_SYMMETRIC_LASSO_H

#include "models/glm/fit/penalty.h"
#include "models/glm/fit/search.h"

/* Goes from the search's point to the maximum, and gives the effective number of parameters. */
gs_status gs_search_symmetric_lasso(gs_glm_search *search, gs_penalty_options options, double *edf,
                                    gs_call *call);

#endif
