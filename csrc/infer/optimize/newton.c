/* The iteration of Newton's method. newton_state.h defines a step's decrement and reference length.
 * A curvature that is costly to compute is kept, with L-BFGS corrections, for as long as the steps
 * converge fast. Convergence is only ever decided with a fresh curvature, which is one computed at
 * the current point. */
#include "infer/optimize/newton.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "infer/optimize/convergence.h"
#include "linalg/host/dense.h"

/* An old curvature is kept only while each step divides the decrement by this. No step does so on
 * the way to a maximum at infinity. */
static const double min_reduction = 3;

/* With an inexact curvature, a step's reference length is at most this number times the target's
 * `rows` times the options' `min_unbounded_step`. */
static const double max_step_per_row = 10;

enum { MAX_HALVINGS = 60 };

gs_maximum gs_maximum_alloc(gs_arena *arena, size_t size) {
    gs_maximum maximum = {.convergence = GS_UNFINISHED};
    maximum.point = gs_arena_doubles(arena, size);
    maximum.is_unbounded = gs_arena_alloc(arena, size, sizeof(bool));
    return maximum;
}

static gs_status update_factor(gs_newton_state *s, gs_call *call) {
    GS_TRY(s->factor->ops->update(s->factor, s->best->point, !s->options->lasso, call));
    s->is_fresh = true;
    if (s->target->is_exact || s->decrement > 1 ||
        s->reference_length > s->options->min_unbounded_step)
        s->lbfgs.count = 0;
    return GS_OK;
}

static gs_status find_step(gs_newton_state *s, gs_call *call) {
    gs_factor *factor = s->factor;
    memcpy(s->step, s->gradient, s->n * sizeof(double));
    if (s->options->lasso)
        GS_TRY(factor->ops->lasso_step(factor, s->best->point, s->gradient, s->options->lasso,
                                       gs_decrement_goal(s), s->step, call));
    else
        gs_lbfgs_solve(&s->lbfgs, factor, !s->is_fresh, s->step);
    s->decrement = gs_dot(s->gradient, s->step, s->n) - gs_lasso_cost(s, 1);
    factor->ops->multiply_reference(factor, s->step, s->scratch);
    s->reference_length = gs_dot(s->step, s->scratch, s->n);
    return GS_OK;
}

/* On the way to infinity every fresh step is the same, and divides the decrement by e. This returns
 * how many to take at once. It stops short of where gs_check_convergence decides, so that the
 * finite parameters can settle again. The floor may rise as fast as the decrement falls. */
static double steps_at_once(const gs_newton_state *s) {
    const double max_steps = 16;
    double ratio = s->decrement / s->last_fresh_decrement, unit = gs_newton_unit(s);
    bool is_steady = s->is_fresh && !s->factor->is_damped &&
                     s->reference_length > s->options->min_unbounded_step &&
                     fabs(s->reference_length / s->last_fresh_length - 1) < 0.2 && ratio > 0.1 &&
                     ratio < 0.5 && s->decrement < unit;
    if (!s->options->extrapolates || !is_steady)
        return 1;
    double remaining = fmin(log(s->decrement / (GS_VANISHED_DECREMENT * unit)),
                            log(s->decrement / (100 * gs_decrement_floor(s))) / 2);
    return fmax(1, fmin(remaining - 1, max_steps));
}

static void move_to_trial(gs_newton_state *s, double value) {
    gs_lbfgs_add(&s->lbfgs, s->best->point, s->gradient, s->trial, s->trial_gradient);
    s->best->value = value;
    memcpy(s->best->point, s->trial, s->n * sizeof(double));
    memcpy(s->gradient, s->trial_gradient, s->n * sizeof(double));
}

/* If the step exceeds `max_moves`, this tries it with those entries cut short. That fails where the
 * entries are large because they cancel. */
static gs_status try_clipped_step(gs_newton_state *s, bool *moved, gs_call *call) {
    const double *max_moves = s->options->max_moves;
    bool is_clipped = false;
    for (size_t j = 0; j < s->n; j++) {
        s->scratch[j] = fmax(-max_moves[j], fmin(s->step[j], max_moves[j]));
        is_clipped |= s->scratch[j] != s->step[j];
    }
    double slope = is_clipped ? gs_dot(s->gradient, s->scratch, s->n) : 0, value;
    if (!(slope > gs_value_noise(s)))
        return GS_OK;
    GS_TRY(gs_evaluate_along(s, s->scratch, 1, &value, call));
    *moved = value - s->best->value >= slope / 4 &&
             isfinite(gs_dot(s->trial_gradient, s->scratch, s->n));
    if (*moved)
        move_to_trial(s, value);
    return GS_OK;
}

