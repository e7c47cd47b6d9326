/* The operations of factor.h, for a Cholesky factor. */
#include "infer/optimize/dense_factor.h"

#include <string.h>

#include "infer/optimize/lasso.h"

/* Past this amplification (see factor.h) the curvature counts as singular, even with the target's
 * own factor. */
static const double max_amplification = 1e27;

static gs_status factorise(gs_dense_factor *f, const double *matrix, gs_call *call) {
    gs_pivot_rules rules = {.tolerance = f->target->rank_tolerance / 4,
                            .negligible = f->negligible};
    GS_TRY(gs_factorise(&f->factorisation, matrix, rules, call));
    /* Entries that were taken as 0 may be what keeps the matrix positive definite. */
    if (rules.negligible > 0 && f->factorisation.dropped_count > 0 &&
        f->factorisation.root.split.dense_count < f->target->size) {
        rules.negligible = 0;
        GS_TRY(gs_factorise(&f->factorisation, matrix, rules, call));
    }
    f->base.amplification = gs_amplification(&f->factorisation);
    f->is_set = true;
    f->is_precise = false;
    return GS_OK;
}

static gs_status start(gs_factor *self, const double *point, gs_call *call) {
    gs_dense_factor *f = (gs_dense_factor *)self;
    const gs_target *target = f->target;
    if (!f->reference) {
        gs_symmetric *reference = gs_arena_alloc(f->arena, 1, sizeof *reference);
        GS_TRY(gs_arena_check(f->arena, call));
        GS_TRY(target->curvature(target->model, point, f->curvature, call));
        GS_TRY(gs_symmetric_init(reference, f->curvature, target->size, f->arena, call));
        f->reference = reference;
    } else if (!f->is_set) {
        gs_symmetric_expand(f->reference, f->curvature);
    }
    return f->is_set ? GS_OK : factorise(f, f->curvature, call);
}

static bool is_singular(const gs_factor *self) {
    return !(self->amplification < max_amplification);
}

/* Factorises the curvature plus a multiple of R. */
static gs_status damp(gs_dense_factor *f, double multiple, gs_call *call) {
    size_t entries = f->target->size * f->target->size;
    if (!f->damped)
        f->damped = gs_arena_alloc_raw(f->arena, entries, sizeof(double));
    GS_TRY(gs_arena_check(f->arena, call));
    gs_symmetric_add(f->reference, multiple,
                     memcpy(f->damped, f->curvature, entries * sizeof(double)));
    return factorise(f, f->damped, call);
}

static gs_status update(gs_factor *self, const double *point, bool may_damp, gs_call *call) {
    gs_dense_factor *f = (gs_dense_factor *)self;
    const gs_target *target = f->target;
    GS_TRY(target->curvature(target->model, point, f->curvature, call));
    GS_TRY(factorise(f, f->curvature, call));
    if (target->improve_factor && !gs_factor_is_accurate(self, target->epsilon)) {
        GS_TRY(target->improve_factor(target->model, point, f->curvature, &f->factorisation, call));
        self->amplification = gs_amplification(&f->factorisation);
        f->is_precise = true;
    }
    self->is_damped = may_damp && is_singular(self);
    double damping = target->rank_tolerance;
    while (self->is_damped && is_singular(self) && damping < 100) {
        GS_TRY(damp(f, damping, call));
        damping *= 100;
    }
    return GS_OK;
}

static void solve(const gs_factor *self, double *b) {
    gs_factorisation_solve(&((const gs_dense_factor *)self)->factorisation, b);
}

static double diagonal(const gs_factor *self, size_t j) {
    return ((const gs_dense_factor *)self)->factorisation.diagonal[j];
}

static double inverse_diagonal(const gs_factor *self, size_t j) {
    return gs_root_variance(&((const gs_dense_factor *)self)->factorisation.root, j);
}

static double reference_diagonal(const gs_factor *self, size_t j) {
    return ((const gs_dense_factor *)self)->reference->diagonal[j];
}

static void multiply_reference(const gs_factor *self, const double *x, double *product) {
    gs_symmetric_multiply(((const gs_dense_factor *)self)->reference, x, product);
}

static gs_status lasso_step(gs_factor *self, const double *point, const double *gradient,
                            const double *penalties, double goal, double *step, gs_call *call) {
    (void)goal;
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    gs_lasso lasso = {f->target->size, f->curvature, gradient, point, penalties};
    return gs_lasso_step(&lasso, step, call);
}

static const gs_factor_ops ops = {.start = start,
                                  .update = update,
                                  .solve = solve,
                                  .diagonal = diagonal,
                                  .inverse_diagonal = inverse_diagonal,
                                  .reference_diagonal = reference_diagonal,
                                  .multiply_reference = multiply_reference,
                                  .lasso_step = lasso_step};

gs_dense_factor gs_dense_factor_of(gs_factorisation factorisation) {
    return (gs_dense_factor){.base = {.ops = &ops}, .factorisation = factorisation};
}

gs_status gs_maximise_dense(const gs_target *target, const gs_newton_options *options,
                            const gs_symmetric *reference, gs_dense_factor *factor,
                            gs_constraints *constraints, gs_maximum *maximum, gs_call *call) {
    gs_arena arena = {0};
    double *given = factor->curvature;
    factor->target = target;
    factor->reference = reference;
    factor->arena = &arena;
    if (!given)
        factor->curvature = gs_arena_alloc_raw(&arena, target->size * target->size, sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status =
            gs_maximise_constrained(target, options, &factor->base, constraints, maximum, call);
    factor->curvature = given;
    factor->damped = NULL;
    factor->arena = NULL;
    gs_arena_free(&arena);
    return status;
}
