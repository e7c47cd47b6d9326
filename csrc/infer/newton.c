#include "infer/newton.h"

#include <math.h>
#include <string.h>

#include "linalg/dense.h"

/* A step d is measured twice. Its decrement d'Hd, by the curvature here, is its squared length in
 * standard errors. Its travel d'Rd, by the curvature at the start, says how far it moves the fit.
 * Near a maximum both vanish. On the way to infinity the decrement vanishes, while every step still
 * moves some linear predictor by about 1. */
static const double still_travel = 0.1; /* in the target's unit_travel */

/* Below this decrement, a step that fails to halve it has met rounding noise. */
static const double noise_decrement = 1e-4;

/* A far outlier looks like a way to infinity for a while, so that verdict waits until here. */
static const double vanished_decrement = 1e-18;

enum { MOST_HALVINGS = 60 };

typedef struct {
    const gs_target *target;
    size_t n;
    gs_maximum *best;
    double *gradient, *step, *trial, *trial_gradient;
    double *reference, *curvature, *factor;
    double decrement, travel, previous_decrement, previous_travel;
    bool is_flat; /* the curvature has lost a direction that the reference has */
} search;

/* Factors curvature + share * reference, without the parameters known to be aliased. */
static gs_status factor_sum(search *s, const double *curvature, double share, double tolerance,
                            gs_call *call) {
    size_t n = s->n;
    for (size_t i = 0; i < n; i++) {
        bool is_kept = s->best->standing[i] != GS_ALIASED;
        for (size_t at = i * n; at <= i * n + i; at++)
            s->factor[at] = is_kept ? curvature[at] + share * s->reference[at] : 0;
    }
    return gs_cholesky(s->factor, n, tolerance, call);
}

/* A small column that is the difference of large ones has a pivot made of their rounding errors,
 * however large beside its own diagonal entry. Column j of the inverse root holds the combination
 * that leaves pivot j, over that pivot's root. Gives the first such column, or n. */
static size_t first_noisy_pivot(search *s, const double *root) {
    size_t n = s->n, first = 0;
    double *noise = s->trial;
    memset(noise, 0, n * sizeof *noise);
    for (size_t i = 0; i < n; i++)
        for (size_t j = i; j < n; j++)
            noise[j] += root[i * n + j] * root[i * n + j] * s->reference[i * n + i];
    while (first < n && !(noise[first] * s->target->rank_tolerance >= 1))
        first++;
    return first;
}

/* Factors the reference, and marks the aliased parameters. */
static gs_status factor_reference(search *s, gs_call *call) {
    gs_standing *standing = s->best->standing;
    for (;;) {
        GS_TRY(factor_sum(s, s->reference, 0, s->target->rank_tolerance, call));
        GS_TRY(gs_inverse_root(s->best->root, s->factor, s->n, call));
        size_t noisy = first_noisy_pivot(s, s->best->root);
        for (size_t j = 0; j < noisy; j++) /* a noisy pivot spoils those after it */
            if (gs_is_dropped(s->factor, s->n, j))
                standing[j] = GS_ALIASED;
        if (noisy == s->n)
            return GS_OK;
        standing[noisy] = GS_ALIASED;
    }
}

static gs_status factor_damped(search *s, double damping, bool *is_singular, gs_call *call) {
    GS_TRY(factor_sum(s, s->curvature, damping, s->target->rank_tolerance / 4, call));
    *is_singular = false;
    for (size_t j = 0; j < s->n; j++)
        *is_singular |= s->best->standing[j] != GS_ALIASED && gs_is_dropped(s->factor, s->n, j);
    return GS_OK;
}

static gs_status factor_curvature(search *s, gs_call *call) {
    GS_TRY(s->target->curvature(s->target->model, s->best->point, s->curvature, call));
    GS_TRY(factor_damped(s, 0, &s->is_flat, call));
    bool is_singular = s->is_flat;
    double damping = s->target->rank_tolerance;
    while (is_singular && damping < 100) {
        GS_TRY(factor_damped(s, damping, &is_singular, call));
        damping *= 100;
    }
    return GS_OK;
}

static void find_step(search *s) {
    s->previous_decrement = s->decrement;
    s->previous_travel = s->travel;
    memcpy(s->step, s->gradient, s->n * sizeof(double));
    gs_cholesky_solve(s->factor, s->n, s->step);
    s->decrement = gs_dot(s->gradient, s->step, s->n);
    s->travel = 0;
    for (size_t i = 0; i < s->n; i++)
        s->travel += s->step[i] * gs_dot(s->reference + i * s->n, s->step, s->n);
}

