#include "infer/optimize/convergence.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

/* Below this decrement, an exact step that fails to halve it has met rounding noise. */
static const double noise_decrement = 1e-4;

/* A far outlier looks like a way to infinity for a while, so that verdict waits until here. */
static const double vanished_decrement = 1e-18;

/* Well past a maximum the density falls as the curvature says. Toward infinity it stays level. */
static gs_status is_escaping(gs_newton_state *s, const double *direction, double decrement,
                             bool *escaping, gs_call *call) {
    double length = 16 * fmax(1, 8 * sqrt(gs_decrement_floor(s) / decrement)), value;
    GS_TRY(gs_evaluate_along(s, direction, length, &value, call));
    double slope = gs_dot(s->trial_gradient, direction, s->n);
    *escaping = isfinite(value) && slope > -length * decrement / 4;
    return GS_OK;
}

/* After an overshoot, the decrement is all noise from the directions that have converged. One round
 * of inverse iteration leaves those out. */
static gs_status is_flattest_part_escaping(gs_newton_state *s, bool *escaping, gs_call *call) {
    for (size_t i = 0; i < s->n; i++)
        s->flattest[i] = gs_dot(s->reference + i * s->n, s->step, s->n) / s->travel;
    memcpy(s->trial, s->flattest, s->n * sizeof(double));
    gs_cholesky_solve(s->best->factor, s->n, s->flattest);
    double growth = gs_dot(s->trial, s->flattest, s->n), decrement = 1 / growth;
    for (size_t i = 0; i < s->n; i++)
        s->flattest[i] /= growth;
    *escaping = decrement < 1e-12 * gs_decrement_floor(s); /* too flat to probe */
    return *escaping ? GS_OK : is_escaping(s, s->flattest, decrement, escaping, call);
}

/* How many times a parameter's variance exceeds what the reference alone would give it. */
static double inflation(const gs_newton_state *s, size_t j) {
    const double *row = s->best->root + j * s->n;
    return gs_dot(row, row, s->n) * s->reference[j * s->n + j];
}

static double max_inflation(const gs_newton_state *s) {
    double most = 0;
    for (size_t j = 0; j < s->n; j++)
        most = fmax(most, inflation(s, j));
    return most;
}

/* So far out that the gradient may have underflowed, which leaves no step to go by. */
static bool has_escaped(const gs_newton_state *s) {
    return isfinite(s->rules->min_escape) && max_inflation(s) > pow(s->target->epsilon, -4);
}

gs_status gs_judge(gs_newton_state *s, gs_call *call) {
    gs_maximum *best = s->best;
    double floor = gs_decrement_floor(s), min_escape = s->rules->min_escape;
    bool is_small =
        s->decrement <
        fmax(s->target->is_exact ? noise_decrement * gs_ascent_unit(s) : 0, 1e3 * floor);
    if (best->is_flat) {
        /* Damping has shortened this step, so the one that led here counts too. */
        bool is_moving = fmax(s->travel, s->previous_travel) > min_escape;
        if (is_moving && s->decrement < noise_decrement * gs_ascent_unit(s))
            best->outcome = GS_UNBOUNDED;
        return GS_OK;
    }
    is_small |=
        s->was_blocked && s->decrement < noise_decrement * noise_decrement * gs_ascent_unit(s);
    bool has_stalled = is_small && s->was_fresh && s->decrement > s->previous_decrement / 2;
    if (s->travel <= min_escape) {
        if (s->decrement <= gs_decrement_goal(s) || has_stalled)
            best->outcome = has_escaped(s) ? GS_UNBOUNDED : GS_CONVERGED;
    } else if (s->decrement < vanished_decrement * gs_ascent_unit(s) + 100 * floor) {
        bool escaping;
        GS_TRY(is_escaping(s, s->step, s->decrement, &escaping, call));
        if (!escaping)
            GS_TRY(is_flattest_part_escaping(s, &escaping, call));
        if (escaping || has_stalled)
            best->outcome = escaping ? GS_UNBOUNDED : GS_CONVERGED;
    }
    return GS_OK;
}

/* Those that the step moves, of the ones whose variance has grown far beyond the reference's. */
void gs_mark_runaways(gs_newton_state *s) {
    double min_inflation = fmin(1e3, max_inflation(s)), largest = 0;
    for (size_t j = 0; j < s->n; j++) {
        s->best->is_unbounded[j] = !(inflation(s, j) < min_inflation);
        s->trial[j] = fabs(s->step[j]) * sqrt(s->reference[j * s->n + j]);
        largest = fmax(largest, s->best->is_unbounded[j] ? s->trial[j] : 0);
    }
    for (size_t j = 0; j < s->n; j++)
        s->best->is_unbounded[j] &= !(s->trial[j] < 0.01 * largest);
}
