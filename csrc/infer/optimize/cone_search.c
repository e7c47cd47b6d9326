/* The curvature is the target's approximation plus a correction, which BFGS updates learn. */
#include "infer/optimize/cone_search.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

/* In standard errors. Within the first distance of the maximum, the Hessian is as good as that at
 * the maximum. Beyond the second it is computed again. Within the third, Newton's steps that no
 * longer shrink have met the rounding error. */
static const double near_enough = 2e-3, too_far = 2e-2, max_rounding = 2e-3;

/* In local coordinates: a step that makes the old curvature useless, and the longest step. */
static const double far_step = 0.25, max_local_step = 1e3;

static const double min_gain = 0.1; /* as a share of the gain that the slope promises */

enum { MAX_HALVINGS = 25, MAX_NEWTON_STEPS = 8, MAX_HESSIANS = 4, REFRESH_STEPS = 12 };

gs_cone_search gs_cone_search_new(const gs_cone_space *space, gs_arena *arena) {
    return (gs_cone_search){gs_cone_point_new(space, arena), gs_cone_hessian_new(space, arena),
                            gs_cone_step_new(space, arena),
                            gs_arena_doubles(arena, space->size * space->size)};
}

typedef struct {
    gs_cone_search *search;
    const gs_cone_target *target;
    double tolerance;
    size_t max_steps;
    gs_cone_point trial;
    double *corrected; /* the curvature with its correction */
    double *vectors[3];
    bool is_at_point; /* the target's last gradient was at the search's point */
} searcher;

static void place_trial(searcher *s, double fraction, const double *step) {
    const gs_cone_space *space = &s->target->space;
    memcpy(s->trial.point, s->search->at.point, space->size * sizeof *step);
    gs_add_multiple(s->trial.point, fraction, step, space->size);
    gs_snap_to_cones(space, s->trial.point, s->trial.ranks, &s->search->step.scratch);
}

static bool keeps_ranks(const searcher *s) {
    return memcmp(s->trial.ranks, s->search->at.ranks, s->target->space.count * sizeof(size_t)) ==
           0;
}

static gs_status evaluate_trial(searcher *s, gs_call *call) {
    s->is_at_point = false;
    return s->target->value(s->target->context, s->trial.point, &s->trial.value, call);
}

/* Afterwards `trial` holds the previous point and its gradient. */
static gs_status accept_trial(searcher *s, gs_call *call) {
    gs_cone_point *at = &s->search->at;
    const gs_cone_space *space = &s->target->space;
    for (size_t i = 0; i < space->size; i++) {
        double previous = at->point[i];
        at->point[i] = s->trial.point[i];
        s->trial.point[i] = previous;
        s->trial.gradient[i] = at->gradient[i];
    }
    memcpy(at->ranks, s->trial.ranks, space->count * sizeof *at->ranks);
    at->value = s->trial.value;
    s->is_at_point = true;
    return s->target->gradient(s->target->context, at->gradient, call);
}

static gs_status return_to_point(searcher *s, gs_call *call) {
    if (s->is_at_point)
        return GS_OK;
    place_trial(s, 0, s->search->at.point);
    GS_TRY(evaluate_trial(s, call));
    if (!isfinite(s->trial.value))
        return GS_FAIL(call, GS_ERROR_LINALG,
                       "the likelihood cannot be computed reliably near the estimates");
    return accept_trial(s, call);
}

/* Sets `fraction` to the share of the step that was taken, or to 0 if no share gains. */
static gs_status search_line(searcher *s, double *fraction, gs_call *call) {
    const gs_cone_point *at = &s->search->at;
    const gs_cone_step *step = &s->search->step;
    double slope = gs_dot(at->gradient, step->step, s->target->space.size);
    double noise = s->target->noise + 64 * DBL_EPSILON * fabs(at->value);
    double t = fmin(1, max_local_step / step->max_local);
    for (int round = 0; round < MAX_HALVINGS && isfinite(slope); round++) {
        place_trial(s, t, step->step);
        GS_TRY(evaluate_trial(s, call));
        double gain = s->trial.value - at->value;
        /* Far from the maximum, a likelihood in a variance is nothing like a parabola. */
        double wanted = (t * step->max_local > far_step ? 1e-6 : min_gain) * t * slope;
        *fraction = t;
        if (gain >= wanted - noise)
            return accept_trial(s, call);
        t *= isfinite(gain) ? fmin(fmax(t * slope / (2 * (t * slope - gain)), 0.2), 0.7) : 0.3;
        if (t * step->distance < 1e-3 * near_enough)
            break;
    }
    *fraction = 0;
    return return_to_point(s, call);
}

