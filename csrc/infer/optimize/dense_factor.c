/* The operations of factor.h, for a dense Cholesky factor. */
#include "infer/optimize/dense_factor.h"

#include "infer/optimize/lasso.h"
#include "linalg/host/dense.h"

/* Past this amplification (see factor.h) the curvature counts as singular, even with the target's
 * own factor. */
static const double max_amplification = 1e27;

static gs_status invert(gs_dense_factor *f, gs_call *call) {
    size_t n = f->size;
    GS_TRY(gs_inverse_root(f->root, f->lower, n, call));
    f->base.amplification = gs_error_amplification(f->lower, f->root, n);
    f->is_set = true;
    return GS_OK;
}

/* Factorises matrix + damping * R. */
static gs_status factorise(gs_dense_factor *f, const double *matrix, double damping,
                           gs_call *call) {
    size_t n = f->size;
    for (size_t i = 0; i < n * n; i++)
        f->lower[i] = matrix[i] + (damping > 0 ? damping * f->reference[i] : 0);
    GS_TRY(gs_cholesky(f->lower, n, f->target->rank_tolerance / 4, call));
    f->is_precise = false;
    return invert(f, call);
}

static gs_status start(gs_factor *self, const double *point, gs_call *call) {
    gs_dense_factor *f = (gs_dense_factor *)self;
    const gs_target *target = f->target;
    if (!f->reference) {
        double *reference = gs_arena_doubles(f->arena, target->size * target->size);
        GS_TRY(gs_arena_check(f->arena, call));
        GS_TRY(target->curvature(target->model, point, reference, call));
        f->reference = reference;
    }
    return f->is_set ? GS_OK : factorise(f, f->reference, 0, call);
}

static bool is_singular(const gs_factor *self) {
    return !(self->amplification < max_amplification);
}

static gs_status update(gs_factor *self, const double *point, bool may_damp, gs_call *call) {
    gs_dense_factor *f = (gs_dense_factor *)self;
    const gs_target *target = f->target;
    GS_TRY(target->curvature(target->model, point, f->curvature, call));
    GS_TRY(factorise(f, f->curvature, 0, call));
    if (target->factor && !gs_factor_is_accurate(self, target->epsilon)) {
        GS_TRY(target->factor(target->model, point, f->lower, call));
        GS_TRY(invert(f, call));
        f->is_precise = true;
    }
    self->is_damped = may_damp && is_singular(self);
    double damping = target->rank_tolerance;
    while (self->is_damped && is_singular(self) && damping < 100) {
        GS_TRY(factorise(f, f->curvature, damping, call));
        damping *= 100;
    }
    return GS_OK;
}

static void solve(const gs_factor *self, double *b) {
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    gs_cholesky_solve(f->lower, f->size, b);
}

static double diagonal(const gs_factor *self, size_t j) {
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    const double *row = f->lower + j * f->size;
    return gs_dot(row, row, j + 1);
}

static double inverse_diagonal(const gs_factor *self, size_t j) {
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    const double *row = f->root + j * f->size;
    return gs_dot(row, row, f->size);
}

static double reference_diagonal(const gs_factor *self, size_t j) {
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    return f->reference[j * f->size + j];
}

static void multiply_reference(const gs_factor *self, const double *x, double *product) {
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    for (size_t i = 0, n = f->size; i < n; i++)
        product[i] = gs_dot(f->reference + i * n, x, n);
}

static gs_status lasso_step(gs_factor *self, const double *point, const double *gradient,
                            const double *penalties, double goal, double *step, gs_call *call) {
    (void)goal;
    const gs_dense_factor *f = (const gs_dense_factor *)self;
    gs_lasso lasso = {f->size, f->curvature, gradient, point, penalties};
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

gs_dense_factor gs_dense_factor_alloc(gs_arena *arena, size_t size) {
    gs_dense_factor factor = {.base = {.ops = &ops}, .size = size};
    factor.lower = gs_arena_doubles(arena, size * size);
    factor.root = gs_arena_doubles(arena, size * size);
    return factor;
}

gs_status gs_maximise_dense(const gs_target *target, const gs_newton_options *options,
                            const double *reference, gs_dense_factor *factor, gs_maximum *maximum,
                            gs_call *call) {
    gs_arena arena = {0};
    factor->target = target;
    factor->reference = reference;
    factor->arena = &arena;
    factor->curvature = gs_arena_doubles(&arena, target->size * target->size);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_maximise(target, options, &factor->base, maximum, call);
    factor->arena = NULL;
    gs_arena_free(&arena);
    return status;
}
