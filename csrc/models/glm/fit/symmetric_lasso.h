/* The lasso or elastic net for a family with a predictor for each class. It treats all the classes
 * alike.
 *
 * The search gives the reference class its own coefficients, which are appended to the optimizer
 * vector. The likelihood depends only on each other class's coefficients minus the reference
 * class's. */
#ifndef GS_MODELS_GLM_FIT_SYMMETRIC_LASSO_H
#define GS_MODELS_GLM_FIT_SYMMETRIC_LASSO_H

#include "models/glm/fit/penalty.h"
#include "models/glm/fit/search.h"

/* As gs_penalised_target, for the search's parameters. `contrasts` maps those to optimizer
 * coordinates. The target's `curvature` must not be called. */
gs_status gs_symmetric_target(gs_objective *objective, gs_penalty_options options, gs_arena *arena,
                              const gs_sparse **contrasts, gs_penalty *penalty, gs_target *target,
                              gs_call *call);

/* Marks each optimizer parameter whose reference class's coefficient is marked. */
void gs_spread_unbounded(const gs_sparse *contrasts, bool *is_unbounded);

/* Moves the search to the maximum, and computes the effective degrees of freedom. */
gs_status gs_search_symmetric_lasso(gs_glm_search *search, gs_penalty_options options, double *edf,
                                    gs_call *call);

#endif
