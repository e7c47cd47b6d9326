/* Each end occupies a *lane* until it is done. One evaluation serves all the lanes. A step has two
 * parts: a quasi-Newton step that keeps a'x fixed, and a move along the profile's tangent, whose
 * length comes from Newton's method for the square root of the drop. That root is nearly linear. */
#include "infer/optimize/profile.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "infer/optimize/lbfgs.h"
#include "linalg/host/dense.h"

enum {
    MAX_LANES = 64,
    MAX_STEPS = 25,
    MAX_NUMBERS = 1 << 23, /* in all the lanes' L-BFGS memories */
};

/* An end is done once its next step is this share of the interval's half-width. That step is still
 * added, which leaves an error of about the square of this. */
static const double tolerance = 1e-3;

typedef struct {
    const gs_profile_end *end;
    int steps;
    gs_lbfgs lbfgs;
    double *last_point, *last_gradient;
} lane;

typedef struct {
    const gs_target *target;
    const gs_factor *factor;
    const double *maximum;
    double drop, peak, noise, *peak_gradient;
    size_t n, lane_count;
    lane *lanes;
    double *points, *gradients, *values; /* a row for each lane */
    double *tangent, *step, *scratch;
} profiler;

static double combine(const lane *l, const double *x) {
    return gs_sparse_dot(l->end->combination, x, 1);
}

static void add_combination(const lane *l, double multiple, double *x) {
    gs_sparse_run run = l->end->combination;
    for (const gs_sparse_entry *e = run.entries; e < run.entries + run.count; e++)
        x[e->input] += multiple * e->factor;
}

/* Sets `tangent` to the change of x along the profile, for a unit change of a'x. Returns the
 * variance of a'x. */
static double find_tangent(const profiler *p, const lane *l) {
    memset(p->tangent, 0, p->n * sizeof(double));
    add_combination(l, 1, p->tangent);
    gs_lbfgs_solve(&l->lbfgs, p->factor, false, p->tangent);
    double variance = combine(l, p->tangent);
    for (size_t j = 0; j < p->n; j++)
        p->tangent[j] /= variance;
    return variance;
}

static void begin(const profiler *p, lane *l, const gs_profile_end *end, double *point) {
    size_t bytes = p->n * sizeof(double);
    l->end = end;
    l->steps = 0;
    l->lbfgs.count = 0;
    memcpy(l->last_point, p->maximum, bytes);
    memcpy(l->last_gradient, p->peak_gradient, bytes);
    double wald = sqrt(2 * p->drop * find_tangent(p, l));
    gs_add_multiple(memcpy(point, p->maximum, bytes),
                    end->sign * (end->distance > 0 ? end->distance : wald), p->tangent, p->n);
}

/* One step through a steep region can leave the L-BFGS curvature far too large, and its gain far
 * too small. So the factor alone must agree. */
static bool is_stationary(const profiler *p, const double *residual, double gain) {
    double max_gain = tolerance * tolerance * p->drop;
    if (!(fabs(gain) < max_gain))
        return false;
    double *scratch = memcpy(p->scratch, residual, p->n * sizeof(double));
    p->factor->ops->solve(p->factor, scratch);
    return gs_dot(residual, scratch, p->n) / 2 < 10 * max_gain;
}

