/* The state of Newton's method, which newton.c advances and convergence.c inspects.
 *
 * A step d is measured twice. Its decrement d'Hd uses the current curvature H, and is its squared
 * length in standard errors. Its reference length d'Rd uses the fixed reference R of factor.h, and
 * says how far the step moves the fit. "The value" is the target's log density. */
#ifndef GS_INFER_NEWTON_STATE_H
#define GS_INFER_NEWTON_STATE_H

#include "infer/optimize/lbfgs.h"
#include "infer/optimize/search.h"
#include "infer/target.h"

typedef struct {
    const gs_target *target;
    const gs_newton_options *options;
    size_t n;
    gs_factor *factor;
    gs_maximum *best;
    double *gradient, *step, *trial, *trial_gradient, *scratch;
    gs_lbfgs lbfgs;
    bool is_fresh;    /* the factor was computed at this point */
    bool was_fresh;   /* `is_fresh`, at the previous point */
    bool was_blocked; /* the line search cut the last step to almost nothing */
    double decrement, reference_length, previous_decrement, previous_reference_length;
    double last_fresh_decrement, last_fresh_length; /* at the last point with a fresh factor */
} gs_newton_state;

/* The decrement of a step of one standard error. */
static inline double gs_newton_unit(const gs_newton_state *s) {
    return gs_unit_decrement(s->target, s->best->value);
}

/* The total size of the terms that the value sums. */
double gs_value_size(const gs_newton_state *s);

/* A bound on the value's rounding error. */
double gs_value_noise(const gs_newton_state *s);

/* The decrement that rounding alone can cause: in the sums, in the point, and in the solve. */
double gs_decrement_floor(const gs_newton_state *s);

/* The decrement to stop at: that of the options' tolerance, or the floor if that is larger. */
double gs_decrement_goal(const gs_newton_state *s);

/* What `length` times the step adds to the L1 penalty. */
double gs_lasso_cost(const gs_newton_state *s, double length);

/* Sets `trial` to the point plus `length` times a direction, and `trial_gradient` to match. */
gs_status gs_evaluate_along(gs_newton_state *s, const double *direction, double length,
                            double *value, gs_call *call);

#endif
