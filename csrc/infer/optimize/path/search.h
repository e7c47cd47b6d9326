/* A proximal quasi-Newton search that follows the maximum of
 *
 *     value(x) - sum(lasso * |x| + ridge * x^2 / 2)
 *
 * as the penalty falls. It never evaluates the target itself. Its caller does, and so can evaluate
 * the trial points of many searches at once. The caller also supplies the curvature, as a diagonal
 * (face_step.h) or as a matrix over a working set (working_set.h). */
#ifndef GS_INFER_PATH_SEARCH_H
#define GS_INFER_PATH_SEARCH_H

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

/* The search starts by evaluating `best.point`, which the caller sets. Call gs_arena_check before
 * using it. The target's functions are not called. `max_moves` is as in gs_newton_options. */
void gs_path_search_init(gs_path_search *search, const gs_target *target, const double *max_moves,
                         gs_arena *arena);

/* Sets `lasso` and `ridge` to these multiples of the weights. */
void gs_path_set_penalty(gs_path_search *search, double l1, double l2, double screening,
                         double tolerance);

/* Evaluates the point again, because the target has changed. */
void gs_path_restart(gs_path_search *search);

/* Finds the next trial, or that the search has arrived. With a working set, that must have every
 * parameter that gs_path_may_move. With none, this cannot fail, and `call` may be NULL. */
gs_status gs_path_plan(gs_path_search *search, gs_call *call);

/* Takes the trial's value. Its gradient must be in `state.trial_gradient`. */
void gs_path_receive(gs_path_search *search, double value);

/* The derivative of the value minus the ridge. */
static inline double gs_path_gradient(const gs_path_search *search, size_t j) {
    return search->state.gradient[j] - search->ridge[j] * search->best.point[j];
}

/* The size of a parameter's gradient, relative to its L1 penalty. Above 1, a zero violates the
 * optimality conditions. It is infinite for a parameter that is not at a penalised zero, and 0 for
 * one that never moves. */
double gs_path_pressure(const gs_path_search *search, size_t j);

static inline bool gs_path_may_move(const gs_path_search *search, size_t j) {
    return gs_path_pressure(search, j) > 1;
}

#endif
