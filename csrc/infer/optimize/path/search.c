/* The line search and the tests of convergence. */
#include "infer/optimize/path/search.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/size.h"
#include "infer/optimize/path/face_step.h"
#include "infer/optimize/path/working_set.h"
#include "linalg/host/dense.h"

/* A decrement that is near its floor, and has not halved in this many steps, is rounding noise. */
enum { MAX_IDLE_STEPS = 10 };
static const double min_length = 1e-12;

void gs_path_search_init(gs_path_search *p, const gs_target *target, const double *max_moves,
                         gs_arena *arena) {
    size_t n = target->size;
    *p = (gs_path_search){.base = {.ops = &gs_face_ops, .amplification = 1}};
    gs_newton_state *s = &p->state;
    *s = (gs_newton_state){target, &p->options, n, &p->base, .best = &p->best};
    double **vectors[] = {&p->best.point, &s->gradient,       &s->step,       &s->trial,
                          &s->scratch,    &s->trial_gradient, &p->l1_weights, &p->l2_weights,
                          &p->lasso,      &p->ridge,          &p->diagonal,   &p->direction,
                          &p->anchor,     &p->anchor_gradient};
    for (size_t i = 0; i < GS_COUNT(vectors); i++)
        *vectors[i] = gs_arena_doubles(arena, n);
    p->options = (gs_newton_options){.lasso = p->lasso, .max_moves = max_moves};
    p->face = gs_arena_alloc(arena, n, sizeof *p->face);
    s->lbfgs = gs_lbfgs_alloc(arena, n);
    p->face_pairs = gs_lbfgs_alloc(arena, n);
}

static void await_progress(gs_path_search *p) {
    p->min_decrement = INFINITY;
    p->idle_steps = 0;
}

/* The whole move under the last penalty becomes the latest pair. The first step under the next then
 * extrapolates the path. */
void gs_path_set_penalty(gs_path_search *p, double l1, double l2, double screening,
                         double tolerance) {
    gs_newton_state *s = &p->state;
    if (p->options.tolerance > 0)
        gs_lbfgs_add(&s->lbfgs, p->anchor, p->anchor_gradient, p->best.point, s->gradient);
    memcpy(p->anchor, p->best.point, s->n * sizeof(double));
    memcpy(p->anchor_gradient, s->gradient, s->n * sizeof(double));
    for (size_t j = 0; j < s->n; j++) {
        p->lasso[j] = fmin(l1 * p->l1_weights[j], DBL_MAX);
        p->ridge[j] = l2 * p->l2_weights[j];
    }
    p->screening = screening;
    p->options.tolerance = tolerance;
    p->is_restart = false;
    p->stage = GS_PATH_PLAN;
    await_progress(p);
}

void gs_path_restart(gs_path_search *p) {
    memcpy(p->state.trial, p->best.point, p->state.n * sizeof(double));
    p->is_restart = true;
    p->stage = GS_PATH_EVALUATE;
    await_progress(p);
}

static double penalty_cost(const gs_path_search *p) {
    const gs_newton_state *s = &p->state;
    double cost = gs_lasso_cost(s, 1);
    for (size_t j = 0; j < s->n; j++)
        cost += p->ridge[j] * (p->best.point[j] + s->step[j] / 2) * s->step[j];
    return cost;
}

/* What the step would gain if the value were linear. */
static double linear_gain(const gs_path_search *p) {
    return gs_fast_dot(p->state.gradient, p->state.step, p->state.n) - penalty_cost(p);
}

/* A step on the face holds only until a parameter reaches 0, so that parameter stops there. */
static void set_trial(gs_path_search *p) {
    gs_newton_state *s = &p->state;
    for (size_t j = 0; j < s->n; j++) {
        double x = p->best.point[j], move = p->length * p->direction[j];
        if (fabs(move) > p->options.max_moves[j])
            move = copysign(p->options.max_moves[j], move);
        if (!p->set.count && p->lasso[j] > 0 && (x + move) * gs_face_sign(p, j) < 0)
            move = -x;
        s->step[j] = move;
        s->trial[j] = x + move;
    }
}

static bool is_near_floor(const gs_path_search *p) {
    return p->state.decrement < 1e3 * gs_decrement_floor(&p->state);
}

/* Clipping can turn a step downhill, which shows without an evaluation. */
static void try_length(gs_path_search *p, double length) {
    p->stage = GS_PATH_EVALUATE;
    for (p->length = length; p->length > min_length;) {
        set_trial(p);
        if (linear_gain(p) > 0)
            return;
        p->length /= 2;
    }
    p->stage = is_near_floor(p) ? GS_PATH_ARRIVED : GS_PATH_STUCK;
}

gs_status gs_path_plan(gs_path_search *p, gs_call *call) {
    gs_newton_state *s = &p->state;
    if (p->set.count)
        GS_TRY(gs_working_set_step(p, call));
    else
        gs_face_step(p);
    p->idle_steps = s->decrement < p->min_decrement / 2 ? 0 : p->idle_steps + 1;
    p->min_decrement = p->idle_steps ? p->min_decrement : s->decrement;
    if (s->decrement <= gs_decrement_goal(s) ||
        (p->idle_steps >= MAX_IDLE_STEPS && is_near_floor(p)))
        p->stage = GS_PATH_ARRIVED;
    else
        try_length(p, 1);
    return GS_OK;
}

static void move_to_trial(gs_path_search *p, double value) {
    gs_newton_state *s = &p->state;
    memcpy(p->best.point, s->trial, s->n * sizeof(double));
    memcpy(s->gradient, s->trial_gradient, s->n * sizeof(double));
    p->best.value = value;
    p->stage = GS_PATH_PLAN;
}

/* Near the maximum, the value's rounding error hides the gain. The trapezoid rule on the gradients
 * still resolves it, so that estimate is used as far as it agrees with the values. */
void gs_path_receive(gs_path_search *p, double value) {
    gs_newton_state *s = &p->state;
    if (p->is_restart) {
        for (size_t j = 0; j < s->n; j++)
            p->anchor_gradient[j] += s->trial_gradient[j] - s->gradient[j];
        p->is_restart = false;
        move_to_trial(p, value);
        return;
    }
    double before = gs_fast_dot(s->gradient, s->step, s->n);
    double after = gs_fast_dot(s->trial_gradient, s->step, s->n);
    double change = value - p->best.value, noise = 2 * gs_value_noise(s), cost = penalty_cost(p);
    double gain = fmax(change - noise, fmin((before + after) / 2, change + noise)) - cost;
    double expected = before - cost;
    if (!isfinite(value) || !isfinite(after)) {
        try_length(p, p->length / 4);
    } else if (gain < 1e-4 * expected) {
        double shortening = fmax(0.1, expected / (expected - gain) / 2);
        try_length(p, is_near_floor(p) && p->length < 1 ? 0 : p->length * shortening);
    } else {
        /* A pair is learned only if its curvature stands well clear of rounding. */
        double clearance = (before - after) / gs_decrement_floor(s);
        if (p->set.count && clearance > 1e6)
            gs_working_set_learn(p);
        if (clearance > 100)
            gs_lbfgs_add(&s->lbfgs, p->best.point, s->gradient, s->trial, s->trial_gradient);
        move_to_trial(p, value);
    }
}
