/* The conditional mode: the spherical effects that maximise the penalised log-likelihood, at given
 * coefficients and covariance. */
#ifndef GS_MODELS_GLMM_MODE_H
#define GS_MODELS_GLMM_MODE_H

#include "models/glmm/problem.h"

typedef struct {
    gs_mixed_problem *problem;
    bool is_costly; /* a factorisation costs several steps with an old one */

    /* The effects at which the rows were last evaluated, and their scores Z's. The problem's `mode`
     * is `step` further on, which is negligible but for the digits that it restores. */
    double *effects, *scores, *step;
    double value, logdet; /* minus half the penalised deviance, and log |H| */
    bool has_mode;        /* the last search succeeded */
    bool has_met_edge;    /* some search ended at the edge of the possible means */

    double *residual, *trial;
    double *last_effects; /* of the last search that succeeded */
    /* The covariance's factor and eigenvectors when H was last factored, and the turn since. */
    double *factored_lambda, *factored_vectors, *rotation;
} gs_mode_search;

gs_status gs_mode_search_init(gs_mode_search *search, gs_mixed_problem *problem, gs_call *call);

/* Finds the mode for the problem's covariance and its rows' fixed part, and factors H there with
 * the observed weights. If there is none, `has_mode` is false. */
gs_status gs_find_mode(gs_mode_search *search, gs_call *call);

#endif
