/* Starting a mixed model's sampler. It needs no fit: the priors keep the search finite where the
 * likelihood's maximum is singular or separated. */
#ifndef GS_MODELS_GLMM_SAMPLE_START_H
#define GS_MODELS_GLMM_SAMPLE_START_H

#include "models/glmm/sample/posterior.h"

/* Freezes the transport near the posterior's mode, and sets up the chains there, in the posterior's
 * arena. */
gs_status gs_start_mixed_sampler(gs_mixed_posterior *posterior, gs_sampler_options options,
                                 gs_latent_output output, gs_sampler **sampler, gs_call *call);

#endif