/* Takes a step from a point that has been evaluated. Returns false once the end is done. */
static bool advance(const profiler *p, lane *l, double *point, double value, double *gradient) {
    size_t n = p->n, bytes = n * sizeof(double);
    *l->end->bound = NAN;
    if (l->steps > 0 || l->end->distance == 0)
        gs_lbfgs_add(&l->lbfgs, l->last_point, l->last_gradient, point, gradient);
    memcpy(l->last_point, point, bytes);
    memcpy(l->last_gradient, gradient, bytes);
    find_tangent(p, l);
    double slope = gs_dot(p->tangent, gradient, n);
    add_combination(l, -slope, gradient);
    gs_lbfgs_solve(&l->lbfgs, p->factor, false, memcpy(p->step, gradient, bytes));
    gs_add_multiple(p->step, -combine(l, p->step), p->tangent, n);

    double gain = gs_dot(gradient, p->step, n) / 2, fall = p->peak - value - gain;
    double position = combine(l, point), distance = fabs(position - combine(l, p->maximum));
    if (!isfinite(fall) || ++l->steps > MAX_STEPS)
        return false;
    /* Far from the profile, its estimated fall and slope may have the wrong signs. */
    bool is_informative = fall > 0 && slope * l->end->sign < 0;
    double move = is_informative ? 2 * (sqrt(p->drop * fall) - fall) / fabs(slope) : 0;
    if (is_informative && fabs(fall - p->drop) < fmax(2 * tolerance * p->drop, p->noise) &&
        fabs(move) < distance / 10 && is_stationary(p, gradient, gain)) {
        *l->end->bound = position + l->end->sign * move;
        return false;
    }
    gs_add_multiple(point, 1, p->step, n);
    gs_add_multiple(point, l->end->sign * fmax(-distance / 2, fmin(move, distance)), p->tangent, n);
    return true;
}

static gs_status allocate(profiler *p, gs_arena *arena, gs_call *call) {
    size_t n = p->n;
    p->lanes = gs_arena_alloc(arena, p->lane_count, sizeof *p->lanes);
    p->points = gs_arena_doubles(arena, p->lane_count * n);
    p->gradients = gs_arena_doubles(arena, p->lane_count * n);
    p->values = gs_arena_doubles(arena, p->lane_count);
    p->peak_gradient = gs_arena_doubles(arena, n);
    p->tangent = gs_arena_doubles(arena, n);
    p->step = gs_arena_doubles(arena, n);
    p->scratch = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t k = 0; k < p->lane_count; k++)
        p->lanes[k] = (lane){.lbfgs = gs_lbfgs_alloc(arena, n),
                             gs_arena_doubles(arena, n),
                             gs_arena_doubles(arena, n)};
    return gs_arena_check(arena, call);
}

static gs_status find_ends(profiler *p, const gs_profile_end *ends, size_t count, gs_arena *arena,
                           gs_call *call) {
    const gs_target *target = p->target;
    size_t n = p->n, next = 0, active = 0;
    GS_TRY(allocate(p, arena, call));
    GS_TRY(target->evaluate(target->model, 1, p->maximum, &p->peak, p->peak_gradient, call));
    /* The rows' rounding errors are independent. */
    p->noise = 8 * target->epsilon * fabs(p->peak) / sqrt(target->rows);
    while (next < count || active > 0) {
        for (; active < p->lane_count && next < count; active++)
            begin(p, &p->lanes[active], &ends[next++], p->points + active * n);
        GS_TRY(target->evaluate(target->model, active, p->points, p->values, p->gradients, call));
        size_t kept = 0;
        for (size_t k = 0; k < active; k++) {
            lane current = p->lanes[k];
            if (advance(p, &current, p->points + k * n, p->values[k], p->gradients + k * n)) {
                memmove(p->points + kept * n, p->points + k * n, n * sizeof(double));
                p->lanes[k] = p->lanes[kept];
                p->lanes[kept++] = current;
            }
            GS_TRY(gs_poll(call));
        }
        active = kept;
    }
    return GS_OK;
}

gs_status gs_find_profile_ends(const gs_target *target, const gs_factor *factor,
                               const double *maximum, double drop, const gs_profile_end *ends,
                               size_t count, gs_call *call) {
    if (count == 0)
        return GS_OK;
    size_t room = MAX_NUMBERS / (target->size * 2 * GS_LBFGS_MEMORY);
    profiler p = {target,
                  factor,
                  maximum,
                  drop,
                  .n = target->size,
                  .lane_count = gs_min(gs_min(count, MAX_LANES), room + 1)};
    gs_arena arena = {0};
    gs_status status = find_ends(&p, ends, count, &arena, call);
    gs_arena_free(&arena);
    return status;
}
