/* Starting values for Newton's method. */
#ifndef GS_MODELS_GLM_START_H
#define GS_MODELS_GLM_START_H

#include "models/glm/coordinates.h"

/* The intercept that, with the offset, fits the mean of y and gives every row a possible mean. */
double gs_glm_start_intercept(const gs_glm *model);

/* A rough value of the scalar auxiliary parameter, or 1 if the family has none. */
double gs_glm_start_aux(const gs_glm *model);

/* The working weight of an average row at those starting values, times its scaled weight. */
double gs_glm_start_weight(const gs_glm *model);

/* How far one step should move a column's standardized coefficient, or infinity. Where the mean is
 * exponential in the linear predictor, the curvature cannot predict a change of more than 2 in a
 * dummy's term. */
double gs_glm_max_move(const gs_glm *model, size_t column);

/* Fills in a zeroed standardized vector so that it fits y without X. */
void gs_glm_fit_constants(const gs_glm *model, double *standardized);

/* Replaces X'z, in optimizer coordinates, by the least-squares coefficients of z. */
typedef struct {
    gs_status (*run)(void *context, double *products, gs_call *call);
    void *context;
} gs_regression;

/* Writes a starting point in optimizer coordinates. Few models need the regression. */
gs_status gs_glm_start_point(const gs_glm *model, const gs_coordinates *coordinates,
                             gs_regression regression, double *point, gs_call *call);

/* Writes a starting point in optimizer coordinates, and a reference curvature. The reference is
 * X'WX with the same weight for every row, which roughly matches the true curvature at the starting
 * point. Its entry for a scalar auxiliary parameter is 1. `matrix` is from gs_glm_workspace. It
 * holds the result of gs_glm_unweighted_gram, which the reference replaces. */
gs_status gs_glm_start(const gs_glm *model, const gs_coordinates *coordinates, double *matrix,
                       double *point, gs_call *call);

#endif
