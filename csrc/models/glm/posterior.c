/* Builds a GLM's posterior density, checks that it is proper, finds its mode, and starts the
 * sampler there. */
#include "models/glm/posterior.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "infer/mcmc/metric_block.h"
#include "infer/optimize/dense_factor.h"
#include "models/glm/factor.h"
#include "models/glm/likelihood.h"
#include "models/glm/rounding.h"
#include "models/glm/start.h"

/* The mode gives only the chains' starting points and the first metric, so it need not be
 * precise. */
static const double mode_tolerance = 0.01;
enum { MODE_STEPS = 200, SCALE_REFITS = 10 };

/* The points that a pass takes when the chains can ask ahead. A pass over factors keeps every row's
 * score for each point, so it takes no more than the chains need. */
enum { POINTS_AHEAD = 32 };

/* The log of a local scale that leaves a member of a horseshoe with only the slab. */
static const double first_log_scale = 20;

/* A prior on the intercept at the means of X adds a little to every entry of the curvature. Where
 * that is all that keeps a factor's block from being diagonal, it is ignored. The ignored entries
 * of a row sum to at most this, with the diagonal scaled to 1. */
static const double negligible_curvature = 0.01;

typedef struct {
    /* A copy that shares the data. find_mode sets `design.row_parameter` in it, to keep the mode
     * off the boundary of the possible means. */
    gs_glm model;
    gs_glm_priors priors;
    const gs_coordinates *coordinates;
    gs_glm_posterior *result;
    gs_target target;
    gs_dense_factor factor; /* of the curvature at the mode, given any horseshoe's scales */
    /* While the mode is sought, the precision of a normal penalty that holds the log of the scalar
     * auxiliary parameter near `aux_centre`. */
    double aux_ridge, aux_centre;
    /* While the mode is sought, how many of a horseshoe's coefficients the data determine. As in
     * REML, the dispersion loses that many degrees of freedom. */
    double determined;
} posterior;

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    const posterior *self = context;
    GS_TRY(gs_glm_value_and_gradient(&self->model, &self->coordinates->to_standardized, count,
                                     points, values, gradients, call));
    for (size_t i = 0; self->aux_ridge > 0 && i < count; i++) {
        size_t last = (i + 1) * self->coordinates->size - 1;
        double log_ratio = log(points[last] / self->aux_centre);
        values[i] -= self->aux_ridge * log_ratio * log_ratio / 2;
        gradients[last] -= self->aux_ridge * log_ratio / points[last];
        if (self->determined > 0) {
            gs_derivatives precision = gs_precision(self->model.design.family, points[last]);
            values[i] -= self->determined * log(precision.value) / 2;
            gradients[last] -= self->determined * precision.d1 / precision.value / 2;
        }
    }
    return GS_OK;
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    const posterior *self = context;
    size_t n = self->coordinates->size;
    GS_TRY(
        gs_glm_curvature(&self->model, &self->coordinates->to_standardized, point, matrix, call));
    if (self->aux_ridge > 0)
        matrix[n * n - 1] += self->aux_ridge / (point[n - 1] * point[n - 1]);
    return GS_OK;
}

/* Collinear columns make the posterior improper unless one of them has a proper prior. A prior on
 * the intercept at the means does not help, because moving along the collinear direction does not
 * change that quantity. */
static gs_status find_improper(const posterior *self, const double *gram,
                               gs_coef_status *coef_status, bool *is_improper, gs_arena *arena,
                               gs_call *call) {
    const gs_glm *model = &self->model;
    size_t block_size = gs_glm_coef_block_size(model), size = gs_glm_size(model);
    bool *has_proper_prior = gs_arena_alloc(arena, size, sizeof(bool));
    bool *aliased = gs_arena_alloc(arena, block_size, sizeof(bool));
    gs_factorisation factorisation = gs_factorisation_alloc(arena, model->design.columns + 1);
    GS_TRY(gs_arena_check(arena, call));
    bool are_cutpoints_flat = gs_glm_cutpoint_count(&model->design), any_flat = false;
    for (size_t i = 0; i < size; i++) {
        has_proper_prior[i] =
            self->priors.priors[i].kind != GS_PRIOR_FLAT && !self->priors.at_means[i];
        any_flat |= self->priors.priors[i].kind == GS_PRIOR_FLAT;
        are_cutpoints_flat &= i < block_size || !has_proper_prior[i];
    }
    for (size_t k = 0; any_flat && k < model->design.predictors; k++) {
        GS_TRY(gs_glm_find_aliases(model, gram, has_proper_prior + k * block_size,
                                   are_cutpoints_flat, aliased, NULL, &factorisation, call));
        for (size_t i = 0; i < block_size; i++) {
            coef_status[k * block_size + i] = aliased[i] ? GS_COEF_ALIASED : GS_ESTIMATED;
            *is_improper |= aliased[i];
        }
    }
    return GS_OK;
}

