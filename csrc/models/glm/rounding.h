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

/* The steps of gs_glm_rounding. Set the first three fields, and zero the others. */
typedef struct {
    const gs_glm *model;
    double weight_unit, dispersion;
    double terms, storage;
} gs_rounding_sums;

/* Adds one parameter. `size` is its estimate^2 * curvature, and `inflation` its variance inflation
 * factor. `column` is NULL unless it is the coefficient of a stored column. */
void gs_add_rounding(gs_rounding_sums *sums, const gs_scaling *column, double size,
                     double inflation);

/* `weight` is the sum of the working weights. */
double gs_total_rounding(const gs_rounding_sums *sums, double weight);

/* The dispersion to use for a fit. Part of the rounding error is proportional to the residuals, so
 * it is estimated even for a family that fixes it at 1. It may be 0 or NaN in an exact fit. */
double gs_rounding_dispersion(const gs_glm *model, double deviance, double edf);

#endif
