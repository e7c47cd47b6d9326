/* The elastic net. The fit minimises, as glmnet does,
 *
 *     deviance / (2 N) + strength * (lasso_share * |b| + (1 - lasso_share) * b^2 / 2),
 *
 * where N sums the weights times the trials, and b are the coefficients other than the level. */
#ifndef GS_MODELS_GLM_FIT_PENALTY_H
#define GS_MODELS_GLM_FIT_PENALTY_H

#include "infer/prior.h"
#include "models/glm/fit/objective.h"

typedef struct {
    double strength, lasso_share;
    bool standardizes; /* each b is first multiplied by its column's standard deviation */
} gs_penalty_choice;

typedef struct {
    double *ridge; /* the curvature that it adds for each natural parameter */
    double *lasso; /* for gs_search_rules; NULL if there is none */
} gs_penalty;

/* With a lasso, each penalised coefficient must be a multiple of one working parameter. All of it
 * lives in `arena`. */
gs_status gs_penalised_target(gs_objective *objective, gs_penalty_choice choice, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call);

/* The inverse root of the penalised information, without the parameters that a lasso has removed,
 * and the effective number of parameters. */
gs_status gs_penalised_root(gs_objective *objective, const gs_penalty *penalty, const double *point,
                            double *l, double *u, double *freedom, gs_call *call);

#endif