/* Moves each constrained parameter to a little inside its support, if it is not already. Later
 * cutpoints move with it. Then transforms the point to the unconstrained scale. */
static void move_into_support(const posterior *self, const double *reference, double *point) {
    const gs_coordinates *c = self->coordinates;
    const gs_glm *model = &self->model;
    const gs_support *supports = self->result->map.priors.supports;
    double precision = gs_precision(model->design.family, gs_glm_start_aux(model)).value;
    for (size_t j = 0; j < c->size; j++) {
        if (supports[j].kind == GS_UNCONSTRAINED || supports[j].kind == GS_ORDERED || point[j] > 0)
            continue;
        double neg_d2 = reference[j * c->size + j] * precision * model->row_data.weight_unit;
        double increase = (neg_d2 > 0 ? 0.1 / sqrt(neg_d2) : 1) - point[j];
        point[j] += increase;
        for (size_t k = j + 1; k < c->size && supports[k].kind == GS_ORDERED; k++)
            point[k] += increase;
    }
    for (size_t j = 0; j < c->size; j++)
        if (supports[j].kind == GS_BOUNDED)
            point[j] = fmin(point[j], GS_NEAR_UPPER * supports[j].upper);
    gs_unconstrain(supports, c->size, point);
}

/* Under some links, the mode may lie on the boundary of the possible means, as when a fitted
 * probability is 1. That would leave the chains no room to start, so a log barrier keeps the mode
 * about one standard error inside.
 *
 * If the coefficients can fit y exactly, the mode has a dispersion of 0, although almost no
 * posterior mass is there. A ridge on the auxiliary parameter then keeps the mode away from that
 * point. A horseshoe's first scales are so wide that a nearly exact fit does the same harm. */
static gs_status find_mode(posterior *self, const gs_target *target, gs_maximum *mode,
                           gs_call *call) {
    gs_glm *model = &self->model;
    const gs_family *family = model->design.family;
    double separation_step = gs_min_separation_step(family->link),
           unit = model->row_data.weight_unit;
    double weight =
        gs_glm_start_weight(model) * unit * gs_precision(family, gs_glm_start_aux(model)).value;
    gs_newton_options options = {mode_tolerance, MODE_STEPS,
                                 separation_step * separation_step * weight, .lasso = NULL};
    if (gs_has_boundary(family))
        model->design.row_parameter =
            0.5 / sqrt(model->summary.rows * unit) * fmin(1, sqrt(model->summary.mean_y + 0.01));
    double coefficients = (double)gs_glm_coef_block_size(model) * (self->priors.horseshoe ? 2 : 1);
    if (gs_has_dispersion(family) && model->summary.rows <= coefficients)
        self->aux_ridge = model->summary.observations;
    GS_TRY(gs_maximise_dense(target, &options, NULL, &self->factor, NULL, mode, call));
    model->design.row_parameter = self->aux_ridge = self->determined = 0;
    return GS_OK;
}

/* A maximum at infinity means an improper posterior only under a flat prior. Under a very wide
 * proper prior, the maximum is merely far away. */
static bool is_unbounded(const posterior *self, const gs_maximum *mode,
                         gs_coef_status *coef_status) {
    bool is_improper = false;
    for (size_t i = 0; mode->convergence == GS_UNBOUNDED && i < self->coordinates->size; i++)
        if (mode->is_unbounded[self->coordinates->position[i]]) {
            coef_status[i] = GS_COEF_SEPARATED;
            is_improper |= self->priors.priors[i].kind == GS_PRIOR_FLAT;
        }
    return is_improper;
}

static gs_status make_target(posterior *self, const gs_priors *priors, size_t max_points,
                             gs_target *target, gs_arena *arena, gs_call *call) {
    gs_target likelihood = gs_glm_base_target(&self->model, self->coordinates);
    likelihood.is_exact &= !gs_has_scalar_aux(self->model.design.family);
    likelihood.model = self;
    likelihood.evaluate = evaluate;
    likelihood.curvature = curvature;
    return gs_posterior_target(&likelihood, priors, max_points, arena, target, call);
}

/* Makes a target that Newton's method can climb. Laplace's prior has its corner rounded off, and
 * the members of a horseshoe are normal, with these sds. */
