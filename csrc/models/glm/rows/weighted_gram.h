/* X'WX with weights that the caller chooses. gpustat/_glm/null_space.py probes X with it. */
#ifndef GS_MODELS_GLM_ROWS_WEIGHTED_GRAM_H
#define GS_MODELS_GLM_ROWS_WEIGHTED_GRAM_H

#include "models/glm/model.h"

/* Computes X'WX of the stored columns and the constant, over the active rows. `weights` has a
 * number for each row. */
gs_status gs_glm_weighted_gram(const gs_glm *model, const double *weights, double *gram,
                               gs_call *call);

#endif
