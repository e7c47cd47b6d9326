/* The state of a path search (search.h), which its two kinds of step also read. */
#ifndef GS_INFER_PATH_STATE_H
#define GS_INFER_PATH_STATE_H

#include <math.h>

#include "infer/optimize/newton_state.h"

typedef enum {
    GS_PATH_EVALUATE, /* evaluate `state.trial`, and call gs_path_receive */
    GS_PATH_PLAN,     /* call gs_path_plan */
    GS_PATH_ARRIVED,  /* `best.point` is the maximum; set the next penalty */
    GS_PATH_STUCK,    /* no step gains; renew the curvature and plan again, or give up */
} gs_path_stage;

/* Minus the Hessian of the value, over some of the parameters. */
typedef struct {
    size_t count; /* 0 if there is no matrix */
    size_t *members;
    double *matrix;
} gs_working_set;

/* The struct points into itself, so it must not be copied. */
typedef struct {
    gs_factor base; /* solves with the diagonal, on the face */
    /* Its gradients and pairs are those of the value alone. Its `step` leads to the trial. */
    gs_newton_state state;
    gs_maximum best;
    gs_newton_options options;
    gs_path_stage stage;

    double *l1_weights, *l2_weights; /* the penalty's shape, which the caller writes */
    double *lasso, *ridge;
    /* The strong rule: a zero is considered if its gradient is above this share of its `lasso`. */
    double screening;
    double *diagonal; /* of the curvature; a parameter for which it is 0 never moves */
    gs_working_set set;

    double *direction, length;
    bool is_restart;                  /* the trial is the point itself */
    double *anchor, *anchor_gradient; /* where the last penalty was set */
    double min_decrement;
    size_t idle_steps; /* since `min_decrement` was last halved */

    size_t *face;
    gs_lbfgs face_pairs;
} gs_path_search;

/* The derivative of the value minus the ridge. */
static inline double gs_path_gradient(const gs_path_search *search, size_t j) {
    return search->state.gradient[j] - search->ridge[j] * search->best.point[j];
}

/* The size of a parameter's gradient, relative to its L1 penalty. Above 1, a zero violates the
 * optimality conditions. It is infinite for a parameter that is not at a penalised zero, and 0 for
 * one that never moves. */
static inline double gs_path_pressure(const gs_path_search *search, size_t j) {
    if (search->diagonal[j] == 0)
        return 0;
    return search->best.point[j] != 0 || search->lasso[j] == 0
               ? INFINITY
               : fabs(search->state.gradient[j]) / search->lasso[j];
}

static inline bool gs_path_may_move(const gs_path_search *search, size_t j) {
    return gs_path_pressure(search, j) > 1;
}

#endif
