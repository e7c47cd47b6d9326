/* A proximal quasi-Newton search that follows the maximum of
 *
 *     value(x) - sum(lasso * |x| + ridge * x^2 / 2)
 *
 * as the penalty falls. It never evaluates the target itself. Its caller does, and so can evaluate
 * the trial points of many searches at once. The caller also supplies the curvature, as a diagonal
 * (face_step.h) or as a matrix over a working set (working_set.h). */
#ifndef GS_INFER_PATH_SEARCH_H
#define GS_INFER_PATH_SEARCH_H

#include "infer/optimize/path/state.h"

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
 * parameter that gs_path_may_move. */
gs_status gs_path_plan(gs_path_search *search, gs_call *call);

/* Takes the trial's value. Its gradient must be in `state.trial_gradient`. */
void gs_path_receive(gs_path_search *search, double value);

#endif
