/* The pilot fit: a large model starts from the fit of its subsample, which saves about half of the
 * passes. The subsample gives only a start, and is not used unless it resembles all the rows. */
#ifndef GS_MODELS_GLM_FIT_PILOT_H
#define GS_MODELS_GLM_FIT_PILOT_H

#include "models/glm/fit/search.h"

/* As gs_glm_unweighted_gram, but from the subsample if that resembles all the rows.
 * `*uses_subsample` tells which was used. */
gs_status gs_pilot_gram(const gs_glm *model, double *gram, bool *uses_subsample, gs_call *call);

/* Moves the search to the subsample's maximum, with the curvature there. If that is not a good
 * start, the search is left unchanged. */
gs_status gs_run_pilot(gs_glm_search *search, gs_call *call);

#endif