/* Halves the step until the value rises by Armijo's rule, to within its rounding error. */
static gs_status take_step(gs_newton_state *s, int max_halvings, bool *moved, gs_call *call) {
    gs_maximum *best = s->best;
    double noise = gs_value_noise(s);
    /* Where the curvature has all but vanished, halving alone would take too long to shorten the
     * step. */
    double length = steps_at_once(s),
           max_length = 1e3 * sqrt(gs_value_size(s) / s->reference_length), value = 0;
    /* An inexact curvature can send a step far along a plateau, from which the way back is slow. */
    if (!s->target->is_exact)
        length = fmin(1, sqrt(max_step_per_row * s->target->rows * s->options->min_unbounded_step /
                              s->reference_length));
    *moved = s->was_blocked = false;
    if (s->options->max_moves && length <= 1)
        GS_TRY(try_clipped_step(s, moved, call));
    if (*moved)
        return GS_OK;
    for (int i = 0; !*moved && i <= max_halvings; i++) {
        s->was_blocked = i > 10;
        GS_TRY(gs_evaluate_along(s, s->step, length, &value, call));
        double gain = value - best->value - gs_lasso_cost(s, length);
        *moved = gain >= 1e-4 * length * s->decrement - noise &&
                 isfinite(gs_dot(s->trial_gradient, s->step, s->n));
        length = fmin(length / 2, max_length);
    }
    if (*moved)
        move_to_trial(s, value);
    return GS_OK;
}

static gs_status begin(gs_newton_state *s, gs_call *call) {
    const gs_target *target = s->target;
    gs_maximum *best = s->best;
    GS_TRY(target->evaluate(target->model, 1, best->point, &best->value, s->gradient, call));
    if (!isfinite(best->value))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "no starting values were found that give every row a possible mean and a "
                       "finite likelihood; check the offset, or add an intercept");
    GS_TRY(s->factor->ops->start(s->factor, best->point, call));
    if (s->options->lasso || !target->is_costly ||
        !gs_factor_is_accurate(s->factor, target->epsilon))
        GS_TRY(update_factor(s, call));
    return find_step(s, call);
}

/* Finds the next step, on a fresh curvature unless the old one still serves. */
static gs_status prepare_next_step(gs_newton_state *s, bool moved, gs_call *call) {
    s->previous_decrement = s->decrement;
    s->previous_reference_length = s->reference_length;
    if (s->is_fresh) {
        s->last_fresh_decrement = s->decrement;
        s->last_fresh_length = s->reference_length;
    }
    s->was_fresh = s->is_fresh;
    s->is_fresh = false;
    if (moved && s->target->is_costly && !s->options->lasso && !s->factor->is_damped) {
        GS_TRY(find_step(s, call));
        if (s->decrement < s->previous_decrement / min_reduction &&
            s->decrement > gs_decrement_goal(s) / 4)
            return GS_OK;
    }
    GS_TRY(update_factor(s, call));
    return find_step(s, call);
}

/* The last step is too short to change the curvature, and it squares the error that is left. If it
 * is also too short to change the value, it is taken without another pass over the data. */
static gs_status take_last_step(gs_newton_state *s, gs_call *call) {
    bool moved;
    if (!s->target->has_no_boundary || s->options->lasso ||
        !(s->decrement < DBL_EPSILON * fabs(s->best->value)))
        return take_step(s, 0, &moved, call);
    for (size_t j = 0; j < s->n; j++)
        s->best->point[j] += s->step[j];
    return GS_OK;
}

static gs_status iterate(gs_newton_state *s, gs_call *call) {
    gs_maximum *best = s->best;
    bool was_unbounded = best->convergence == GS_UNBOUNDED;
    best->convergence = GS_UNFINISHED;
    GS_TRY(begin(s, call));
    bool moved = true;
    for (size_t steps = 0;; steps++, best->steps++) {
        if (steps == s->options->max_steps && !s->is_fresh)
            GS_TRY(prepare_next_step(s, false, call));
        if (s->is_fresh)
            GS_TRY(gs_check_convergence(s, call));
        if (best->convergence != GS_UNFINISHED || steps == s->options->max_steps ||
            (!moved && s->was_fresh))
            break;
        GS_TRY(take_step(s, MAX_HALVINGS, &moved, call));
        GS_TRY(prepare_next_step(s, moved, call));
    }
    if (best->convergence == GS_UNBOUNDED && !was_unbounded)
        gs_mark_unbounded(s);
    if (was_unbounded)
        best->convergence = GS_UNBOUNDED;
    return best->convergence == GS_CONVERGED ? take_last_step(s, call) : GS_OK;
}

gs_status gs_maximise(const gs_target *target, const gs_newton_options *options, gs_factor *factor,
                      gs_maximum *maximum, gs_call *call) {
    size_t n = target->size;
    gs_arena arena = {0};
    gs_newton_state s = {
        .target = target, .options = options, .n = n, .factor = factor, .best = maximum};
    s.gradient = gs_arena_doubles(&arena, n);
    s.step = gs_arena_doubles(&arena, n);
    s.trial = gs_arena_doubles(&arena, n);
    s.trial_gradient = gs_arena_doubles(&arena, n);
    s.scratch = gs_arena_doubles(&arena, n);
    s.lbfgs = gs_lbfgs_alloc(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = iterate(&s, call);
    gs_arena_free(&arena);
    return status;
}
