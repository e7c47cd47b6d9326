#include "infer/prior.h"

#include <float.h>

typedef struct {
    gs_target likelihood;
    gs_prior *priors;
    gs_map scaled; /* the quantities over their priors' scales, so that nothing overflows */
    bool is_proper;
    double *outputs, *pulled;
} posterior;

typedef struct {
    double value, slope, curvature;
} prior_terms;

static prior_terms standard_terms(const gs_prior *prior, double scaled) {
    if (prior->kind == GS_PRIOR_FLAT)
        return (prior_terms){0, 0, 0};
    double z = scaled - prior->location / prior->scale;
    return (prior_terms){-z * z / 2, -z, 1};
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    posterior *self = model;
    size_t n = self->likelihood.size;
    GS_TRY(
        self->likelihood.evaluate(self->likelihood.model, count, points, values, gradients, call));
    for (size_t point = 0; point < count; point++) {
        gs_map_apply(&self->scaled, points + point * n, self->outputs);
        for (size_t i = 0; i < n; i++) {
            prior_terms terms = standard_terms(&self->priors[i], self->outputs[i]);
            values[point] += terms.value;
            self->outputs[i] = terms.slope;
        }
        gs_map_pull(&self->scaled, self->outputs, self->pulled);
        for (size_t j = 0; j < n; j++)
            gradients[point * n + j] += self->pulled[j];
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

static void add_prior_curvature(posterior *self, const double *point, double *matrix) {
    const gs_map *map = &self->scaled;
    size_t n = self->likelihood.size;
    lift_diagonal(self, matrix, self->likelihood.rank_tolerance);
    gs_map_apply(map, point, self->outputs);
    for (size_t i = 0; i < n; i++) {
        double curvature = standard_terms(&self->priors[i], self->outputs[i]).curvature;
        if (i != map->dense) {
            matrix[map->source[i] * (n + 1)] += curvature * map->factor[i] * map->factor[i];
            continue;
        }
        for (size_t j = 0; j < n; j++)
            self->pulled[j] = map->row[j] + (j == map->source[i] ? map->factor[i] : 0);
        for (size_t j = 0; j < n; j++)
            for (size_t k = 0; k < n; k++)
                matrix[j * n + k] += curvature * self->pulled[j] * self->pulled[k];
    }
    lift_diagonal(self, matrix, 64 * DBL_EPSILON);
}

static gs_status curvature(void *model, const double *point, double *matrix, gs_call *call) {
    posterior *self = model;
    GS_TRY(self->likelihood.curvature(self->likelihood.model, point, matrix, call));
    add_prior_curvature(self, point, matrix);
    return GS_OK;
}

static gs_status start(void *model, double *point, double *matrix, gs_call *call) {
    posterior *self = model;
    GS_TRY(self->likelihood.start(self->likelihood.model, point, matrix, call));
    add_prior_curvature(self, point, matrix);
    return GS_OK;
}

gs_status gs_posterior_target(const gs_target *likelihood, const gs_prior *priors,
                              const gs_map *quantities, gs_arena *arena, gs_target *target,
                              gs_call *call) {
    size_t n = likelihood->size;
    posterior made = {.likelihood = *likelihood, .is_proper = true};
    made.priors = gs_arena_take(arena, n, sizeof(gs_prior));
    made.scaled = gs_map_take(arena, n, n);
    made.outputs = gs_arena_doubles(arena, n);
    made.pulled = gs_arena_doubles(arena, n);
    posterior *self = gs_arena_take(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));

    made.scaled.dense = quantities->dense;
    for (size_t i = 0; i < n; i++) {
        bool is_flat = priors[i].kind == GS_PRIOR_FLAT;
        made.priors[i] = priors[i];
        made.is_proper &= !is_flat;
        made.scaled.source[i] = quantities->source[i];
        made.scaled.factor[i] = is_flat ? 0 : quantities->factor[i] / priors[i].scale;
        for (size_t j = 0; !is_flat && i == quantities->dense && j < n; j++)
            made.scaled.row[j] = quantities->row[j] / priors[i].scale;
    }
    *self = made;
    *target =
        (gs_target){.size = n,
                    .epsilon = likelihood->epsilon,
                    .rank_tolerance = made.is_proper ? DBL_EPSILON : likelihood->rank_tolerance,
                    .unit_travel = likelihood->unit_travel,
                    .model = self,
                    .evaluate = evaluate,
                    .curvature = curvature,
                    .start = start};
    return GS_OK;
}
