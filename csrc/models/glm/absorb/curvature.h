/* The curvature of objective.h, as a factor for Newton's method.
 *
 * Once the effects are absorbed from X under the working weights, X'WZ is 0. The curvature then has
 * two blocks: X'WX, which is factored densely, and Z'WZ, which design/levels/solver.h solves with.
 * Both are computed only as accurately as the current step needs. */
#ifndef GS_MODELS_GLM_ABSORB_CURVATURE_H
#define GS_MODELS_GLM_ABSORB_CURVATURE_H

#include "models/glm/absorb/objective.h"

/* The struct must not be moved. A zeroed one may be released. */
typedef struct {
    gs_factor base;
    gs_absorbed_objective *objective;
    const gs_working_columns *columns;
    gs_level_solver *solver;
    gs_store *store;

    /* The reference R gives every row `start_weight`. Only its diagonal is used, except for
     * the effects of a target that is not exact. */
    double start_weight, *reference;
    gs_weighting unit_weighting;

    gs_buffer weights;           /* the solver's, unless the model is least squares */
    double *gram, *lower, *root; /* X'WX, L and U, as in linalg/host/dense.h */
    double *goals, *scratch;     /* for each column, and the size of a point */
    /* What the weights were computed for. `distance` bounds how far the point has moved since, in
     * the norm of R. */
    double distance, aux;

    double *previous_point, *move; /* at the last update, and what led there */
    bool has_previous;
    bool is_separated, is_halted; /* separation was found in some run, and in this one */
    size_t resumed_at;            /* the count of steps at which a halted search last went on */

    /* `solve` cannot fail, so it leaves its status for the next update and for the caller. */
    gs_call *call;
    gs_status *status;
} gs_absorbed_curvature;

/* Its memory belongs to `store`, and every later call must pass the same `call`. It becomes the
 * factor of the objective's search. Release it even if this fails. */
gs_status gs_absorbed_curvature_init(gs_absorbed_curvature *curvature,
                                     gs_absorbed_objective *objective,
                                     const gs_working_columns *columns, gs_level_solver *solver,
                                     gs_store *store, gs_call *call);

static inline void gs_absorbed_curvature_release(gs_absorbed_curvature *curvature) {
    gs_weighting_release(&curvature->unit_weighting);
}

/* Gives the solver the working weights of the objective's last pass. */
gs_status gs_take_working_weights(gs_absorbed_curvature *curvature, gs_call *call);

/* Absorbs the effects from X under the weights of the objective's last pass, and factors X'WX. The
 * squared error of each column is about `share` of its squared length. */
gs_status gs_refresh_curvature(gs_absorbed_curvature *curvature, double share, gs_call *call);

/* Whether the last move changed this coefficient of the stored X, or cutpoint, as much as a step
 * towards infinity does. */
bool gs_is_running_off(const gs_absorbed_curvature *curvature, size_t column);

#endif
