/* The most likely sigma or shape, for given coefficients. */
#ifndef GS_MODELS_GLM_FIT_SCALAR_AUX_H
#define GS_MODELS_GLM_FIT_SCALAR_AUX_H

#include "models/glm/model.h"

typedef struct {
    double value, error;
    bool is_unbounded; /* the likelihood still rises at `value`, which is huge */
} gs_aux_estimate;

/* Starts from the stored vector's shape. `pass_value` is the passes' value there. */
gs_status gs_glm_estimate_aux(const gs_glm *model, const double *standardized, double pass_value,
                              gs_aux_estimate *estimate, gs_call *call);

#endif
