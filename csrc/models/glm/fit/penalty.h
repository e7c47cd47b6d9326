/* The elastic net. The fit minimises, as glmnet does,
 *
 *     deviance / (2 N) + strength * (lasso_share * |b| + (1 - lasso_share) * b^2 / 2),
 *
 * where N sums the weights times the trials, and b are the coefficients other than the level.
 *
 * A multinomial's b are those of all its classes, so that none is special. The likelihood fixes
 * only their differences from the reference's, and the penalty places each column's as a whole: a
 * ridge about their mean, and a lasso as symmetric.h finds. */
#ifndef GS_MODELS_GLM_FIT_PENALTY_H
#define GS_MODELS_GLM_FIT_PENALTY_H

#include "infer/optimize/newton.h"
#include "infer/prior/prior.h"
#include "models/glm/fit/objective.h"

typedef struct {
    double strength, l1_ratio;
    bool standardizes; /* each b is first multiplied by its column's standard deviation */
} gs_penalty_options;

typedef struct {
    gs_sparse terms; /* from the search's parameters to the b, as they are penalised */
    double *ridge;   /* the curvature that it adds for each of those */
    double *lasso;   /* for gs_newton_options; NULL if there is none */
} gs_penalty;

/* What turns the working parameter at this place of a natural block into its b, or 0 if it is free.
 */
double gs_penalty_factor(const gs_objective *objective, gs_penalty_options options,
                         size_t position);

/* Fills in the rest of a penalty that has its terms, and adds its ridge to a target. With a lasso,
 * each term must be a multiple of one parameter. All of it lives in `arena`. */
gs_status gs_penalise(const gs_glm *model, gs_penalty_options options, gs_arena *arena,
                      gs_penalty *penalty, gs_target *target, gs_call *call);

/* The same for the objective's own target. A multinomial's may have no lasso. */
gs_status gs_penalised_target(gs_objective *objective, gs_penalty_options options, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call);

/* Takes the information in the maximum's factor. Leaves the factor and inverse root of the
 * penalised one, without the parameters that a lasso has removed, and gives the effective number of
 * parameters. */
gs_status gs_penalised_root(const gs_penalty *penalty, gs_maximum *maximum, double rank_tolerance,
                            double *edf, gs_call *call);

#endif
