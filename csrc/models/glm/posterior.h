/* Setting up a GLM's sampler. */
#ifndef GS_MODELS_GLM_POSTERIOR_H
#define GS_MODELS_GLM_POSTERIOR_H

#include "infer/mcmc/sampler.h"
#include "models/glm/aliases.h"
#include "models/glm/priors.h"

/* Each has one entry for each natural parameter. If any cutpoint's prior is positive, the first's
 * must be. */
typedef struct {
    const gs_prior *priors;
    const bool *at_means; /* read a level's prior as its default is meant */
} gs_glm_priors;

/* Finds the mode and sets up the chains, in `arena`. If the posterior is improper, `*sampler` is
 * NULL, and `standing`, which comes zeroed, says which parameters make it so. The model and the
 * priors must outlast the sampler. `rounding` receives that of rounding.h, at the mode. */
gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampler_options *sampler_options, gs_arena *arena,
                               gs_sampler **sampler, gs_coef_status *coef_status, double *rounding,
                               gs_call *call);

#endif