static gs_status reset_curvature(searcher *s, gs_call *call) {
    gs_cone_search *search = s->search;
    size_t n = s->target->space.size;
    GS_TRY(s->target->curvature(s->target->context, search->at.point, search->at.gradient, true,
                                search->curvature, call));
    memcpy(s->corrected, search->curvature, n * n * sizeof(double));
    s->is_at_point = false;
    return GS_OK;
}

/* The change of the gradient measures the curvature half way along the step. The change of the
 * target's approximation carries it to the end. */
static gs_status update_curvature(searcher *s, gs_call *call) {
    gs_cone_search *search = s->search;
    size_t n = s->target->space.size;
    double *step = s->vectors[0], *change = s->vectors[1], *product = s->vectors[2];
    for (size_t i = 0; i < n; i++)
        step[i] = search->at.point[i] - s->trial.point[i];
    for (size_t i = 0; i < n; i++)
        change[i] = s->trial.gradient[i] - search->at.gradient[i] -
                    gs_dot(search->curvature + i * n, step, n) / 2;
    gs_add_multiple(s->corrected, -1, search->curvature, n * n);
    GS_TRY(s->target->curvature(s->target->context, search->at.point, search->at.gradient, false,
                                search->curvature, call));
    gs_add_multiple(s->corrected, 1, search->curvature, n * n);
    for (size_t i = 0; i < n; i++) {
        change[i] += gs_dot(search->curvature + i * n, step, n) / 2;
        product[i] = gs_dot(s->corrected + i * n, step, n);
    }
    double modelled = gs_dot(product, step, n), measured = gs_dot(change, step, n);
    if (!(modelled > 0) || !isfinite(measured))
        return GS_OK;
    /* Powell's damping keeps the matrix positive definite. */
    double share = measured < 0.2 * modelled ? 0.8 * modelled / (modelled - measured) : 1;
    for (size_t i = 0; i < n; i++)
        change[i] = share * change[i] + (1 - share) * product[i];
    measured = gs_dot(change, step, n);
    for (size_t i = 0; i < n; i++) {
        gs_add_multiple(s->corrected + i * n, change[i] / measured, change, n);
        gs_add_multiple(s->corrected + i * n, -product[i] / modelled, product, n);
    }
    return GS_OK;
}

static gs_status find_step(searcher *s, gs_call *call) {
    gs_cone_search *search = s->search;
    size_t bytes = s->target->space.size * s->target->space.size * sizeof(double);
    GS_TRY(gs_find_cone_step(&search->step, s->target, &search->at, s->corrected, call));
    if (search->step.is_damped && memcmp(s->corrected, search->curvature, bytes) != 0) {
        memcpy(s->corrected, search->curvature, bytes);
        GS_TRY(gs_find_cone_step(&search->step, s->target, &search->at, s->corrected, call));
    }
    search->distance = search->step.distance;
    return GS_OK;
}

/* Takes quasi-Newton steps until one is shorter than `goal`, and keeps the ranks. */
static gs_status approach(searcher *s, double goal, gs_call *call) {
    gs_cone_search *search = s->search;
    for (size_t short_steps = 0, failures = 0;; search->steps++) {
        GS_TRY(find_step(s, call));
        place_trial(s, 1, search->step.step);
        short_steps += search->distance < goal;
        search->outcome = search->distance < goal && (keeps_ranks(s) || short_steps > 3)
                              ? GS_CONES_CONVERGED
                          : failures > 1 ? GS_CONES_STALLED
                                         : GS_CONES_MAX_STEPS;
        if (search->outcome != GS_CONES_MAX_STEPS || search->steps >= s->max_steps)
            return GS_OK;
        double fraction = 0;
        GS_TRY(search_line(s, &fraction, call));
        failures += fraction == 0;
        bool is_far = fraction == 0 || fraction * search->step.max_local > far_step ||
                      search->steps % REFRESH_STEPS == REFRESH_STEPS - 1;
        GS_TRY(is_far ? reset_curvature(s, call) : update_curvature(s, call));
    }
}

