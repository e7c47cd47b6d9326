/* The whole log-likelihood and its derivatives. Tweedie's is its quasi-likelihood. */
#ifndef GS_MODELS_GLM_LIKELIHOOD_H
#define GS_MODELS_GLM_LIKELIHOOD_H

#include "infer/target.h"
#include "models/glm/coordinates.h"

/* Each takes `count` vectors in the coordinates that `to_stored` starts from, and writes one result
 * after another. */
gs_status gs_glm_value_and_gradient(const gs_glm *model, const gs_sparse *to_standardized,
                                    size_t count, const double *points, double *values,
                                    double *gradients, gs_call *call);
gs_status gs_glm_hessians(const gs_glm *model, const gs_sparse *to_standardized, size_t count,
                          const double *points, double *hessians, gs_call *call);

/* A positive semi-definite stand-in for minus the Hessian, which is close to it near the maximum.
 */
gs_status gs_glm_curvature(const gs_glm *model, const gs_sparse *to_standardized,
                           const double *point, double *matrix, gs_call *call);

/* Whether the observed information of the coefficients is never negative. */
bool gs_glm_is_concave(const gs_glm_design *design);

/* What all of a model's targets have in common: everything but their functions and context. */
gs_target gs_glm_base_target(const gs_glm *model, const gs_coordinates *coordinates);

/* Fails for a natural vector whose shape is not positive, or whose cutpoints do not rise. */
gs_status gs_glm_check_aux(const gs_glm *model, size_t count, const double *parameters,
                           gs_call *call);

#endif
