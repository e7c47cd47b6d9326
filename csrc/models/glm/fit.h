/* Maximum likelihood. */
#ifndef GS_MODELS_GLM_FIT_H
#define GS_MODELS_GLM_FIT_H

#include "infer/newton.h"
#include "models/glm/model.h"

/* On the natural scale. The caller supplies the arrays. An aliased parameter's entries are NaN. */
typedef struct {
    gs_outcome outcome;
    size_t iterations;
    double log_likelihood;
    double *parameters, *standard_errors, *covariance;
    gs_standing *standing;
} gs_glm_estimate;

gs_status gs_glm_fit(const gs_glm *model, double tolerance, size_t most_iterations,
                     gs_glm_estimate *estimate, gs_call *call);

/* Puts a maximum's standings in natural order. */
void gs_glm_report_standing(const gs_glm *model, const gs_maximum *maximum, gs_standing *standing);

#endif
