/* Levels with no finite estimate, found from counts before the search: those whose outcomes are all
 * 0, or all successes. A level is the set of rows in which some combination of dummies is 1.
 *
 * Newton's method would take dozens of steps to move such a level's linear predictor far enough.
 * Here it is moved at once, along that combination, and one of the combination's parameters is left
 * out of the search. Newton's method still finds any separation that the counts do not show. */
#ifndef GS_MODELS_GLM_FIT_NO_EVENTS_H
#define GS_MODELS_GLM_FIT_NO_EVENTS_H

#include "models/glm/aliases.h"

typedef struct {
    /* Each input is a direction, and the outputs are a user vector. A level's direction moves its
     * linear predictor by 1 toward its limit. Unlike in other maps, the entries of one input are
     * consecutive. */
    gs_sparse directions;
    size_t capacity; /* for its entries */
    double *rows;    /* that each direction moves */
    /* How far the estimates have moved along each. It is 0 for a *flat* direction, whose rows the
     * others move. */
    double *depths;
    bool *cancels; /* whether it moves terms of other rows too, which cancel */
    double *user_shift, *standardized_shift;
} gs_no_events;

/* `left_out` has an entry for each parameter of a user's coefficient block. It marks the aliased
 * ones on entry, and gains one for each level. `gram` is from gs_glm_unweighted_gram. If that is
 * from the subsample and a level is found, repeat this with the exact one. */
gs_status gs_find_no_events(const gs_glm *model, const double *gram, bool *left_out,
                            gs_no_events *levels, gs_arena *arena, gs_call *call);

static inline size_t gs_no_events_count(const gs_no_events *levels) {
    return levels->directions.inputs;
}

/* Adds a flat direction, unless there is no room for it. */
bool gs_add_flat_direction(gs_no_events *levels, const double *user_vector, double rows);

/* Moves a level further if its rows still affect the likelihood at this vector. Other columns with
 * large effects can cause that. */
gs_status gs_deepen_no_events(const gs_glm *model, const double *standardized, gs_no_events *levels,
                              bool *has_moved, gs_call *call);

/* Adds the levels' moves to the estimates, and marks the parameters that moved. */
void gs_report_no_events(const gs_no_events *levels, double *parameters, gs_coef_status *status);

/* Gives each direction a column of the covariance's square `root`, from column `first` on, for its
 * all but infinite variance. `errors` are the norms of the rows. */
void gs_add_no_events_errors(const gs_glm *model, const gs_no_events *levels, size_t first,
                             double *root, double *errors);

#endif
