/* Firth's bias reduction. With a canonical link it adds half the log-determinant of the
 * information, which keeps the estimates finite under separation. */
#ifndef GS_MODELS_GLM_FIT_FIRTH_H
#define GS_MODELS_GLM_FIT_FIRTH_H

#include "models/glm/fit/objective.h"

/* For the logit of a binomial, or the log of a Poisson. The target lives in `arena`. */
gs_status gs_firth_target(gs_objective *objective, gs_arena *arena, gs_target *target,
                          gs_call *call);

#endif
