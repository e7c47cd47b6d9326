/* What a fit maximises over the coefficients and cutpoints: minus half the deviance, with the
 * scalar auxiliary parameter held fixed. Firth's term or a penalty may be added on top. */
#ifndef GS_MODELS_GLM_FIT_OBJECTIVE_H
#define GS_MODELS_GLM_FIT_OBJECTIVE_H

#include "infer/target.h"
#include "models/glm/coordinates.h"
#include "models/glm/factor.h"

typedef struct {
    /* A copy that shares the data, so that search.c can set a barrier in `design.row_parameter`. */
    gs_glm model;
    gs_coordinates coordinates;
    double aux;
    const double *shift; /* NULL, or what is added to every standardized vector (no_events.h) */
    /* NULL, or from gs_glm_workspace. A curvature that is asked for here takes no other memory. */
    double *workspace;
    bool uses_subsample;           /* evaluate on the subsample, and not on all the rows */
    double *standardized, *totals; /* for the latest point that was evaluated alone */
    /* The next point to be evaluated will be the latest point again, so `totals` can be reused
     * without a pass. */
    bool has_cached_totals;
} gs_objective;

gs_status gs_objective_init(gs_objective *objective, const gs_glm *model,
                            gs_coordinate_options options, gs_arena *arena, gs_call *call);

/* Converts an optimizer vector into `objective->standardized`, and returns that. */
const double *gs_objective_standardize(gs_objective *objective, const double *point);

/* An information matrix at the point, to be formed in the objective's workspace. */
gs_information_matrix gs_objective_information(gs_objective *objective, gs_information_kind kind,
                                               const double *point);

/* The objective must outlive the target. */
gs_target gs_objective_target(gs_objective *objective);

#endif
