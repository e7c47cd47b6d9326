/* Starting values for a model with absorbed effects. */
#ifndef GS_MODELS_GLM_ABSORB_START_H
#define GS_MODELS_GLM_ABSORB_START_H

#include "models/glm/absorb/curvature.h"

/* Writes the point of the search's maximum, which must be zero. */
gs_status gs_absorbed_start(gs_absorbed_curvature *curvature, gs_call *call);

#endif
