/* A GLM's default priors: weakly informative, and unchanged by the columns' units and origins. */
#ifndef GS_MODELS_GLM_PRIORS_H
#define GS_MODELS_GLM_PRIORS_H

#include "infer/prior/prior.h"
#include "models/glm/model.h"

/* Whether a natural parameter sets an overall level: an intercept, the constant column that stands
 * in for one, or a cutpoint. Its default prior is for what it would be with X centred at its means.
 */
bool gs_glm_is_intercept(const gs_glm *model, size_t parameter);

/* One for each natural parameter. A column is scaled by its standard deviation, but one with two
 * values by its range, unless `ignores_range`, as version 1's checkpoints need. */
void gs_glm_default_priors(const gs_glm *model, bool ignores_range, gs_prior *priors);

/* The size of a change in the linear predictor that matters. */
double gs_glm_link_unit(const gs_glm *model);

#endif
