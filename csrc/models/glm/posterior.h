/* A GLM's posterior: its mode, and a sampler that starts there. */
#ifndef GS_MODELS_GLM_POSTERIOR_H
#define GS_MODELS_GLM_POSTERIOR_H

#include "infer/mcmc/sampler.h"
#include "models/glm/aliases.h"
#include "models/glm/prior_map.h"

typedef struct {
    gs_prior_map map; /* the coordinates, their options, and the priors over them */
    size_t size;      /* of a point: the coordinates, and then any horseshoe's scales */
    /* The posterior mode as a point of gs_posterior_target, or NULL if the posterior is improper.
     * Under a horseshoe it is the mode given typical scales. */
    double *mode;
} gs_glm_posterior;

/* Fills in a posterior, which must then not be moved, from `arena`. The other arguments are as for
 * gs_glm_start_sampler. */
gs_status gs_glm_posterior_init(gs_glm_posterior *posterior, const gs_glm *model,
                                gs_glm_priors priors, gs_arena *arena, gs_coef_status *coef_status,
                                gs_call *call);

/* Finds the mode and sets up the chains, in `arena`. `coef_status` must be zeroed. If the posterior
 * is improper, `*sampler` is NULL and `coef_status` marks the parameters that are the cause. The
 * model and the priors must outlive the sampler. `rounding` receives gs_glm_rounding at the
 * mode. */
gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampler_options *sampler_options, gs_arena *arena,
                               gs_sampler **sampler, gs_coef_status *coef_status, double *rounding,
                               gs_call *call);

#endif
