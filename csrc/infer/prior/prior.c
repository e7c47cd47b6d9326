#include "infer/prior/prior.h"

#include <float.h>
#include <math.h>

#include "base/size.h"
#include "linalg/host/dense.h"

typedef struct {
    gs_target likelihood;
    gs_priors beliefs;
    gs_sparse scaled; /* the quantities over their priors' scales, so that nothing overflows */
    bool is_proper, is_constrained;
    double *parameters, *jacobians, *outputs, *pulled;
} posterior;

typedef struct {
    double value, slope;
    double curvature; /* never negative, and exact for a normal */
} prior_terms;

static prior_terms standard_terms(const gs_prior *prior, double scaled) {
    double z = scaled - prior->location / prior->scale, shape = prior->shape;
    switch (prior->kind) {
    case GS_PRIOR_NORMAL:
        return (prior_terms){-z * z / 2, -z, 1};
    case GS_PRIOR_STUDENT: {
        double weight = (shape + 1) / (shape + z * z);
        return (prior_terms){-(shape + 1) / 2 * log1p(z * z / shape), -weight * z, weight};
    }
    case GS_PRIOR_GAMMA:
        return (prior_terms){(shape - 1) * log(z) - z, (shape - 1) / z - 1,
                             fmax(shape - 1, 0) / (z * z)};
    default:
        return (prior_terms){0, 0, 0};
    }
}

/* Adds the priors to a value and gradient at the likelihood's parameters. */
static void add_priors(posterior *self, const double *parameters, double *value, double *gradient) {
    gs_sparse_apply(&self->scaled, parameters, self->outputs);
    for (size_t i = 0; i < self->scaled.outputs; i++) {
        prior_terms terms = standard_terms(&self->beliefs.priors[i], self->outputs[i]);
        *value += terms.value;
        self->outputs[i] = terms.slope;
    }
    gs_sparse_pull(&self->scaled, self->outputs, self->pulled);
    for (size_t j = 0; j < self->likelihood.size; j++)
        gradient[j] += self->pulled[j];
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    posterior *self = model;
    const gs_support *supports = self->beliefs.supports;
    size_t n = self->likelihood.size;
    for (size_t i = 0; i < count; i++)
        self->jacobians[i] = gs_constrain(supports, n, points + i * n, self->parameters + i * n);
    GS_TRY(self->likelihood.evaluate(self->likelihood.model, count, self->parameters, values,
                                     gradients, call));
    for (size_t i = 0; i < count; i++) {
        double *gradient = gradients + i * n;
        add_priors(self, self->parameters + i * n, &values[i], gradient);
        gs_support_pull(supports, n, points + i * n, gradient);
        values[i] += self->jacobians[i];
        for (size_t j = 0; j < n; j++)
            gradient[j] += supports[j] != GS_UNCONSTRAINED;
    }
    return GS_OK;
}

/* Along a direction that only a wide prior holds, the curvature is rounding noise of either sign:
 * the likelihood's, or that of a far tighter prior. A proper posterior must stay positive definite,
 * so its diagonal is raised past that noise. The warm-up corrects what this does to the metric. */
static void lift_diagonal(const posterior *self, double *matrix, double noise) {
    for (size_t j = 0, n = self->likelihood.size; self->is_proper && j < n; j++)
        matrix[j * n + j] *= 1 + noise;
}

/* J'HJ. The exponential's own curvature is taken as 1, which is what it is at the mode. */
static void free_curvature(const posterior *self, const double *point, double *matrix) {
    size_t n = self->likelihood.size;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < n; i++)
            gs_support_pull(self->beliefs.supports, n, point, matrix + i * n);
        gs_transpose(matrix, n);
    }
    for (size_t j = 0; j < n; j++)
        matrix[j * n + j] += self->beliefs.supports[j] != GS_UNCONSTRAINED;
}

static gs_status curvature(void *model, const double *point, double *matrix, gs_call *call) {
    posterior *self = model;
    gs_constrain(self->beliefs.supports, self->likelihood.size, point, self->parameters);
    GS_TRY(self->likelihood.curvature(self->likelihood.model, self->parameters, matrix, call));
    lift_diagonal(self, matrix, self->likelihood.rank_tolerance);
    gs_sparse_apply(&self->scaled, self->parameters, self->outputs);
    for (size_t i = 0; i < self->scaled.outputs; i++)
        self->outputs[i] = standard_terms(&self->beliefs.priors[i], self->outputs[i]).curvature;
    gs_sparse_add_gram(&self->scaled, self->outputs, matrix);
    if (self->is_constrained)
        free_curvature(self, point, matrix);
    lift_diagonal(self, matrix, 64 * DBL_EPSILON);
    return GS_OK;
}

static void report(void *model, const double *point, double *draw) {
    posterior *self = model;
    gs_constrain(self->beliefs.supports, self->likelihood.size, point, self->parameters);
    gs_sparse_apply(self->beliefs.reported, self->parameters, draw);
}

gs_status gs_posterior_target(const gs_target *likelihood, const gs_priors *beliefs,
                              size_t max_points, gs_arena *arena, gs_target *target,
                              gs_call *call) {
    const gs_sparse *quantities = beliefs->quantities;
    size_t n = likelihood->size;
    posterior made = {.likelihood = *likelihood, .beliefs = *beliefs, .is_proper = true};
    made.scaled = gs_sparse_take(arena, n, quantities->outputs, quantities->count);
    made.parameters = gs_arena_doubles(arena, gs_size_product(max_points, n));
    made.jacobians = gs_arena_doubles(arena, max_points);
    made.outputs = gs_arena_doubles(arena, quantities->outputs);
    made.pulled = gs_arena_doubles(arena, n);
    posterior *self = gs_arena_take(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));

    *target = *likelihood;
    for (size_t i = 0; i < quantities->count; i++) {
        gs_sparse_entry entry = quantities->entries[i];
        const gs_prior *prior = &beliefs->priors[entry.output];
        if (prior->kind == GS_PRIOR_FLAT)
            made.is_proper = false;
        else
            gs_sparse_add(&made.scaled, entry.output, entry.input, entry.factor / prior->scale);
        target->is_exact &= prior->kind <= GS_PRIOR_NORMAL;
    }
    for (size_t j = 0; j < n; j++)
        made.is_constrained |= beliefs->supports[j] != GS_UNCONSTRAINED;
    *self = made;
    target->is_exact &= !made.is_constrained;
    if (made.is_proper)
        target->rank_tolerance = DBL_EPSILON;
    target->model = self;
    target->evaluate = evaluate;
    target->curvature = curvature;
    target->factor = NULL;
    target->report = report;
    return GS_OK;
}
