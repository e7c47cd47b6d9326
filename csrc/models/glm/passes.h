/* The passes over a design. Coefficients are the stored columns': see kernels/glm_layout.h. */
#ifndef GS_MODELS_GLM_PASSES_H
#define GS_MODELS_GLM_PASSES_H

#include "models/glm/design.h"

static inline size_t gs_glm_total_count(const gs_glm_design *design) {
    return design->columns + GS_COLUMN_TOTALS;
}

/* The log-likelihood and gradient of `count` vectors: gs_glm_total_count totals for each. */
gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *coefficients,
                        double *totals, gs_call *call);

/* Each row's score. */
gs_status gs_glm_scores(const gs_glm_design *design, const double *coefficients, double *scores,
                        gs_call *call);

/* Minus the Hessian, X'WX, with columns + 1 rows. */
gs_status gs_glm_information(const gs_glm_design *design, const double *coefficients,
                             double *matrix, gs_call *call);

#endif