static gs_status make_smooth_target(posterior *self, const double *sds, gs_target *target,
                                    gs_arena *arena, gs_call *call) {
    gs_priors smooth = self->result->map.priors;
    size_t n = self->coordinates->size;
    gs_prior *priors = gs_arena_alloc(arena, n, sizeof *priors);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0, j = 0; i < n; i++) {
        priors[i] = smooth.priors[i];
        if (priors[i].kind == GS_PRIOR_LAPLACE)
            priors[i].kind = GS_PRIOR_HYPERBOLIC;
        if (smooth.horseshoe && priors[i].kind == GS_PRIOR_HORSESHOE) {
            priors[i].kind = GS_PRIOR_NORMAL;
            priors[i].scale *= sds[j] / smooth.horseshoe->members[j].unit;
            j++;
        }
    }
    smooth.priors = priors;
    smooth.horseshoe = NULL;
    return make_target(self, &smooth, 1, target, arena, call);
}

/* Refits the horseshoe's scales to the mode that `point` holds, which was found with these prior
 * sds. They are overwritten. */
static void refit_scales(posterior *self, double *point, double *sds) {
    const gs_horseshoe *horseshoe = self->result->map.priors.horseshoe;
    size_t n = self->coordinates->size;
    double *shares = sds;
    self->determined = 0;
    for (size_t j = 0; j < horseshoe->count; j++) {
        double variance =
            gs_root_variance(&self->factor.factorisation.root, horseshoe->members[j].position);
        shares[j] = fmax(1 - variance / (sds[j] * sds[j]), 0);
        self->determined += shares[j];
    }
    gs_horseshoe_refit(horseshoe, point, shares, point + n);
    self->aux_centre = point[n - 1];
}

/* Finds the mode, and writes its parameters to `point`, followed by typical values of any
 * horseshoe's scales. Those are refitted between searches. They start wide, because a coefficient
 * that has been shrunk to 0 would stay there. */
static gs_status climb(posterior *self, gs_maximum *mode, double *point, gs_arena *arena,
                       gs_call *call) {
    const gs_priors *priors = &self->result->map.priors;
    const gs_horseshoe *horseshoe = priors->horseshoe;
    size_t n = self->coordinates->size, members = horseshoe ? horseshoe->count : 0;
    double *scales = point + n, *sds = gs_arena_doubles(arena, members);
    GS_TRY(gs_arena_check(arena, call));
    gs_constrain(priors->supports, n, mode->point, point);
    for (size_t j = 0; j < members; j++)
        scales[j] = first_log_scale;
    self->aux_centre = gs_glm_start_aux(&self->model);
    for (int refits = 0;; refits++) {
        for (size_t j = 0; j < members; j++)
            sds[j] = gs_horseshoe_sd(horseshoe, scales, point, j);
        gs_target target;
        GS_TRY(make_smooth_target(self, sds, &target, arena, call));
        self->factor.is_set = false;
        GS_TRY(find_mode(self, &target, mode, call));
        gs_constrain(priors->supports, n, mode->point, point);
        if (!horseshoe || refits == SCALE_REFITS)
            return GS_OK;
        refit_scales(self, point, sds);
    }
}

/* `matrix` is from gs_glm_workspace. */
static gs_status set_up(posterior *self, size_t max_points, double *matrix, gs_arena *arena,
                        gs_arena *temporaries, gs_coef_status *coef_status, gs_call *call) {
    const gs_glm *model = &self->model;
    gs_glm_posterior *result = self->result;
    size_t n = gs_glm_size(model);
    bool is_improper = false;
    GS_TRY(gs_glm_unweighted_gram(model, false, matrix, call));
    gs_arena aliases = {0};
    gs_status status = find_improper(self, matrix, coef_status, &is_improper, &aliases, call);
    gs_arena_free(&aliases);
    if (status != GS_OK || is_improper)
        return status;
    GS_TRY(gs_prior_map_init(&result->map, model, self->priors, arena, call));
    GS_TRY(make_target(self, &result->map.priors, max_points, &self->target, arena, call));
    result->size = self->target.size;
    gs_maximum mode = gs_maximum_alloc(temporaries, n);
    double *point = gs_arena_doubles(arena, result->size);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_arena_check(temporaries, call));
    GS_TRY(gs_glm_start(model, self->coordinates, matrix, mode.point, call));
    move_into_support(self, matrix, mode.point);
    self->factor.curvature = matrix;
    self->factor.negligible = negligible_curvature / (double)n;
    GS_TRY(climb(self, &mode, point, temporaries, call));
    if (is_unbounded(self, &mode, coef_status))
        return GS_OK;
    if (self->priors.horseshoe)
        gs_posterior_point(&self->target, point, point);
    else
        memcpy(point, mode.point, n * sizeof(double));
    result->mode = point;
    return gs_posterior_adapt(&self->target, point, matrix, call);
}

