/* The elastic net. As in glmnet, the fit minimises
 *
 *     deviance / (2 N) + strength * (l1_ratio * |b| + (1 - l1_ratio) * b^2 / 2),
 *
 * where N is the sum of weights times trials, and b are the coefficients other than the intercept.
 *
 * With a predictor for each class, b has coefficients for every class, so that the reference class
 * is not special. The likelihood determines only their differences from the reference class, and
 * the penalty determines the rest. A ridge centres each column's coefficients on their mean. For a
 * lasso, see symmetric_lasso.h. */
#ifndef GS_MODELS_GLM_FIT_PENALTY_H
#define GS_MODELS_GLM_FIT_PENALTY_H

#include "infer/optimize/dense_factor.h"
#include "infer/prior/prior.h"
#include "models/glm/fit/objective.h"

typedef struct {
    double strength, l1_ratio;
    bool standardizes; /* each b is first multiplied by its column's standard deviation */
} gs_penalty_options;

typedef struct {
    gs_sparse terms; /* maps the search's parameters to b */
    double *ridge;   /* the curvature that the ridge adds for each b */
    double *lasso;   /* the L1 weights for gs_newton_options, or NULL */
} gs_penalty;

/* The factor that turns an optimizer parameter into its b, or 0 if it is not penalised. `position`
 * is the parameter's index in a user's coefficient block. */
double gs_penalty_factor(const gs_objective *objective, gs_penalty_options options,
                         size_t position);

/* Completes a penalty whose `terms` are set, and adds its ridge to the target. With a lasso, each
 * term must be a multiple of one parameter. Everything is allocated in `arena`. */
gs_status gs_penalise(const gs_glm *model, gs_penalty_options options, gs_arena *arena,
                      gs_penalty *penalty, gs_target *target, gs_call *call);

/* Sets the penalty's `terms`, makes the objective's target, and calls gs_penalise. With a predictor
 * for each class, `l1_ratio` must be 0. */
gs_status gs_penalised_target(gs_objective *objective, gs_penalty_options options, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call);

/* Adds the ridge to the information in `matrix`, factors that, and computes the effective degrees
 * of freedom. Parameters that a lasso has set to 0 are left out. */
gs_status gs_penalised_root(const gs_penalty *penalty, const double *point, double *matrix,
                            gs_factorisation *factorisation, double rank_tolerance, double *edf,
                            gs_call *call);

#endif
