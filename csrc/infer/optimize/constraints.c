/* Wraps a factor so that its steps keep A x fixed. With the tangents U = inverse(H) A', and
 * P = I - U inverse(A U) A, the step for a gradient g is P inverse(H) P' g. One P would do for
 * exact solves. Both are needed because a factor may solve loosely, and g does not vanish at the
 * constrained maximum. */
#include "infer/optimize/constraints.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"

enum { MAX_STAGES = 30, MAX_HALVINGS = 30 };

/* A stage on the way to the constraints is maximised to this many standard errors. */
static const double stage_tolerance = 0.1;

/* A cliff is a fall in the value of this many times its size. */
static const double max_fall = 100;

typedef struct {
    gs_factor base;
    gs_factor *inner;
    const gs_sparse *map;
    double *tangents;    /* U, with a row for each constraint */
    double *lower;       /* the Cholesky factor of A U */
    double *multipliers; /* one for each constraint */
    double *vector, *trial, *gradient;
} projection;

static gs_status find_tangents(projection *p, gs_call *call) {
    size_t n = p->map->inputs, count = p->map->outputs;
    p->base.amplification = p->inner->amplification;
    p->base.is_damped = p->inner->is_damped;
    for (size_t k = 0; k < count; k++) {
        memset(p->multipliers, 0, count * sizeof(double));
        p->multipliers[k] = 1;
        gs_sparse_apply_transposed(p->map, p->multipliers, p->tangents + k * n);
        p->inner->ops->solve(p->inner, p->tangents + k * n);
        gs_sparse_apply(p->map, p->tangents + k * n, p->lower + k * count);
        GS_TRY(gs_poll(call));
    }
    return gs_cholesky(p->lower, count, 0, call);
}

/* Adds `multiple` times U inverse(A U) m to x, for the m in `multipliers`. */
static void add_tangents(const projection *p, double multiple, double *x) {
    size_t n = p->map->inputs, count = p->map->outputs;
    gs_cholesky_solve(p->lower, count, p->multipliers);
    for (size_t k = 0; k < count; k++)
        gs_add_multiple(x, multiple * p->multipliers[k], p->tangents + k * n, n);
}

static void solve(const gs_factor *self, double *b) {
    const projection *p = (const projection *)self;
    size_t n = p->map->inputs, count = p->map->outputs;
    for (size_t k = 0; k < count; k++)
        p->multipliers[k] = gs_dot(p->tangents + k * n, b, n);
    gs_cholesky_solve(p->lower, count, p->multipliers);
    gs_sparse_apply_transposed(p->map, p->multipliers, p->vector);
    gs_add_multiple(b, -1, p->vector, n);
    p->inner->ops->solve(p->inner, b);
    gs_sparse_apply(p->map, b, p->multipliers);
    add_tangents(p, -1, b);
}

static gs_status update(gs_factor *self, const double *point, bool may_damp, gs_call *call) {
    projection *p = (projection *)self;
    GS_TRY(p->inner->ops->update(p->inner, point, may_damp, call));
    return find_tangents(p, call);
}

static gs_status start(gs_factor *self, const double *point, gs_call *call) {
    projection *p = (projection *)self;
    GS_TRY(p->inner->ops->start(p->inner, point, call));
    return find_tangents(p, call);
}

static const gs_factor *inner_of(const gs_factor *self) {
    return ((const projection *)self)->inner;
}

static double diagonal(const gs_factor *self, size_t j) {
    return inner_of(self)->ops->diagonal(inner_of(self), j);
}

static double inverse_diagonal(const gs_factor *self, size_t j) {
    return inner_of(self)->ops->inverse_diagonal(inner_of(self), j);
}

static double reference_diagonal(const gs_factor *self, size_t j) {
    return inner_of(self)->ops->reference_diagonal(inner_of(self), j);
}

static void multiply_reference(const gs_factor *self, const double *x, double *product) {
    inner_of(self)->ops->multiply_reference(inner_of(self), x, product);
}

static const gs_factor_ops ops = {.start = start,
                                  .update = update,
                                  .solve = solve,
                                  .diagonal = diagonal,
                                  .inverse_diagonal = inverse_diagonal,
                                  .reference_diagonal = reference_diagonal,
                                  .multiply_reference = multiply_reference};

/* Moves along the tangents to the constraints, or as much of the way as keeps the value finite. If
 * it `is_wary`, it also stops short of a cliff, which Newton's method would be slow to climb. */
static gs_status approach(projection *p, const gs_target *target, gs_constraints *c, bool is_wary,
                          double *point, bool *has_moved, gs_call *call) {
    size_t n = target->size;
    double value;
    GS_TRY(target->evaluate(target->model, 1, point, &value, p->gradient, call));
    double size = fabs(value) + target->rows * gs_unit_decrement(target, value);
    double min_value = is_wary ? value - max_fall * size : -INFINITY;
    GS_TRY(p->inner->ops->start(p->inner, point, call));
    GS_TRY(update(&p->base, point, true, call));
    gs_sparse_apply(p->map, point, p->multipliers);
    gs_add_multiple(p->multipliers, -1, c->values, p->map->outputs);
    memset(p->vector, 0, n * sizeof(double));
    add_tangents(p, -1, p->vector);
    *has_moved = false;
    for (int halvings = 0; !*has_moved && halvings <= MAX_HALVINGS; halvings++) {
        gs_add_multiple(memcpy(p->trial, point, n * sizeof *point), ldexp(1, -halvings), p->vector,
                        n);
        GS_TRY(target->evaluate(target->model, 1, p->trial, &value, p->gradient, call));
        *has_moved = isfinite(value) && value > min_value;
        c->are_met = *has_moved && halvings == 0;
    }
    if (*has_moved)
        memcpy(point, p->trial, n * sizeof *point);
    return GS_OK;
}

static gs_status maximise(projection *p, const gs_target *target, const gs_newton_options *options,
                          gs_constraints *c, gs_maximum *maximum, gs_call *call) {
    gs_newton_options loose = *options;
    loose.tolerance = fmax(options->tolerance, stage_tolerance);
    for (int stage = 0; !c->are_met && stage < MAX_STAGES; stage++) {
        bool has_moved;
        GS_TRY(approach(p, target, c, stage < MAX_STAGES / 2, maximum->point, &has_moved, call));
        if (has_moved && !c->are_met)
            GS_TRY(gs_maximise(target, &loose, &p->base, maximum, call));
    }
    if (c->are_met)
        return gs_maximise(target, options, &p->base, maximum, call);
    maximum->value = -INFINITY;
    return GS_FAIL(call, GS_ERROR_VALUE, "the held values give some row an impossible mean");
}

gs_status gs_maximise_constrained(const gs_target *target, const gs_newton_options *options,
                                  gs_factor *factor, gs_constraints *constraints,
                                  gs_maximum *maximum, gs_call *call) {
    size_t n = target->size, count = constraints ? constraints->map.outputs : 0;
    if (count == 0)
        return gs_maximise(target, options, factor, maximum, call);
    gs_arena arena = {0};
    projection p = {{.ops = &ops}, factor, .map = &constraints->map};
    p.tangents = gs_arena_doubles(&arena, gs_size_product(count, n));
    p.lower = gs_arena_doubles(&arena, gs_size_product(count, count));
    p.multipliers = gs_arena_doubles(&arena, count);
    p.vector = gs_arena_doubles(&arena, n);
    p.trial = gs_arena_doubles(&arena, n);
    p.gradient = gs_arena_doubles(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = maximise(&p, target, options, constraints, maximum, call);
    gs_arena_free(&arena);
    return status;
}
