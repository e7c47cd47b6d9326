/* Starting a large model's fit from that of its sample, which saves about half of the passes. The
 * sample only ever gives a start, and is passed over unless it proves to be like all the rows. */
#ifndef GS_MODELS_GLM_FIT_PILOT_H
#define GS_MODELS_GLM_FIT_PILOT_H

#include "models/glm/fit/search.h"

/* As gs_glm_unweighted_gram, but from the sample if that is like the rest, as `*is_sampled` then
 * says. */
gs_status gs_pilot_gram(const gs_glm *model, gs_arena *arena, double **gram, bool *uses_subsample,
                        gs_call *call);

/* Moves the search to the sample's maximum, and gives it the curvature there, or else leaves it. */
gs_status gs_run_pilot(gs_glm_search *search, gs_call *call);

#endif
