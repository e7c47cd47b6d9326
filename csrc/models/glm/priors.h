/* A GLM's default priors. They are weakly informative, and do not depend on the columns' units or
 * origins. */
#ifndef GS_MODELS_GLM_PRIORS_H
#define GS_MODELS_GLM_PRIORS_H

#include "infer/prior/prior.h"
#include "models/glm/model.h"

/* Whether a user parameter acts as an intercept: the intercept itself, a constant column in its
 * place, or a cutpoint. The default prior of such a parameter is for the value that it would have
 * if X were centred at its means. */
bool gs_glm_is_intercept(const gs_glm *model, size_t parameter);

/* Writes a prior for each user parameter. A coefficient's prior is scaled to its column's standard
 * deviation, or to the range if the column has only two values. With `ignores_range` the range is
 * never used, as checkpoints of version 1 need. */
void gs_glm_default_priors(const gs_glm *model, bool ignores_range, gs_prior *priors);

/* The size of a typical change in the linear predictor: 1, unless the link keeps the units of y. */
double gs_glm_link_unit(const gs_glm *model);

/* The change in a column that a coefficient's prior is scaled to. For a dummy it is the range,
 * because a dummy's sd shows how rare it is, and not how large its effect may be. */
double gs_column_unit(const gs_scaling *column, bool ignores_range);

/* The standard error of the coefficient of a column whose sd is 1, if no column has any effect. For
 * a linear model it is in units of sigma. */
double gs_glm_null_error(const gs_glm *model);

#endif
