/* The most likely sigma or shape, for given coefficients. */
#ifndef GS_MODELS_GLM_FIT_SCALAR_AUX_H
#define GS_MODELS_GLM_FIT_SCALAR_AUX_H

#include "models/glm/model.h"

typedef struct {
    double value, error;
    bool is_unbounded; /* the likelihood still rises at `value`, which is huge */
} gs_shape_estimate;

/* Starts from the stored vector's shape. `pass_value` is the passes' value there. */
gs_status gs_glm_best_shape(const gs_glm *model, const double *stored, double pass_value,
                            gs_shape_estimate *estimate, gs_call *call);

#endif
