/* How far single or half precision moves the estimates. */
#ifndef GS_MODELS_GLM_ROUNDING_H
#define GS_MODELS_GLM_ROUNDING_H

#include "infer/optimize/factor.h"
#include "models/glm/coordinates.h"

/* A rough bound on the error, in standard errors. It is 0 in double precision. `point` is the
 * maximum. `factor` holds the factored curvature there. That curvature, times `weight_unit`, must
 * be the information at a dispersion of 1. */
double gs_glm_rounding(const gs_glm *model, const gs_coordinates *coordinates, const double *point,
                       const gs_factor *factor, double weight_unit, double dispersion);

#endif
