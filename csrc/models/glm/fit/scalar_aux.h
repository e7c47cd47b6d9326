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

/* Computes the two sums of GS_AUX_DERIVATIVES (query.h) at this value of the parameter. */
typedef gs_status gs_aux_sums(void *context, double aux, double *sums, gs_call *call);

/* As gs_glm_estimate_aux, for a parameter that the deviance depends on, with any source of sums. */
gs_status gs_glm_maximise_aux(const gs_glm *model, double start, gs_aux_sums *sum, void *context,
                              gs_aux_estimate *estimate, gs_call *call);

/* How far the estimate is from the `old` value, in standard errors. */
double gs_aux_move(const gs_glm *model, double old, gs_aux_estimate estimate);

/* Whether rounds that alternate between the coefficients and this parameter may stop. */
bool gs_has_aux_settled(double move, double previous_move, double tolerance);

/* The log-likelihood of a fit, from its deviance. It is infinite for an exact fit. */
double gs_fitted_log_likelihood(const gs_glm *model, double deviance, double aux);

#endif
