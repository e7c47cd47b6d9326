/* The posterior's target: a likelihood plus priors, in unconstrained parameters. */
#include "infer/prior/prior.h"

#include <float.h>
#include <math.h>

#include "base/size.h"
#include "linalg/host/dense.h"

typedef struct {
    gs_target likelihood;
    gs_priors priors;
    gs_sparse scaled; /* each quantity divided by its prior's scale, so that nothing overflows */
    bool is_proper, is_constrained;
    double *parameters, *jacobians, *outputs, *prior_gradient;
} posterior;

typedef struct {
    double value, d1;
    /* minus the second derivative for a normal, else a stand-in that is not negative */
    double neg_d2;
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
        prior_terms terms = standard_terms(&self->priors.priors[i], self->outputs[i]);
        *value += terms.value;
        self->outputs[i] = terms.d1;
    }
    gs_sparse_apply_transposed(&self->scaled, self->outputs, self->prior_gradient);
    for (size_t j = 0; j < self->likelihood.size; j++)
        gradient[j] += self->prior_gradient[j];
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    posterior *self = model;
    const gs_support *supports = self->priors.supports;
    size_t n = self->likelihood.size;
    for (size_t i = 0; i < count; i++)
        self->jacobians[i] = gs_constrain(supports, n, points + i * n, self->parameters + i * n);
    GS_TRY(self->likelihood.evaluate(self->likelihood.model, count, self->parameters, values,
                                     gradients, call));
    for (size_t i = 0; i < count; i++) {
        double *gradient = gradients + i * n;
        add_priors(self, self->parameters + i * n, &values[i], gradient);
        gs_unconstrain_gradient(supports, n, points + i * n, gradient);
        values[i] += self->jacobians[i];
        for (size_t j = 0; j < n; j++)
            gradient[j] += supports[j] != GS_UNCONSTRAINED;
    }
    return GS_OK;
}

/* Along a direction that only a wide prior constrains, the curvature is rounding noise of either
 * sign, from the likelihood or from a far tighter prior. A proper posterior's curvature must stay
 * positive definite, so its diagonal is raised past that noise. The warm-up corrects what this does
 * to the sampler's metric. */
static void inflate_diagonal(const posterior *self, double *matrix, double noise) {
    for (size_t j = 0, n = self->likelihood.size; self->is_proper && j < n; j++)
        matrix[j * n + j] *= 1 + noise;
}

/* Replaces H by J'HJ, for the Jacobian J of the constraints. The term from the second derivative of
 * each exponential is taken as 1, which is its value at the mode. */
static void unconstrain_curvature(const posterior *self, const double *point, double *matrix) {
    size_t n = self->likelihood.size;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < n; i++)
            gs_unconstrain_gradient(self->priors.supports, n, point, matrix + i * n);
        gs_transpose(matrix, n);
    }
    for (size_t j = 0; j < n; j++)
        matrix[j * n + j] += self->priors.supports[j] != GS_UNCONSTRAINED;
}

static gs_status curvature(void *model, const double *point, double *matrix, gs_call *call) {
    posterior *self = model;
    gs_constrain(self->priors.supports, self->likelihood.size, point, self->parameters);
    GS_TRY(self->likelihood.curvature(self->likelihood.model, self->parameters, matrix, call));
    inflate_diagonal(self, matrix, self->likelihood.rank_tolerance);
    gs_sparse_apply(&self->scaled, self->parameters, self->outputs);
    for (size_t i = 0; i < self->scaled.outputs; i++)
        self->outputs[i] = standard_terms(&self->priors.priors[i], self->outputs[i]).neg_d2;
    gs_sparse_add_gram(&self->scaled, self->outputs, matrix);
    if (self->is_constrained)
        unconstrain_curvature(self, point, matrix);
    inflate_diagonal(self, matrix, 64 * DBL_EPSILON);
    return GS_OK;
}

static void report(void *model, const double *point, double *draw) {
    posterior *self = model;
    gs_constrain(self->priors.supports, self->likelihood.size, point, self->parameters);
    gs_sparse_apply(self->priors.reported, self->parameters, draw);
}

gs_status gs_posterior_target(const gs_target *likelihood, const gs_priors *priors,
                              size_t max_points, gs_arena *arena, gs_target *target,
                              gs_call *call) {
    const gs_sparse *quantities = priors->quantities;
    size_t n = likelihood->size;
    posterior initial = {.likelihood = *likelihood, .priors = *priors, .is_proper = true};
    initial.scaled = gs_sparse_alloc(arena, n, quantities->outputs, quantities->count);
    initial.parameters = gs_arena_doubles(arena, gs_size_product(max_points, n));
    initial.jacobians = gs_arena_doubles(arena, max_points);
    initial.outputs = gs_arena_doubles(arena, quantities->outputs);
    initial.prior_gradient = gs_arena_doubles(arena, n);
    posterior *self = gs_arena_alloc(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));

    *target = *likelihood;
    for (size_t i = 0; i < quantities->count; i++) {
        gs_sparse_entry entry = quantities->entries[i];
        const gs_prior *prior = &priors->priors[entry.output];
        if (prior->kind == GS_PRIOR_FLAT)
            initial.is_proper = false;
        else
            gs_sparse_add(&initial.scaled, entry.output, entry.input, entry.factor / prior->scale);
        target->is_exact &= prior->kind <= GS_PRIOR_NORMAL;
    }
    for (size_t j = 0; j < n; j++)
        initial.is_constrained |= priors->supports[j] != GS_UNCONSTRAINED;
    *self = initial;
    target->is_exact &= !initial.is_constrained;
    if (initial.is_proper)
        target->rank_tolerance = DBL_EPSILON;
    target->model = self;
    target->evaluate = evaluate;
    target->curvature = curvature;
    target->improve_factor = NULL;
    target->report = report;
    return GS_OK;
}
