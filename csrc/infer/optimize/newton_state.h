/* Newton's method under way: what newton.c, which takes the steps, shares with verdict.c.
 *
 * A step d is measured twice. Its decrement d'Hd, by the curvature here, is its squared length in
 * standard errors. Its travel d'Rd, by the reference, says how far it moves the fit. */
#ifndef GS_INFER_ASCENT_H
#define GS_INFER_ASCENT_H

#include "infer/optimize/lasso.h"
#include "infer/optimize/newton.h"
#include "infer/optimize/lbfgs.h"

typedef struct {
    const gs_target *target;
    const gs_newton_options *rules;
    size_t n;
    gs_maximum *best;
    double *gradient, *step, *trial, *trial_gradient, *flattest, *curvature;
    const double *reference;
    gs_lbfgs secants;
    gs_lasso lasso;
    bool is_fresh, was_fresh; /* the factor is that of this point, and was that of the last */
    bool was_blocked;         /* the last step had to be cut to next to nothing */
    double decrement, travel, previous_decrement, previous_travel;
} gs_newton_state;

/* The decrement of a step of one standard error. */
static inline double gs_ascent_unit(const gs_newton_state *s) {
    return gs_unit_decrement(s->target, s->best->value);
}

/* The size of the terms that the value sums, and the rounding error that it may have. */
double gs_value_size(const gs_newton_state *s);
double gs_value_noise(const gs_newton_state *s);

/* The decrement that rounding alone can cause: in the sums, in the point, and in the solve. */
double gs_decrement_floor(const gs_newton_state *s);

/* The decrement to stop at: the rules' tolerance, or that floor. */
double gs_decrement_goal(const gs_newton_state *s);

/* Sets `trial` to the point plus `length` times a direction, and `trial_gradient` to match. */
gs_status gs_evaluate_along(gs_newton_state *s, const double *direction, double length,
                            double *value, gs_call *call);

#endif
