/* A step d is measured twice. Its decrement d'Hd, by the curvature here, is its squared length in
 * standard errors. Its travel d'Rd, by the reference, says how far it moves the fit. Near a maximum
 * both vanish. On the way to infinity the decrement vanishes, while the travel does not.
 *
 * A costly curvature is kept, and corrected by secants, for as long as that gains fast. Every
 * verdict comes from a fresh one. */
#include "infer/newton.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "infer/lasso.h"
#include "infer/secants.h"
#include "linalg/host/dense.h"

/* Below this decrement, an exact step that fails to halve it has met rounding noise. */
static const double noise_decrement = 1e-4;

/* A far outlier looks like a way to infinity for a while, so that verdict waits until here. */
static const double vanished_decrement = 1e-18;

/* A step from a factor with this relative error still gains three digits. */
static const double most_factor_error = 1e-3;

/* Past this amplification, even the target's own factor has lost a direction. */
static const double most_amplification = 1e27;

/* A step on an old curvature must divide the decrement by this. Toward infinity, none does. */
static const double least_gain = 3;

/* The most that a step on a stand-in curvature travels, in least escapes for each row. */
static const double most_escapes = 10;

enum { MOST_HALVINGS = 60 };

typedef struct {
    const gs_target *target;
    const gs_search_rules *rules;
    size_t n;
    gs_maximum *best;
    double *gradient, *step, *trial, *trial_gradient, *flattest, *curvature;
    const double *reference;
    gs_secants secants;
    gs_lasso lasso;
    bool is_fresh, was_fresh; /* the factor is that of this point, and was that of the last */
    bool was_blocked;         /* the last step had to be cut to next to nothing */
    double decrement, travel, previous_decrement, previous_travel;
} search;

gs_maximum gs_maximum_take(gs_arena *arena, size_t size) {
    gs_maximum maximum = {.outcome = GS_UNFINISHED};
    maximum.point = gs_arena_doubles(arena, size);
    maximum.factor = gs_arena_doubles(arena, size * size);
    maximum.root = gs_arena_doubles(arena, size * size);
    maximum.runs_away = gs_arena_take(arena, size, sizeof(bool));
    return maximum;
}

static gs_status invert_factor(search *s, gs_call *call) {
    gs_maximum *best = s->best;
    GS_TRY(gs_inverse_root(best->root, best->factor, s->n, call));
    best->amplification = gs_amplification(best->factor, best->root, s->n);
    best->has_factor = true;
    return GS_OK;
}

/* Factors matrix + share * reference. */
static gs_status factor_sum(search *s, const double *matrix, double share, gs_call *call) {
    for (size_t at = 0; at < s->n * s->n; at++)
        s->best->factor[at] = matrix[at] + (share > 0 ? share * s->reference[at] : 0);
    GS_TRY(gs_cholesky(s->best->factor, s->n, s->target->rank_tolerance / 4, call));
    s->best->is_precise = false;
    return invert_factor(s, call);
}

static bool is_factor_sound(const search *s) {
    return s->best->amplification * s->target->epsilon < most_factor_error;
}

static gs_status refresh(search *s, gs_call *call) {
    const gs_target *target = s->target;
    gs_maximum *best = s->best;
    GS_TRY(target->curvature(target->model, best->point, s->curvature, call));
    GS_TRY(factor_sum(s, s->curvature, 0, call));
    if (target->factor && !is_factor_sound(s)) {
        GS_TRY(target->factor(target->model, best->point, best->factor, call));
        GS_TRY(invert_factor(s, call));
        best->is_precise = true;
    }
    best->is_flat = !s->rules->lasso && !(best->amplification < most_amplification);
    double damping = target->rank_tolerance;
    while (best->is_flat && !(best->amplification < most_amplification) && damping < 100) {
        GS_TRY(factor_sum(s, s->curvature, damping, call));
        damping *= 100;
    }
    s->is_fresh = true;
    if (target->is_exact || s->decrement > 1 || s->travel > s->rules->least_escape)
        s->secants.count = 0;
    return GS_OK;
}

static double lasso_cost(const search *s, double length) {
    return s->rules->lasso ? gs_lasso_cost(&s->lasso, s->step, length) : 0;
}

static double travel_of(const search *s, const double *direction) {
    double travel = 0;
    for (size_t i = 0; i < s->n; i++)
        travel += direction[i] * gs_dot(s->reference + i * s->n, direction, s->n);
    return travel;
}

