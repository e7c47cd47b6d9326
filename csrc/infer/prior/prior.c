/* The posterior's target: a likelihood plus priors, in unconstrained parameters. */
#include "infer/prior/prior.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"

/* The share of the likelihood's curvature that a horseshoe's coordinates allow for. The curvature
 * is that given all the other coefficients, so the whole of it overstates what the data know of
 * one. */
static const double centred_share = 0.5;

typedef struct {
    gs_target likelihood;
    gs_priors priors;
    gs_sparse scaled; /* each quantity divided by its prior's scale, so that nothing overflows */
    bool is_proper, is_constrained;
    size_t size; /* of a point */
    double *parameters, *gradients, *jacobians, *outputs, *prior_gradient;
} posterior;

/* Adds the priors to a value and gradient at the likelihood's parameters. */
static void add_priors(posterior *self, const double *parameters, double *value, double *gradient) {
    gs_sparse_apply(&self->scaled, parameters, self->outputs);
    for (size_t i = 0; i < self->scaled.outputs; i++) {
        gs_prior_terms terms = gs_scaled_prior_terms(&self->priors.priors[i], self->outputs[i]);
        *value += terms.value;
        self->outputs[i] = terms.d1;
    }
    gs_sparse_apply_transposed(&self->scaled, self->outputs, self->prior_gradient);
    for (size_t j = 0; j < self->likelihood.size; j++)
        gradient[j] += self->prior_gradient[j];
}

/* Returns the log Jacobian, plus any horseshoe's log prior. */
static double to_parameters(const posterior *self, const double *point, double *parameters) {
    size_t n = self->likelihood.size;
    double value = gs_constrain(self->priors.supports, n, point, parameters);
    if (self->priors.horseshoe)
        value += gs_horseshoe_apply(self->priors.horseshoe, point + n, parameters);
    return value;
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    posterior *self = model;
    const gs_support *supports = self->priors.supports;
    size_t n = self->likelihood.size;
    for (size_t i = 0; i < count; i++)
        self->jacobians[i] = to_parameters(self, points + i * self->size, self->parameters + i * n);
    GS_TRY(self->likelihood.evaluate(self->likelihood.model, count, self->parameters, values,
                                     self->gradients, call));
    for (size_t i = 0; i < count; i++) {
        const double *point = points + i * self->size, *parameters = self->parameters + i * n;
        double *gradient = gradients + i * self->size;
        memcpy(gradient, self->gradients + i * n, n * sizeof(double));
        add_priors(self, parameters, &values[i], gradient);
        if (self->priors.horseshoe)
            gs_horseshoe_gradient(self->priors.horseshoe, point + n, parameters, gradient);
        gs_unconstrain_gradient(supports, n, point, gradient);
        values[i] += self->jacobians[i];
        gs_add_jacobian_gradient(supports, n, point, gradient);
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
 * each constraint is taken as 1, which for an exponential is its value at the mode. */
static void unconstrain_curvature(const posterior *self, const double *point, double *matrix) {
    size_t n = self->likelihood.size;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < n; i++)
            gs_unconstrain_gradient(self->priors.supports, n, point, matrix + i * n);
        gs_transpose(matrix, n);
    }
    for (size_t j = 0; j < n; j++)
        matrix[j * n + j] += self->priors.supports[j].kind != GS_UNCONSTRAINED;
}

static gs_status curvature(void *model, const double *point, double *matrix, gs_call *call) {
    posterior *self = model;
    to_parameters(self, point, self->parameters);
    GS_TRY(self->likelihood.curvature(self->likelihood.model, self->parameters, matrix, call));
    inflate_diagonal(self, matrix, self->likelihood.rank_tolerance);
    gs_sparse_apply(&self->scaled, self->parameters, self->outputs);
    for (size_t i = 0; i < self->scaled.outputs; i++)
        self->outputs[i] = gs_scaled_prior_terms(&self->priors.priors[i], self->outputs[i]).neg_d2;
    gs_sparse_add_gram(&self->scaled, self->outputs, matrix);
    if (self->is_constrained)
        unconstrain_curvature(self, point, matrix);
    inflate_diagonal(self, matrix, 64 * DBL_EPSILON);
    if (self->priors.horseshoe)
        gs_horseshoe_curvature(self->priors.horseshoe, point + self->likelihood.size,
                               self->parameters, matrix);
    return GS_OK;
}

static void report(void *model, const double *point, double *draw) {
    posterior *self = model;
    to_parameters(self, point, self->parameters);
    gs_sparse_apply(self->priors.reported, self->parameters, draw);
    if (self->priors.horseshoe)
        gs_horseshoe_report(self->priors.horseshoe, point + self->likelihood.size, self->parameters,
                            draw + self->priors.reported->outputs);
}

void gs_posterior_parameters(const gs_target *target, const double *point, double *parameters) {
    to_parameters(target->model, point, parameters);
}

void gs_posterior_point(const gs_target *target, const double *parameters, double *point) {
    const posterior *self = target->model;
    size_t n = self->likelihood.size;
    memmove(point, parameters, n * sizeof(double));
    if (self->priors.horseshoe)
        gs_horseshoe_invert(self->priors.horseshoe, point + n, point);
    gs_unconstrain(self->priors.supports, n, point);
}

gs_status gs_posterior_adapt(const gs_target *target, double *point, double *matrix,
                             gs_call *call) {
    posterior *self = target->model;
    gs_horseshoe *horseshoe = self->priors.horseshoe;
    if (!horseshoe)
        return GS_OK;
    to_parameters(self, point, self->parameters);
    GS_TRY(self->likelihood.curvature(self->likelihood.model, self->parameters, matrix, call));
    for (size_t j = 0; j < horseshoe->count; j++) {
        gs_horseshoe_member *member = &horseshoe->members[j];
        double neg_d2 = matrix[member->position * (self->likelihood.size + 1)];
        member->curvature = centred_share * fmax(neg_d2, 0) * member->unit * member->unit;
    }
    gs_posterior_point(target, self->parameters, point);
    return GS_OK;
}

gs_status gs_posterior_target(const gs_target *likelihood, const gs_priors *priors,
                              size_t max_points, gs_arena *arena, gs_target *target,
                              gs_call *call) {
    const gs_sparse *quantities = priors->quantities;
    size_t n = likelihood->size;
    posterior initial = {.likelihood = *likelihood, .priors = *priors, .is_proper = true};
    initial.size = n + gs_horseshoe_scale_count(priors->horseshoe);
    initial.scaled = gs_sparse_alloc(arena, n, quantities->outputs, quantities->count);
    initial.parameters = gs_arena_doubles(arena, gs_size_product(max_points, n));
    initial.gradients = gs_arena_doubles(arena, gs_size_product(max_points, n));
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
        else if (prior->kind != GS_PRIOR_HORSESHOE)
            gs_sparse_add(&initial.scaled, entry.output, entry.input, entry.factor / prior->scale);
        target->is_exact &= prior->kind <= GS_PRIOR_NORMAL;
    }
    for (size_t j = 0; j < n; j++)
        initial.is_constrained |= priors->supports[j].kind != GS_UNCONSTRAINED;
    *self = initial;
    target->is_exact &= !initial.is_constrained;
    if (initial.is_proper)
        target->rank_tolerance = DBL_EPSILON;
    target->size = initial.size;
    if (priors->reported)
        target->reported =
            priors->reported->outputs + gs_horseshoe_reported_count(priors->horseshoe);
    target->model = self;
    target->evaluate = evaluate;
    target->curvature = curvature;
    target->improve_factor = NULL;
    target->report = report;
    return GS_OK;
}
