/* A costly curvature is kept, and corrected by secants, for as long as that gains fast. Every
 * verdict comes from a fresh one. */
#include "infer/optimize/newton.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "infer/optimize/convergence.h"
#include "linalg/host/dense.h"

/* A step from a factor with this relative error still gains three digits. */
static const double max_factor_error = 1e-3;

/* Past this amplification, even the target's own factor has lost a direction. */
static const double max_amplification = 1e27;

/* A step on an old curvature must divide the decrement by this. Toward infinity, none does. */
static const double min_gain = 3;

/* The most that a step on a stand-in curvature travels, in least escapes for each row. */
static const double max_escapes = 10;

enum { MAX_HALVINGS = 60 };

gs_maximum gs_maximum_take(gs_arena *arena, size_t size) {
    gs_maximum maximum = {.outcome = GS_UNFINISHED};
    maximum.point = gs_arena_doubles(arena, size);
    maximum.factor = gs_arena_doubles(arena, size * size);
    maximum.root = gs_arena_doubles(arena, size * size);
    maximum.is_unbounded = gs_arena_take(arena, size, sizeof(bool));
    return maximum;
}

static gs_status invert_factor(gs_newton_state *s, gs_call *call) {
    gs_maximum *best = s->best;
    GS_TRY(gs_inverse_root(best->root, best->factor, s->n, call));
    best->amplification = gs_error_amplification(best->factor, best->root, s->n);
    best->has_factor = true;
    return GS_OK;
}

/* Factors matrix + share * reference. */
static gs_status factor_sum(gs_newton_state *s, const double *matrix, double share, gs_call *call) {
    for (size_t at = 0; at < s->n * s->n; at++)
        s->best->factor[at] = matrix[at] + (share > 0 ? share * s->reference[at] : 0);
    GS_TRY(gs_cholesky(s->best->factor, s->n, s->target->rank_tolerance / 4, call));
    s->best->is_precise = false;
    return invert_factor(s, call);
}

static bool is_factor_sound(const gs_newton_state *s) {
    return s->best->amplification * s->target->epsilon < max_factor_error;
}

static gs_status refresh(gs_newton_state *s, gs_call *call) {
    const gs_target *target = s->target;
    gs_maximum *best = s->best;
    GS_TRY(target->curvature(target->model, best->point, s->curvature, call));
    GS_TRY(factor_sum(s, s->curvature, 0, call));
    if (target->factor && !is_factor_sound(s)) {
        GS_TRY(target->factor(target->model, best->point, best->factor, call));
        GS_TRY(invert_factor(s, call));
        best->is_precise = true;
    }
    best->is_flat = !s->rules->lasso && !(best->amplification < max_amplification);
    double damping = target->rank_tolerance;
    while (best->is_flat && !(best->amplification < max_amplification) && damping < 100) {
        GS_TRY(factor_sum(s, s->curvature, damping, call));
        damping *= 100;
    }
    s->is_fresh = true;
    if (target->is_exact || s->decrement > 1 || s->travel > s->rules->min_escape)
        s->secants.count = 0;
    return GS_OK;
}

static double lasso_cost(const gs_newton_state *s, double length) {
    return s->rules->lasso ? gs_lasso_cost(&s->lasso, s->step, length) : 0;
}

static gs_status find_step(gs_newton_state *s, gs_call *call) {
    memcpy(s->step, s->gradient, s->n * sizeof(double));
    if (s->rules->lasso)
        GS_TRY(gs_lasso_step(&s->lasso, s->step, call));
    else
        gs_secants_solve(&s->secants, s->best->factor, !s->is_fresh, s->step);
    s->decrement = gs_dot(s->gradient, s->step, s->n) - (lasso_cost(s, 1) - lasso_cost(s, 0));
    s->travel = 0;
    for (size_t i = 0; i < s->n; i++)
        s->travel += s->step[i] * gs_dot(s->reference + i * s->n, s->step, s->n);
    return GS_OK;
}

/* Halves the step until the value rises by Armijo's rule, give or take its rounding error. */
static gs_status take_step(gs_newton_state *s, int max_halvings, bool *moved, gs_call *call) {
    gs_maximum *best = s->best;
    double noise = gs_value_noise(s);
    /* Where the curvature has all but vanished, the full step is too long for halving to mend. */
    double length = 1, sane_length = 1e3 * sqrt(gs_value_size(s) / s->travel), value = 0;
    /* A stand-in can send a step far along a plateau, from which the way back is slow. */
    if (!s->target->is_exact)
        length = fmin(1, sqrt(max_escapes * s->target->rows * s->rules->min_escape / s->travel));
    *moved = false;
    for (int i = 0; !*moved && i <= max_halvings; i++) {
        s->was_blocked = i > 10;
        GS_TRY(gs_evaluate_along(s, s->step, length, &value, call));
        double gain = value - best->value - (lasso_cost(s, length) - lasso_cost(s, 0));
        *moved = gain >= 1e-4 * length * s->decrement - noise &&
                 isfinite(gs_dot(s->trial_gradient, s->step, s->n));
        length = fmin(length / 2, sane_length);
    }
    if (*moved) {
        gs_secants_add(&s->secants, best->point, s->gradient, s->trial, s->trial_gradient);
        best->value = value;
        memcpy(best->point, s->trial, s->n * sizeof(double));
        memcpy(s->gradient, s->trial_gradient, s->n * sizeof(double));
    }
    return GS_OK;
}