static gs_status find_step(search *s, gs_call *call) {
    memcpy(s->step, s->gradient, s->n * sizeof(double));
    if (s->rules->lasso)
        GS_TRY(gs_lasso_step(&s->lasso, s->step, call));
    else
        gs_secants_solve(&s->secants, s->best->factor, !s->is_fresh, s->step);
    s->decrement = gs_dot(s->gradient, s->step, s->n) - (lasso_cost(s, 1) - lasso_cost(s, 0));
    s->travel = travel_of(s, s->step);
    return GS_OK;
}

/* The decrement of a step of one standard error. */
static double unit(const search *s) {
    return s->target->has_dispersion ? 2 * fabs(s->best->value) / s->target->rows : 1;
}

/* The squared length of the point's own terms, as a decrement. Each is rounded before they cancel.
 */
static double point_size(const search *s) {
    double size = 0;
    for (size_t j = 0; j < s->n; j++) {
        const double *row = s->best->factor + j * s->n;
        double entry = s->best->point[j] - (j == 0 ? s->target->origin : 0);
        size += entry * entry * gs_dot(row, row, j + 1);
    }
    return size;
}

static double value_size(const search *s) {
    return fabs(s->best->value) + s->target->rows * unit(s);
}

/* The decrement that rounding alone can cause: in the sums, in the point, and in the solve. */
static double decrement_floor(const search *s) {
    const gs_maximum *best = s->best;
    double solve = best->is_flat || s->rules->lasso ? 0 : best->amplification * unit(s);
    double size = value_size(s) + point_size(s) + (isfinite(solve) ? solve : 0);
    return 16 * s->target->epsilon * s->target->epsilon * size;
}

static gs_status evaluate_along(search *s, const double *direction, double length, double *value,
                                gs_call *call) {
    for (size_t j = 0; j < s->n; j++)
        s->trial[j] = s->best->point[j] + length * direction[j];
    return s->target->evaluate(s->target->model, 1, s->trial, value, s->trial_gradient, call);
}

