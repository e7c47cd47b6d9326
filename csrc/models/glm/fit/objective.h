/* What a fit maximises over the coefficients and cutpoints: the passes' value, with any shape held
 * still, and perhaps with Firth's term or a penalty. */
#ifndef GS_MODELS_GLM_FIT_OBJECTIVE_H
#define GS_MODELS_GLM_FIT_OBJECTIVE_H

#include "infer/target.h"
#include "models/glm/coordinates.h"

typedef struct {
    gs_glm model; /* a copy that shares the data, so that its barrier may change */
    gs_coordinates coordinates;
    double aux;
    bool uses_subsample;           /* it is estimated from the model's sample */
    double *standardized, *totals; /* of the latest point */
    bool has_cached_totals;        /* the next point is that one again, so it needs no pass */
} gs_objective;

gs_status gs_objective_init(gs_objective *objective, const gs_glm *model,
                            gs_coordinate_options options, gs_arena *arena, gs_call *call);

/* Writes `objective->stored`, and gives it. */
const double *gs_objective_standardize(gs_objective *objective, const double *point);

/* The objective must outlast the target. */
gs_target gs_objective_target(gs_objective *objective);

#endif
