/* The full log-likelihood and its derivatives. For a quasi family it is the quasi-likelihood. */
#ifndef GS_MODELS_GLM_LIKELIHOOD_H
#define GS_MODELS_GLM_LIKELIHOOD_H

#include "infer/target.h"
#include "models/glm/coordinates.h"
#include "models/glm/rows/offsets.h"

/* Each of the next two functions takes `count` vectors in the coordinates that `to_standardized`
 * maps from, and writes their results consecutively. */
gs_status gs_glm_value_and_gradient(const gs_glm *model, const gs_sparse *to_standardized,
                                    size_t count, const double *points, double *values,
                                    double *gradients, gs_call *call);
gs_status gs_glm_hessians(const gs_glm *model, const gs_sparse *to_standardized, size_t count,
                          const double *points, double *hessians, gs_call *call);

/* As gs_glm_value_and_gradient, at user vectors that each have their own offset. */
gs_status gs_glm_value_and_scores(const gs_glm *model, size_t count, const double *parameters,
                                  gs_offsets offsets, double *values, double *gradients,
                                  gs_call *call);

/* A positive semi-definite approximation to minus the Hessian. It is accurate near the maximum. */
gs_status gs_glm_curvature(const gs_glm *model, const gs_sparse *to_standardized,
                           const double *point, double *matrix, gs_call *call);

/* 1 / dispersion, times the weight unit (data/row_data.h). It turns a pass's totals into those of
 * the log-likelihood. */
gs_derivatives gs_glm_scaled_precision(const gs_glm *model, double aux);

/* Whether the observed information of the coefficients is always positive semi-definite. */
bool gs_glm_is_concave(const gs_glm_design *design);

/* The fields that all of a model's targets share. A target is a function to maximise or sample
 * (infer/target.h). The caller adds the functions and their context. */
gs_target gs_glm_base_target(const gs_glm *model, const gs_coordinates *coordinates);

/* Fails if one of `count` user vectors has a scalar auxiliary parameter that is not positive, or
 * cutpoints that do not increase. */
gs_status gs_glm_check_aux(const gs_glm *model, size_t count, const double *parameters,
                           gs_call *call);

#endif