static gs_status init(posterior *self, size_t max_points, gs_arena *arena,
                      gs_coef_status *coef_status, gs_call *call) {
    *self->result = (gs_glm_posterior){0};
    self->coordinates = &self->result->map.coordinates;
    gs_arena temporaries = {0};
    double *matrix = gs_glm_workspace(&self->model.design, &temporaries);
    gs_status status = gs_arena_check(&temporaries, call);
    if (status == GS_OK)
        status = set_up(self, max_points, matrix, arena, &temporaries, coef_status, call);
    gs_arena_free(&temporaries);
    return status;
}

gs_status gs_glm_posterior_init(gs_glm_posterior *result, const gs_glm *model, gs_glm_priors priors,
                                gs_arena *arena, gs_coef_status *coef_status, gs_call *call) {
    gs_arena temporaries = {0};
    posterior self = {.model = *model, .priors = priors, .result = result};
    self.factor = gs_dense_factor_alloc(&temporaries, gs_glm_size(model));
    gs_status status = gs_arena_check(&temporaries, call);
    if (status == GS_OK)
        status = init(&self, 1, arena, coef_status, call);
    gs_arena_free(&temporaries);
    return status;
}

/* A constrained parameter is on the log scale, where its rounding error is that of the number 1. */
static gs_status measure_rounding(const posterior *self, double *rounding, gs_arena *arena,
                                  gs_call *call) {
    size_t n = self->coordinates->size;
    double *magnitudes = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    gs_posterior_parameters(&self->target, self->result->mode, magnitudes);
    for (size_t j = 0; j < n; j++)
        if (self->result->map.priors.supports[j].kind != GS_UNCONSTRAINED)
            magnitudes[j] = 1;
    *rounding =
        gs_glm_rounding(&self->model, self->coordinates, magnitudes, &self->factor.base, 1, 1);
    return GS_OK;
}

/* Replaces the factor by one of the whole point's curvature, with a search of no steps. */
static gs_status factorise_with_scales(posterior *self, gs_arena *arena, gs_call *call) {
    size_t size = self->target.size;
    gs_maximum mode = gs_maximum_alloc(arena, size);
    self->factor = gs_dense_factor_alloc(arena, size);
    GS_TRY(gs_arena_check(arena, call));
    self->factor.negligible = negligible_curvature / (double)size;
    mode.point = self->result->mode;
    gs_newton_options options = {.tolerance = mode_tolerance, .min_unbounded_step = INFINITY};
    size_t order = gs_max(size, gs_glm_standardized_size(&self->model.design));
    gs_arena temporaries = {0};
    self->factor.curvature = gs_arena_doubles(&temporaries, gs_size_product(order, order));
    gs_status status = gs_arena_check(&temporaries, call);
    if (status == GS_OK)
        status = gs_maximise_dense(&self->target, &options, NULL, &self->factor, NULL, &mode, call);
    gs_arena_free(&temporaries);
    return status;
}

gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampler_options *sampler_options, gs_arena *arena,
                               gs_sampler **sampler, gs_coef_status *coef_status, double *rounding,
                               gs_call *call) {
    *sampler = NULL;
    gs_dense_factor factor = gs_dense_factor_alloc(arena, gs_glm_size(model));
    gs_glm_posterior *result = gs_arena_alloc(arena, 1, sizeof *result);
    posterior *self = gs_arena_alloc(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));
    *self = (posterior){.model = *model, .priors = priors, .result = result, .factor = factor};
    gs_sampler_options options = *sampler_options;
    options.max_points = gs_max(options.chains, model->has_terms ? 0 : POINTS_AHEAD);
    GS_TRY(init(self, options.max_points, arena, coef_status, call));
    if (!result->mode)
        return GS_OK;
    GS_TRY(measure_rounding(self, rounding, arena, call));
    if (priors.horseshoe)
        GS_TRY(factorise_with_scales(self, arena, call));
    gs_metric metric;
    GS_TRY(gs_metric_of_root(&metric, result->mode, &self->factor.factorisation.root, arena, call));
    return gs_sampler_create(&self->target, &metric, &options, arena, sampler, call);
}
