/* Where a search begins. */
#ifndef GS_MODELS_GLM_START_H
#define GS_MODELS_GLM_START_H

#include "models/glm/coordinates.h"

/* The constant, less the offset, that fits y's mean and gives every row a possible mean. */
double gs_glm_start_intercept(const gs_glm *model);

/* A rough shape or sigma, or 1 if the family has none. */
double gs_glm_start_aux(const gs_glm *model);

/* An average row's weight in the passes' curvature there. */
double gs_glm_start_weight(const gs_glm *model);

/* Writes a working point, and a curvature of the passes that fits it roughly and in which every row
 * has the same weight. `geometry` is that of aliases.h. A shape's entry is 1. */
gs_status gs_glm_start(const gs_glm *model, const gs_coordinates *coordinates, const double *gram,
                       double *point, double *reference, gs_call *call);

#endif
