/* Firth's bias reduction. Under a canonical link it adds half the log-determinant of the
 * information to the log-likelihood. That keeps the estimates finite under separation. */
#ifndef GS_MODELS_GLM_FIT_FIRTH_H
#define GS_MODELS_GLM_FIT_FIRTH_H

#include "models/glm/fit/objective.h"

/* Makes a target that is the objective plus Firth's term. The family must satisfy gs_has_firth, and
 * the objective must have a workspace. The target lives in `arena`. */
gs_status gs_firth_target(gs_objective *objective, gs_arena *arena, gs_target *target,
                          gs_call *call);

#endif
