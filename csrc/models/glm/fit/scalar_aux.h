/* The maximum-likelihood estimate of the scalar auxiliary parameter, such as sigma or a shape, at
 * given coefficients. */
#ifndef GS_MODELS_GLM_FIT_SCALAR_AUX_H
#define GS_MODELS_GLM_FIT_SCALAR_AUX_H

#include "models/glm/model.h"

typedef struct {
    double value, error;
    bool is_unbounded; /* the likelihood still rises at `value`, which is huge */
} gs_aux_estimate;

/* Starts from the parameter's value in the standardized vector. `pass_value` is minus half the
 * deviance at that vector, with the scaled weights. It is not used if the deviance depends on the
 * parameter. */
gs_status gs_glm_estimate_aux(const gs_glm *model, const double *standardized, double pass_value,
                              gs_aux_estimate *estimate, gs_call *call);

#endif
