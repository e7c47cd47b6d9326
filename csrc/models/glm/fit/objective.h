/* What a fit maximises over the coefficients and cutpoints: minus half the deviance, with the
 * scalar auxiliary parameter held fixed. Firth's term or a penalty may be added on top. */
#ifndef GS_MODELS_GLM_FIT_OBJECTIVE_H
#define GS_MODELS_GLM_FIT_OBJECTIVE_H

#include "infer/target.h"
#include "models/glm/coordinates.h"

typedef struct {
    /* A copy that shares the data, so that search.c can set a barrier in `design.row_parameter`. */
    gs_glm model;
    gs_coordinates coordinates;
    double aux;
    bool uses_subsample;           /* evaluate on the subsample, and not on all the rows */
    double *standardized, *totals; /* for the latest point */
    /* The next point to be evaluated will be the latest point again, so `totals` can be reused
     * without a pass. */
    bool has_cached_totals;
} gs_objective;

gs_status gs_objective_init(gs_objective *objective, const gs_glm *model,
                            gs_coordinate_options options, gs_arena *arena, gs_call *call);

/* Converts an optimizer vector into `objective->standardized`, and returns that. */
const double *gs_objective_standardize(gs_objective *objective, const double *point);

/* The objective must outlive the target. */
gs_target gs_objective_target(gs_objective *objective);

#endif
