/* The convergence tests of Newton's method. newton_state.h defines the decrement. */
#include "infer/optimize/convergence.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

/* Below this decrement, a step with the exact Hessian should at least halve the decrement. If it
 * does not, only rounding noise is left. */
static const double noise_decrement = 1e-4;

/* Probes far along a direction. Past a maximum the density falls as the curvature predicts, but
 * toward a maximum at infinity it stays flat. */
static gs_status is_unbounded_along(gs_newton_state *s, const double *direction, double decrement,
                                    bool *is_unbounded, gs_call *call) {
    double length = 16 * fmax(1, 8 * sqrt(gs_decrement_floor(s) / decrement)), value;
    GS_TRY(gs_evaluate_along(s, direction, length, &value, call));
    double derivative = gs_dot(s->trial_gradient, direction, s->n);
    *is_unbounded = isfinite(value) && derivative > -length * decrement / 4;
    return GS_OK;
}

/* After an overshoot, the decrement is all noise from the directions that have converged. One round
 * of inverse iteration removes those directions, and leaves the flattest direction. */
static gs_status is_flattest_direction_unbounded(gs_newton_state *s, bool *is_unbounded,
                                                 gs_call *call) {
    s->factor->ops->multiply_reference(s->factor, s->step, s->scratch);
    for (size_t i = 0; i < s->n; i++)
        s->scratch[i] /= s->reference_length;
    memcpy(s->trial, s->scratch, s->n * sizeof(double));
    s->factor->ops->solve(s->factor, s->scratch);
    double growth = gs_dot(s->trial, s->scratch, s->n), decrement = 1 / growth;
    for (size_t i = 0; i < s->n; i++)
        s->scratch[i] /= growth;
    *is_unbounded = decrement < 1e-12 * gs_decrement_floor(s); /* too flat to probe */
    return *is_unbounded ? GS_OK : is_unbounded_along(s, s->scratch, decrement, is_unbounded, call);
}

/* How many times a parameter's variance exceeds what the reference curvature R alone would give
 * it. */
static double inflation(const gs_newton_state *s, size_t j) {
    const gs_factor *factor = s->factor;
    return factor->ops->inverse_diagonal(factor, j) * factor->ops->reference_diagonal(factor, j);
}

static double max_inflation(const gs_newton_state *s) {
    double largest = 0;
    for (size_t j = 0; j < s->n; j++)
        largest = fmax(largest, inflation(s, j));
    return largest;
}

/* Whether the point is so far out that the gradient may have underflowed. A zero step then does
 * not show a maximum. */
static bool has_curvature_vanished(const gs_newton_state *s) {
    return isfinite(s->options->min_unbounded_step) &&
           max_inflation(s) > pow(s->target->epsilon, -4);
}

gs_status gs_check_convergence(gs_newton_state *s, gs_call *call) {
    gs_maximum *best = s->best;
    double floor = gs_decrement_floor(s), min_unbounded_step = s->options->min_unbounded_step;
    bool is_small =
        s->decrement <
        fmax(s->target->is_exact ? noise_decrement * gs_newton_unit(s) : 0, 1e3 * floor);
    if (s->factor->is_damped) {
        /* Damping has shortened this step, so the previous step's length counts too. */
        bool is_moving =
            fmax(s->reference_length, s->previous_reference_length) > min_unbounded_step;
        if (is_moving && s->decrement < noise_decrement * gs_newton_unit(s))
            best->convergence = GS_UNBOUNDED;
        return GS_OK;
    }
    is_small |=
        s->was_blocked && s->decrement < noise_decrement * noise_decrement * gs_newton_unit(s);
    bool has_stalled = is_small && s->was_fresh && s->decrement > s->previous_decrement / 2;
    if (s->reference_length <= min_unbounded_step) {
        if (s->decrement <= gs_decrement_goal(s) || has_stalled)
            best->convergence = has_curvature_vanished(s) ? GS_UNBOUNDED : GS_CONVERGED;
    } else if (s->decrement < GS_VANISHED_DECREMENT * gs_newton_unit(s) + 100 * floor) {
        bool is_unbounded;
        GS_TRY(is_unbounded_along(s, s->step, s->decrement, &is_unbounded, call));
        if (!is_unbounded)
            GS_TRY(is_flattest_direction_unbounded(s, &is_unbounded, call));
        if (is_unbounded || has_stalled)
            best->convergence = is_unbounded ? GS_UNBOUNDED : GS_CONVERGED;
    }
    return GS_OK;
}

/* A parameter is unbounded if its variance has grown far beyond the reference's, and the step
 * still moves it. */
void gs_mark_unbounded(gs_newton_state *s) {
    double min_inflation = fmin(1e3, max_inflation(s)), largest = 0;
    for (size_t j = 0; j < s->n; j++) {
        s->best->is_unbounded[j] = !(inflation(s, j) < min_inflation);
        s->trial[j] = fabs(s->step[j]) * sqrt(s->factor->ops->reference_diagonal(s->factor, j));
        largest = fmax(largest, s->best->is_unbounded[j] ? s->trial[j] : 0);
    }
    for (size_t j = 0; j < s->n; j++)
        s->best->is_unbounded[j] &= !(s->trial[j] < 0.01 * largest);
}
