/* A small model of evenly spread tiles of a large one's rows, from which a fit finds a good start
 * at next to no cost. It answers as a part does, and its answers are scaled up to all the rows.
 * It has nothing to do with sampling the posterior, which posterior.h sets up. */
#ifndef GS_MODELS_GLM_SUBSAMPLE_H
#define GS_MODELS_GLM_SUBSAMPLE_H

#include "models/glm/model.h"

/* Whether a sample of that many rows is both cheap and large enough. */
bool gs_is_worth_sampling(const gs_glm_design *design, size_t sample_rows);

/* Sets the model's `sample` and `sample_rows`. A part cannot tell if its whole will want one. */
gs_status gs_glm_take_sample(gs_glm *model, const gs_glm_input *input, gs_call *call);

#endif