/* Halves the step until the value rises by Armijo's rule, give or take its rounding error. */
static gs_status take_step(search *s, int most_halvings, bool *moved, gs_call *call) {
    gs_maximum *best = s->best;
    double epsilon = s->target->epsilon, size = point_size(s);
    double noise = 4 * epsilon * (value_size(s) + sqrt(size * unit(s)) + epsilon * size);
    /* Where the curvature has all but vanished, the full step is too long for halving to mend. */
    double length = 1, sane_length = 1e3 * sqrt(value_size(s) / s->travel), value = 0;
    /* A stand-in can send a step far along a plateau, from which the way back is slow. */
    if (!s->target->is_exact)
        length = fmin(1, sqrt(most_escapes * s->target->rows * s->rules->least_escape / s->travel));
    *moved = false;
    for (int i = 0; !*moved && i <= most_halvings; i++) {
        s->was_blocked = i > 10;
        GS_TRY(evaluate_along(s, s->step, length, &value, call));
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

/* Well past a maximum the density falls as the curvature says. Toward infinity it stays level. */
static gs_status is_escaping(search *s, const double *direction, double decrement, bool *escaping,
                             gs_call *call) {
    double length = 16 * fmax(1, 8 * sqrt(decrement_floor(s) / decrement)), value;
    GS_TRY(evaluate_along(s, direction, length, &value, call));
    double slope = gs_dot(s->trial_gradient, direction, s->n);
    *escaping = isfinite(value) && slope > -length * decrement / 4;
    return GS_OK;
}

/* After an overshoot, the decrement is all noise from the directions that have converged. One round
 * of inverse iteration leaves those out. */
static gs_status is_flattest_part_escaping(search *s, bool *escaping, gs_call *call) {
    for (size_t i = 0; i < s->n; i++)
        s->flattest[i] = gs_dot(s->reference + i * s->n, s->step, s->n) / s->travel;
    memcpy(s->trial, s->flattest, s->n * sizeof(double));
    gs_cholesky_solve(s->best->factor, s->n, s->flattest);
    double growth = gs_dot(s->trial, s->flattest, s->n), decrement = 1 / growth;
    for (size_t i = 0; i < s->n; i++)
        s->flattest[i] /= growth;
    *escaping = decrement < 1e-12 * decrement_floor(s); /* too flat to probe */
    return *escaping ? GS_OK : is_escaping(s, s->flattest, decrement, escaping, call);
}

static double goal(const search *s) {
    return fmax(s->rules->tolerance * s->rules->tolerance * unit(s), decrement_floor(s));
}

/* How many times a parameter's variance exceeds what the reference alone would give it. */
static double inflation(const search *s, size_t j) {
    const double *row = s->best->root + j * s->n;
    return gs_dot(row, row, s->n) * s->reference[j * s->n + j];
}

static double most_inflation(const search *s) {
    double most = 0;
    for (size_t j = 0; j < s->n; j++)
        most = fmax(most, inflation(s, j));
    return most;
}

/* So far out that the gradient may have underflowed, which leaves no step to go by. */
static bool has_escaped(const search *s) {
    return isfinite(s->rules->least_escape) && most_inflation(s) > pow(s->target->epsilon, -4);
}

static gs_status judge(search *s, gs_call *call) {
    gs_maximum *best = s->best;
    double floor = decrement_floor(s), least_escape = s->rules->least_escape;
    bool is_small =
        s->decrement < fmax(s->target->is_exact ? noise_decrement * unit(s) : 0, 1e3 * floor);
    if (best->is_flat) {
        /* Damping has shortened this step, so the one that led here counts too. */
        bool is_moving = fmax(s->travel, s->previous_travel) > least_escape;
        if (is_moving && s->decrement < noise_decrement * unit(s))
            best->outcome = GS_UNBOUNDED;
        return GS_OK;
    }
    is_small |= s->was_blocked && s->decrement < noise_decrement * noise_decrement * unit(s);
    bool has_stalled = is_small && s->was_fresh && s->decrement > s->previous_decrement / 2;
    if (s->travel <= least_escape) {
        if (s->decrement <= goal(s) || has_stalled)
            best->outcome = has_escaped(s) ? GS_UNBOUNDED : GS_CONVERGED;
    } else if (s->decrement < vanished_decrement * unit(s) + 100 * floor) {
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
static void mark_runaways(search *s) {
    double least_inflation = fmin(1e3, most_inflation(s)), largest = 0;
    for (size_t j = 0; j < s->n; j++) {
        s->best->runs_away[j] = !(inflation(s, j) < least_inflation);
        s->trial[j] = fabs(s->step[j]) * sqrt(s->reference[j * s->n + j]);
        largest = fmax(largest, s->best->runs_away[j] ? s->trial[j] : 0);
    }
    for (size_t j = 0; j < s->n; j++)
        s->best->runs_away[j] &= !(s->trial[j] < 0.01 * largest);
}

static gs_status begin(search *s, gs_arena *arena, gs_call *call) {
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
static gs_status look_ahead(search *s, bool moved, gs_call *call) {
    s->previous_decrement = s->decrement;
    s->previous_travel = s->travel;
    s->was_fresh = s->is_fresh;
    s->is_fresh = false;
    if (moved && s->target->is_costly && !s->rules->lasso && !s->best->is_flat) {
        GS_TRY(find_step(s, call));
        if (s->decrement < s->previous_decrement / least_gain && s->decrement > goal(s) / 4)
            return GS_OK;
    }
    GS_TRY(refresh(s, call));
    return find_step(s, call);
}

/* It is too short to change the curvature, and squares what error is left. Where it is also too
 * short for the value to show, a pass over the data would tell nothing. */
static gs_status take_last_step(search *s, gs_call *call) {
    bool moved;
    if (!s->target->has_no_wall || s->rules->lasso ||
        !(s->decrement < DBL_EPSILON * fabs(s->best->value)))
        return take_step(s, 0, &moved, call);
    for (size_t j = 0; j < s->n; j++)
        s->best->point[j] += s->step[j];
    return GS_OK;
}

static gs_status iterate(search *s, gs_arena *arena, gs_call *call) {
    gs_maximum *best = s->best;
    bool was_unbounded = best->outcome == GS_UNBOUNDED;
    best->outcome = GS_UNFINISHED;
    GS_TRY(begin(s, arena, call));
    bool moved = true;
    for (size_t steps = 0;; steps++, best->steps++) {
        if (steps == s->rules->most_steps && !s->is_fresh)
            GS_TRY(look_ahead(s, false, call));
        if (s->is_fresh)
            GS_TRY(judge(s, call));
        if (best->outcome != GS_UNFINISHED || steps == s->rules->most_steps ||
            (!moved && s->was_fresh))
            break;
        GS_TRY(take_step(s, MOST_HALVINGS, &moved, call));
        GS_TRY(look_ahead(s, moved, call));
    }
    if (best->outcome == GS_UNBOUNDED && !was_unbounded)
        mark_runaways(s);
    if (was_unbounded)
        best->outcome = GS_UNBOUNDED;
    return best->outcome == GS_CONVERGED ? take_last_step(s, call) : GS_OK;
}

gs_status gs_maximise(const gs_target *target, const gs_search_rules *rules, gs_maximum *maximum,
                      gs_call *call) {
    size_t n = target->size;
    gs_arena arena = {0};
    search s = {.target = target, .rules = rules, .n = n, .best = maximum};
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
