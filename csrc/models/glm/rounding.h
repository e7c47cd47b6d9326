/* How far single or half precision moves the estimates. */
#ifndef GS_MODELS_GLM_ROUNDING_H
#define GS_MODELS_GLM_ROUNDING_H

#include "infer/optimize/newton.h"
#include "models/glm/coordinates.h"

/* A rough bound on the error, in standard errors. It is 0 in double precision. The curvature at the
 * maximum, times `weight_unit`, must be the information at a dispersion of 1. */
double gs_glm_rounding(const gs_glm *model, const gs_coordinates *coordinates,
                       const gs_maximum *maximum, double weight_unit, double dispersion);

#endif
