/* The elastic net. As in glmnet, the fit minimises
 *
 *     deviance / (2 N) + strength * sum(weights * (l1_ratio * |b| + (1 - l1_ratio) * b^2 / 2)),
 *
 * where N is the sum of the rows' weights times trials, and b are the coefficients other than the
 * intercept.
 *
 * With a predictor for each class, b has coefficients for every class, so that the reference class
 * is not special. The likelihood determines only their differences from the reference class, and
 * the penalty determines the rest. A ridge centres each column's coefficients on their mean. For a
 * lasso, see symmetric_lasso.h. */
#ifndef GS_MODELS_GLM_FIT_PENALTY_H
#define GS_MODELS_GLM_FIT_PENALTY_H

#include "infer/optimize/dense_factor.h"
#include "infer/prior/prior.h"
#include "models/glm/column_moments.h"
#include "models/glm/fit/objective.h"

typedef struct {
    double strength, l1_ratio;
    bool standardizes; /* each b is first multiplied by its column's weighted standard deviation */
    const double *weights; /* NULL, or one for each column of X */
} gs_penalty_options;

typedef struct {
    gs_sparse terms; /* maps the search's parameters to b */
    double *weights; /* of each b */
    double *ridge;   /* the curvature that the ridge adds for each b */
    double *lasso;   /* the L1 weights for gs_newton_options, or NULL */
} gs_penalty;

/* How the penalty treats one column. Its b is `factor` times its standardized coefficient. */
typedef struct {
    double factor, weight;
} gs_column_penalty;

/* Writes one for each column of X. `moments` is used only to standardize. Fails if a weight is
 * negative or not finite. */
gs_status gs_column_penalties(const gs_glm *model, gs_penalty_options options,
                              const gs_weighted_moments *moments, gs_column_penalty *columns,
                              gs_call *call);

/* The same over all the rows, for each parameter of a user's coefficient block. The intercept's
 * factor is 0. The result is allocated in `arena`. */
gs_status gs_block_penalties(const gs_objective *objective, gs_penalty_options options,
                             gs_arena *arena, gs_column_penalty **block, gs_call *call);

/* Completes a penalty whose `terms` and `weights` are set, and adds its ridge to the target. With a
 * lasso, each term must be a multiple of one parameter. Everything is allocated in `arena`. */
gs_status gs_penalise(const gs_glm *model, gs_penalty_options options, gs_arena *arena,
                      gs_penalty *penalty, gs_target *target, gs_call *call);

/* Sets the penalty's `terms` and `weights`, makes the objective's target, and calls gs_penalise.
 * With a predictor for each class, `l1_ratio` must be 0. */
gs_status gs_penalised_target(gs_objective *objective, gs_penalty_options options, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call);

/* Adds the ridge to the information in `matrix`, factors that, and computes the effective degrees
 * of freedom. Parameters that a lasso has set to 0 are left out. */
gs_status gs_penalised_root(const gs_penalty *penalty, const double *point, double *matrix,
                            gs_factorisation *factorisation, double rank_tolerance, double *edf,
                            gs_call *call);

#endif
