/* The weighted means and standard deviations of the stored columns. A row counts by its weight
 * times its trials. */
#ifndef GS_MODELS_GLM_COLUMN_MOMENTS_H
#define GS_MODELS_GLM_COLUMN_MOMENTS_H

#include "models/glm/model.h"

typedef struct {
    double weight; /* the total, of the scaled weights */
    double *means;
    double *sds; /* 0 for a column that is constant, to within rounding */
} gs_weighted_moments;

/* Computes them over a subset of the rows (kernels/glm/layout.h), and allocates them in `arena`. */
gs_status gs_glm_column_moments(const gs_glm *model, double subset, gs_weighted_moments *moments,
                                gs_arena *arena, gs_call *call);

#endif
