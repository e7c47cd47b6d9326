/* A GLM's default priors, and its sampler. */
#ifndef GS_MODELS_GLM_POSTERIOR_H
#define GS_MODELS_GLM_POSTERIOR_H

#include "infer/prior.h"
#include "infer/sampler.h"
#include "models/glm/model.h"

/* The natural parameter that sets the overall level: the intercept, or else the first constant
 * column. The number of parameters if there is none. */
size_t gs_glm_level(const gs_glm *model);

/* Weakly informative, and unchanged by the columns' units and origins. The level's prior is meant
 * for the linear predictor, less the offset, at the columns' means. */
gs_prior gs_glm_default_prior(const gs_glm *model, size_t parameter);

typedef struct {
    const gs_prior *priors; /* one for each natural parameter */
    bool level_at_means;    /* read the level's prior as gs_glm_default_prior means it */
} gs_glm_priors;

/* Finds the mode and sets up the chains, in `arena`. If the posterior is improper, `*sampler` is
 * NULL, and `standing` says which parameters make it so. The model must outlast the sampler. */
gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampling *settings, gs_arena *arena, gs_sampler **sampler,
                               gs_standing *standing, gs_call *call);

#endif
