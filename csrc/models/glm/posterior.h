/* Setting up a GLM's sampler. */
#ifndef GS_MODELS_GLM_POSTERIOR_H
#define GS_MODELS_GLM_POSTERIOR_H

#include "infer/mcmc/sampler.h"
#include "models/glm/aliases.h"
#include "models/glm/priors.h"

/* Each array has an entry for each user parameter. If any cutpoint's prior is for positive values,
 * the first cutpoint's must be too. */
typedef struct {
    const gs_prior *priors;
    /* True for an intercept or cutpoint whose prior is for the value that it would have if X were
     * centred at its means, as a default prior is. */
    const bool *at_means;
} gs_glm_priors;

/* Finds the mode and sets up the chains, in `arena`. `coef_status` must be zeroed. If the posterior
 * is improper, `*sampler` is NULL and `coef_status` marks the parameters that are the cause. The
 * model and the priors must outlive the sampler. `rounding` receives gs_glm_rounding at the
 * mode. */
gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampler_options *sampler_options, gs_arena *arena,
                               gs_sampler **sampler, gs_coef_status *coef_status, double *rounding,
                               gs_call *call);

#endif
