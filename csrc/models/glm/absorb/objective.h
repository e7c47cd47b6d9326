/* Minus half the deviance of a model with absorbed effects, as a target for Newton's method.
 *
 * A *point* has a coefficient for each column of the sorted X, and then a table of effects. The
 * slopes are those of the working columns (columns.h), and all is in the units of the stored y.
 *
 * As the working weights change, the effects are absorbed from the sorted X again, in place. The
 * table `drift` records what that has taken, so that a point keeps its meaning. */
#ifndef GS_MODELS_GLM_ABSORB_OBJECTIVE_H
#define GS_MODELS_GLM_ABSORB_OBJECTIVE_H

#include "models/glm/absorb/columns.h"
#include "models/glm/absorb/pass.h"
#include "models/glm/fit/search.h"

typedef struct {
    /* Its `objective` holds the model, with any barrier, and the auxiliary parameter. */
    gs_glm_search search;
    const gs_sorted_rows *rows;
    bool is_least_squares; /* the working weights are the model's own */
    gs_level_table drift;  /* the caller releases it */
    gs_buffer working;     /* the working weights of the last pass */
    gs_absorbed_job job;   /* for the next pass */
    double *vector, *standardized;
    double *totals, *aux_sums, *dots;

    /* The last evaluation, if no other pass has followed it. */
    bool is_cached;
    double *point, *gradient, value, aux, row_parameter;
} gs_absorbed_objective;

/* Its memory belongs to `store`. It fills in the search's objective and target, and allocates its
 * maximum. */
gs_status gs_absorbed_objective_init(gs_absorbed_objective *objective, const gs_glm *model,
                                     const gs_sorted_rows *rows, gs_store *store, gs_call *call);

/* Runs one pass at a point, with the options in the objective's `job`. */
gs_status gs_pass_at(gs_absorbed_objective *objective, const double *point, double *value,
                     gs_call *call);

/* Makes the last evaluation one at this point, unless it is already. */
gs_status gs_evaluate_at(gs_absorbed_objective *objective, const double *point, gs_call *call);

#endif