/* Takes Newton's steps. `is_done` is false if they go so far that the Hessian no longer holds. */
static gs_status finish(searcher *s, bool *is_done, gs_call *call) {
    gs_cone_search *search = s->search;
    const gs_cone_space *space = &s->target->space;
    const gs_cone_hessian *hessian = &search->hessian;
    double *travelled = memset(s->vectors[0], 0, space->size * sizeof(double)),
           *along = s->vectors[1], *step = s->vectors[2];
    double previous = INFINITY, first = 0;
    for (int round = 0;; round++, search->steps++) {
        search->distance =
            gs_cone_newton_step(hessian, space, search->at.gradient, travelled, along, step);
        first = round ? first : search->distance;
        bool is_stuck = round == MAX_NEWTON_STEPS || !(search->distance < 0.7 * previous);
        *is_done = first < too_far && (search->distance <= s->tolerance ||
                                       (is_stuck && search->distance < max_rounding));
        if (is_stuck || search->distance <= s->tolerance || search->steps >= s->max_steps)
            return GS_OK;
        memset(step, 0, space->size * sizeof *step);
        for (size_t j = 0; j < hessian->count; j++)
            gs_add_multiple(step, along[j], hessian->directions + j * space->size, space->size);
        gs_add_multiple(travelled, 1, along, hessian->count);
        place_trial(s, 1, step);
        bool is_on_face = keeps_ranks(s);
        GS_TRY(evaluate_trial(s, call));
        if (!(s->trial.value > search->at.value - fmax(too_far * too_far, 10 * s->target->noise)))
            return GS_OK;
        GS_TRY(accept_trial(s, call));
        previous = search->distance;
        if (!is_on_face)
            return GS_OK;
    }
}

static gs_status run(searcher *s, gs_call *call) {
    gs_cone_search *search = s->search;
    gs_snap_to_cones(&s->target->space, search->at.point, search->at.ranks, &search->step.scratch);
    GS_TRY(s->target->gradient(s->target->context, search->at.gradient, call));
    double goal = near_enough;
    for (int round = 1;; round++) {
        GS_TRY(reset_curvature(s, call));
        GS_TRY(approach(s, goal, call));
        GS_TRY(return_to_point(s, call));
        GS_TRY(gs_find_cone_hessian(&search->hessian, s->target, &search->at, &search->step,
                                    search->curvature, call));
        s->is_at_point = search->hessian.count == 0;
        bool is_done = false;
        if (search->outcome != GS_CONES_MAX_STEPS && !search->hessian.is_approximate)
            GS_TRY(finish(s, &is_done, call));
        GS_TRY(return_to_point(s, call));
        bool may_go_on = search->outcome == GS_CONES_CONVERGED && !search->hessian.is_approximate &&
                         round < MAX_HESSIANS;
        /* After a stall, Newton's steps do not show whether a rank should rise. */
        is_done &= search->outcome == GS_CONES_CONVERGED || search->step.distance < 10 * too_far;
        search->outcome = is_done                         ? GS_CONES_CONVERGED
                          : search->steps >= s->max_steps ? GS_CONES_MAX_STEPS
                                                          : GS_CONES_STALLED;
        if (search->outcome != GS_CONES_STALLED || !may_go_on)
            return GS_OK;
        goal /= 4;
    }
}

gs_status gs_search_cones(gs_cone_search *search, const gs_cone_target *target, double tolerance,
                          size_t max_steps, gs_call *call) {
    gs_arena arena = {0};
    size_t n = target->space.size;
    searcher s = {
        search,
        target,
        tolerance,
        max_steps,
        gs_cone_point_new(&target->space, &arena),
        gs_arena_doubles(&arena, n * n),
        {gs_arena_doubles(&arena, n), gs_arena_doubles(&arena, n), gs_arena_doubles(&arena, n)}};
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = run(&s, call);
    gs_arena_free(&arena);
    return status;
}