static gs_status begin(gs_newton_state *s, gs_arena *arena, gs_call *call) {
    const gs_target *target = s->target;
    gs_maximum *best = s->best;
    GS_TRY(target->evaluate(target->model, 1, best->point, &best->value, s->gradient, call));
    if (!isfinite(best->value))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "no starting values were found that give every row a possible mean and a "
                       "finite likelihood; check the offset, or add an intercept");
    if (!s->reference) {
        double *reference = gs_arena_doubles(arena, s->n * s->n);
        GS_TRY(gs_arena_check(arena, call));
        GS_TRY(target->curvature(target->model, best->point, reference, call));
        s->reference = reference;
    }
    if (!best->has_factor)
        GS_TRY(factor_sum(s, s->reference, 0, call));
    if (s->rules->lasso || !target->is_costly || !is_factor_sound(s))
        GS_TRY(refresh(s, call));
    return find_step(s, call);
}

/* Finds the next step, on a fresh curvature unless the old one still serves. */
static gs_status look_ahead(gs_newton_state *s, bool moved, gs_call *call) {
    s->previous_decrement = s->decrement;
    s->previous_travel = s->travel;
    s->was_fresh = s->is_fresh;
    s->is_fresh = false;
    if (moved && s->target->is_costly && !s->rules->lasso && !s->best->is_flat) {
        GS_TRY(find_step(s, call));
        if (s->decrement < s->previous_decrement / min_gain &&
            s->decrement > gs_decrement_goal(s) / 4)
            return GS_OK;
    }
    GS_TRY(refresh(s, call));
    return find_step(s, call);
}

/* It is too short to change the curvature, and squares what error is left. Where it is also too
 * short for the value to show, a pass over the data would tell nothing. */
static gs_status take_last_step(gs_newton_state *s, gs_call *call) {
    bool moved;
    if (!s->target->has_no_boundary || s->rules->lasso ||
        !(s->decrement < DBL_EPSILON * fabs(s->best->value)))
        return take_step(s, 0, &moved, call);
    for (size_t j = 0; j < s->n; j++)
        s->best->point[j] += s->step[j];
    return GS_OK;
}

static gs_status iterate(gs_newton_state *s, gs_arena *arena, gs_call *call) {
    gs_maximum *best = s->best;
    bool was_unbounded = best->outcome == GS_UNBOUNDED;
    best->outcome = GS_UNFINISHED;
    GS_TRY(begin(s, arena, call));
    bool moved = true;
    for (size_t steps = 0;; steps++, best->steps++) {
        if (steps == s->rules->max_steps && !s->is_fresh)
            GS_TRY(look_ahead(s, false, call));
        if (s->is_fresh)
            GS_TRY(gs_judge(s, call));
        if (best->outcome != GS_UNFINISHED || steps == s->rules->max_steps ||
            (!moved && s->was_fresh))
            break;
        GS_TRY(take_step(s, MAX_HALVINGS, &moved, call));
        GS_TRY(look_ahead(s, moved, call));
    }
    if (best->outcome == GS_UNBOUNDED && !was_unbounded)
        gs_mark_runaways(s);
    if (was_unbounded)
        best->outcome = GS_UNBOUNDED;
    return best->outcome == GS_CONVERGED ? take_last_step(s, call) : GS_OK;
}

gs_status gs_maximise(const gs_target *target, const gs_newton_options *rules, gs_maximum *maximum,
                      gs_call *call) {
    size_t n = target->size;
    gs_arena arena = {0};
    gs_newton_state s = {.target = target, .rules = rules, .n = n, .best = maximum};
    s.reference = rules->reference;
    s.gradient = gs_arena_doubles(&arena, n);
    s.step = gs_arena_doubles(&arena, n);
    s.trial = gs_arena_doubles(&arena, n);
    s.trial_gradient = gs_arena_doubles(&arena, n);
    s.flattest = gs_arena_doubles(&arena, n);
    s.curvature = gs_arena_doubles(&arena, n * n);
    s.secants = gs_secants_take(&arena, n);
    s.lasso = (gs_lasso){n, s.curvature, s.gradient, maximum->point, rules->lasso};
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = iterate(&s, &arena, call);
    gs_arena_free(&arena);
    return status;
}