/* Halves the step until the value rises by Armijo's rule, give or take its rounding error. */
static gs_status take_step(search *s, bool *moved, gs_call *call) {
    gs_maximum *best = s->best;
    double noise = 4 * s->target->epsilon * fabs(best->value);
    /* Where the curvature has all but vanished, the full step is too long for halving to mend. */
    double length = 1, sane_length = 1e3 * sqrt((1 + fabs(best->value)) / s->travel);
    *moved = false;
    for (int i = 0; !*moved && i < MOST_HALVINGS; i++) {
        for (size_t j = 0; j < s->n; j++)
            s->trial[j] = best->point[j] + length * s->step[j];
        double value;
        GS_TRY(s->target->evaluate(s->target->model, 1, s->trial, &value, s->trial_gradient, call));
        *moved = value >= best->value + 1e-4 * length * s->decrement - noise;
        if (*moved) {
            best->value = value;
            memcpy(best->point, s->trial, s->n * sizeof(double));
            memcpy(s->gradient, s->trial_gradient, s->n * sizeof(double));
        }
        length = fmin(length / 2, sane_length);
    }
    return GS_OK;
}

/* The decrement that rounding alone can cause, in the sums and in the point itself. */
static double decrement_floor(const search *s) {
    double size = (double)s->n + fabs(s->best->value);
    for (size_t j = 0; j < s->n; j++)
        size += s->best->point[j] * s->best->point[j] * s->curvature[j * s->n + j];
    return 16 * s->target->epsilon * s->target->epsilon * size;
}

static gs_outcome judge(const search *s, double tolerance) {
    bool is_small = s->decrement < noise_decrement;
    double still = still_travel * s->target->unit_travel;
    if (s->is_flat) /* Damping has shortened this step, so the one that led here counts too. */
        return is_small && fmax(s->travel, s->previous_travel) > still ? GS_UNBOUNDED
                                                                       : GS_UNFINISHED;
    if (s->travel > still) {
        /* Toward infinity the decrement falls by e a step; toward a maximum, far faster. */
        bool is_creeping = is_small && s->decrement > s->previous_decrement / 10;
        bool has_vanished = s->decrement < vanished_decrement + decrement_floor(s);
        return is_creeping && has_vanished ? GS_UNBOUNDED : GS_UNFINISHED;
    }
    bool has_stalled = is_small && s->decrement > s->previous_decrement / 2;
    return s->decrement <= tolerance * tolerance || has_stalled ? GS_CONVERGED : GS_UNFINISHED;
}

static void mark_runaways(search *s) {
    double largest = 0;
    for (size_t j = 0; j < s->n; j++) {
        s->trial[j] = fabs(s->step[j]) * sqrt(s->reference[j * s->n + j]);
        largest = fmax(largest, s->trial[j]);
    }
    for (size_t j = 0; j < s->n; j++)
        if (s->trial[j] > 0.01 * largest)
            s->best->standing[j] = GS_RUNAWAY;
}

static gs_status iterate(search *s, double tolerance, size_t most_iterations, gs_call *call) {
    const gs_target *target = s->target;
    gs_maximum *best = s->best;
    GS_TRY(target->start(target->model, best->point, s->reference, call));
    GS_TRY(target->evaluate(target->model, 1, best->point, &best->value, s->gradient, call));
    GS_TRY(factor_reference(s, call));
    find_step(s);

    bool moved = true;
    while (moved && best->outcome == GS_UNFINISHED && best->iterations < most_iterations) {
        GS_TRY(take_step(s, &moved, call));
        best->iterations++;
        GS_TRY(factor_curvature(s, call));
        find_step(s);
        best->outcome = judge(s, tolerance);
    }
    if (best->outcome == GS_UNBOUNDED)
        mark_runaways(s);
    return gs_inverse_root(best->root, s->factor, s->n, call);
}

gs_status gs_maximise(const gs_target *target, double tolerance, size_t most_iterations,
                      gs_arena *arena, gs_maximum *maximum, gs_call *call) {
    size_t n = target->size;
    *maximum = (gs_maximum){.outcome = GS_UNFINISHED};
    maximum->point = gs_arena_doubles(arena, n);
    maximum->root = gs_arena_doubles(arena, n * n);
    maximum->standing = gs_arena_take(arena, n, sizeof(gs_standing));
    GS_TRY(gs_arena_check(arena, call));

    gs_arena scratch = {0};
    /* The root is not needed until the curvature is no longer. */
    search s = {.target = target, .n = n, .best = maximum, .curvature = maximum->root};
    s.gradient = gs_arena_doubles(&scratch, n);
    s.step = gs_arena_doubles(&scratch, n);
    s.trial = gs_arena_doubles(&scratch, n);
    s.trial_gradient = gs_arena_doubles(&scratch, n);
    s.reference = gs_arena_doubles(&scratch, n * n);
    s.factor = gs_arena_doubles(&scratch, n * n);
    gs_status status = gs_arena_check(&scratch, call);
    if (status == GS_OK)
        status = iterate(&s, tolerance, most_iterations, call);
    gs_arena_free(&scratch);
    return status;
}
