/* Finding a fit's maximum. That usually takes one run of Newton's method. It takes several if the
 * maximum may lie on the boundary of the possible means, or if the deviance depends on an auxiliary
 * parameter. */
#ifndef GS_MODELS_GLM_FIT_SEARCH_H
#define GS_MODELS_GLM_FIT_SEARCH_H

#include "infer/optimize/constraints.h"
#include "infer/optimize/dense_factor.h"
#include "models/glm/fit/objective.h"
#include "models/glm/fit/outcome.h"
#include "models/glm/fit/scalar_aux.h"

typedef struct {
    gs_objective objective;
    gs_target target;
    gs_newton_options options;
    gs_symmetric reference; /* the reference curvature R of infer/optimize/factor.h */
    gs_maximum maximum;
    gs_dense_factor factor;
    gs_factor *own_factor; /* NULL, or what replaces `reference` and `factor` */
    /* NULL, or called before each run with that factor. It may move the maximum's point. */
    gs_status (*prepare_run)(gs_factor *own_factor, gs_call *call);
    /* NULL, or for a target other than `objective`, its gs_aux_sums at the maximum's point. The
     * context is the target's `model`. */
    gs_aux_sums *own_aux_sums;
    gs_constraints constraints; /* there are none if the map has no outputs */
    gs_aux_estimate aux;
    gs_fit_outcome outcome;
} gs_glm_search;

gs_fit_outcome gs_fit_outcome_of(gs_convergence outcome);

/* Finds the maximum with the scalar auxiliary parameter held fixed. */
gs_status gs_search_coefficients(gs_glm_search *search, gs_call *call);

/* Estimates the scalar auxiliary parameter too, for a family whose deviance depends on it. */
gs_status gs_search_with_aux(gs_glm_search *search, gs_call *call);

#endif
