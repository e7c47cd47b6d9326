/* Builds a GLM's posterior density, checks that it is proper, finds its mode, and starts the
 * sampler there. */
#include "models/glm/posterior.h"

#include <math.h>

#include "infer/mcmc/metric_block.h"
#include "infer/mcmc/metric_dense.h"
#include "infer/optimize/dense_factor.h"
#include "models/glm/factor.h"
#include "models/glm/likelihood.h"
#include "models/glm/rounding.h"
#include "models/glm/start.h"

/* The mode gives only the chains' starting points and the first metric, so it need not be
 * precise. */
static const double mode_tolerance = 0.01;
enum { MODE_STEPS = 200 };

/* A prior on the intercept at the means of X adds a little to every entry of the curvature. Where
 * that is all that keeps a factor's block from being diagonal, it is ignored. The ignored entries
 * of a row sum to at most this, with the diagonal scaled to 1. */
static const double negligible_curvature = 0.01;

typedef struct {
    /* A copy that shares the data. find_mode sets `design.row_parameter` in it, to keep the mode
     * off the boundary of the possible means. */
    gs_glm model;
    gs_glm_priors priors;
    gs_coordinates coordinates;
    /* Maps optimizer coordinates to the quantities that have the priors. */
    gs_sparse quantities;
    gs_support *supports;
    /* While the mode is sought, the precision of a normal penalty that holds the log of the scalar
     * auxiliary parameter near its starting value. */
    double aux_ridge;
} posterior;

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    const posterior *self = context;
    GS_TRY(gs_glm_value_and_gradient(&self->model, &self->coordinates.to_standardized, count,
                                     points, values, gradients, call));
    for (size_t i = 0; self->aux_ridge > 0 && i < count; i++) {
        size_t last = (i + 1) * self->coordinates.size - 1;
        double log_ratio = log(points[last] / gs_glm_start_aux(&self->model));
        values[i] -= self->aux_ridge * log_ratio * log_ratio / 2;
        gradients[last] -= self->aux_ridge * log_ratio / points[last];
    }
    return GS_OK;
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    const posterior *self = context;
    size_t n = self->coordinates.size;
    GS_TRY(gs_glm_curvature(&self->model, &self->coordinates.to_standardized, point, matrix, call));
    if (self->aux_ridge > 0)
        matrix[n * n - 1] += self->aux_ridge / (point[n - 1] * point[n - 1]);
    return GS_OK;
}

/* The sampler can constrain only single optimizer parameters. So a user parameter that must be
 * positive has to be a multiple of just one of them. A cutpoint, or the coefficient of the pivot
 * column (coordinates.h), normally depends on several. If such a parameter must be positive, the
 * coordinates are made separable, so that every user parameter depends on just one. */
static gs_status choose_coordinates(posterior *self, gs_arena *arena, gs_call *call) {
    const gs_glm *model = &self->model;
    const gs_prior *priors = self->priors.priors;
    gs_coordinates *c = &self->coordinates;
    size_t block_size = gs_glm_coef_block_size(model),
           count = model->design.predictors * block_size;
    gs_coordinate_options options = {.with_aux = true};
    GS_TRY(gs_coordinates_init(c, model, options, arena, call));
    for (size_t k = 0; c->pivot != GS_NO_INDEX && k < model->design.predictors; k++)
        options.is_separable |= priors[k * block_size + c->pivot].is_positive;
    options.is_separable |= gs_glm_cutpoint_count(&model->design) && priors[count].is_positive;
    if (options.is_separable)
        GS_TRY(gs_coordinates_init(c, model, options, arena, call));

    self->supports = gs_arena_alloc(arena, c->size, sizeof(gs_support));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < c->size; i++)
        if (i > count)
            self->supports[c->position[i]] = GS_ORDERED;
        else if (priors[i].is_positive || (i == count && gs_has_scalar_aux(model->design.family)))
            self->supports[c->position[i]] = GS_POSITIVE;
    return GS_OK;
}

/* Adds the quantity "intercept at the means of X", which is the linear predictor there. For a
 * cutpoint, the quantity is the cutpoint minus that linear predictor. */
static void add_intercept_at_means(posterior *self, size_t parameter, double *standardized,
                                   double *row) {
    const gs_glm *model = &self->model;
    size_t block_size = gs_glm_coef_block_size(model), dim = model->design.columns + 1;
    bool is_cutpoint = gs_glm_cutpoint_count(&model->design);
    size_t first = is_cutpoint ? 0 : parameter / block_size * dim;
    for (size_t j = 0; j < self->coordinates.to_standardized.outputs; j++)
        standardized[j] = 0;
    for (size_t j = 0; j < dim; j++)
        standardized[first + j] =
            (j ? model->scaling[j - 1].stored_mean : 1) * (is_cutpoint ? -1 : 1);
    if (is_cutpoint)
        standardized[dim + parameter - block_size] = 1;
    gs_sparse_apply_transposed(&self->coordinates.to_standardized, standardized, row);
    for (size_t j = 0; j < self->coordinates.size; j++)
        gs_sparse_add(&self->quantities, parameter, j, row[j]);
}

static gs_status map_quantities(posterior *self, gs_arena *arena, gs_call *call) {
    const gs_coordinates *c = &self->coordinates;
    const gs_sparse *to_user = &c->to_user;
    size_t intercepts = self->model.design.predictors + self->model.design.aux_count;
    self->quantities =
        gs_sparse_alloc(arena, c->size, c->size, to_user->count + intercepts * (c->block_size + 1));
    double *standardized = gs_arena_doubles(arena, c->to_standardized.outputs),
           *row = gs_arena_doubles(arena, c->size);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < to_user->count; i++) {
        gs_sparse_entry entry = to_user->entries[i];
        if (!self->priors.at_means[entry.output])
            gs_sparse_add(&self->quantities, entry.output, entry.input, entry.factor);
    }
    for (size_t i = 0; i < c->size; i++)
        if (self->priors.at_means[i])
            add_intercept_at_means(self, i, standardized, row);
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

/* Moves each parameter that must be positive to a little above 0, if it is not already. Later
 * cutpoints move with it. Then transforms the point to the unconstrained scale. */
static void move_into_support(const posterior *self, const double *reference, double *point) {
    const gs_coordinates *c = &self->coordinates;
    const gs_glm *model = &self->model;
    double precision = gs_precision(model->design.family, gs_glm_start_aux(model)).value;
    for (size_t j = 0; j < c->size; j++) {
        if (self->supports[j] != GS_POSITIVE || point[j] > 0)
            continue;
        double neg_d2 = reference[j * c->size + j] * precision * model->row_data.weight_unit;
        double increase = (neg_d2 > 0 ? 0.1 / sqrt(neg_d2) : 1) - point[j];
        point[j] += increase;
        for (size_t k = j + 1; k < c->size && self->supports[k] == GS_ORDERED; k++)
            point[k] += increase;
    }
    gs_unconstrain(self->supports, c->size, point);
}

/* Under some links, the mode may lie on the boundary of the possible means, as when a fitted
 * probability is 1. That would leave the chains no room to start, so a log barrier keeps the mode
 * about one standard error inside.
 *
 * If the coefficients can fit y exactly, the mode has a dispersion of 0, although almost no
 * posterior mass is there. A ridge on the auxiliary parameter then keeps the mode away from that
 * point. */
static gs_status find_mode(posterior *self, const gs_target *target, gs_maximum *mode,
                           gs_dense_factor *factor, gs_call *call) {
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
    if (gs_has_dispersion(family) && model->summary.rows <= (double)gs_glm_coef_block_size(model))
        self->aux_ridge = model->summary.observations;
    GS_TRY(gs_maximise_dense(target, &options, NULL, factor, mode, call));
    model->design.row_parameter = self->aux_ridge = 0;
    return GS_OK;
}

/* A maximum at infinity means an improper posterior only under a flat prior. Under a very wide
 * proper prior, the maximum is merely far away. */
static bool is_unbounded(const posterior *self, const gs_maximum *mode,
                         gs_coef_status *coef_status) {
    bool is_improper = false;
    for (size_t i = 0; mode->convergence == GS_UNBOUNDED && i < self->coordinates.size; i++)
        if (mode->is_unbounded[self->coordinates.position[i]]) {
            coef_status[i] = GS_COEF_SEPARATED;
            is_improper |= self->priors.priors[i].kind == GS_PRIOR_FLAT;
        }
    return is_improper;
}

static gs_status make_target(posterior *self, size_t chains, gs_target *target, gs_arena *arena,
                             gs_call *call) {
    GS_TRY(choose_coordinates(self, arena, call));
    GS_TRY(map_quantities(self, arena, call));
    gs_target likelihood = gs_glm_base_target(&self->model, &self->coordinates);
    likelihood.is_exact &= !gs_has_scalar_aux(self->model.design.family);
    likelihood.model = self;
    likelihood.evaluate = evaluate;
    likelihood.curvature = curvature;
    gs_priors prior_terms = {self->priors.priors, &self->quantities, self->supports,
                             &self->coordinates.to_user};
    return gs_posterior_target(&likelihood, &prior_terms, chains, arena, target, call);
}

/* `matrix` is from gs_glm_workspace. */
static gs_status start_sampler(posterior *self, const gs_sampler_options *sampler_options,
                               double *matrix, gs_arena *arena, gs_sampler **sampler,
                               gs_coef_status *coef_status, double *rounding, gs_call *call) {
    const gs_glm *model = &self->model;
    size_t n = gs_glm_size(model);
    gs_maximum mode = gs_maximum_alloc(arena, n);
    gs_dense_factor factor = gs_dense_factor_alloc(arena, n);
    double *magnitudes = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    bool is_improper = false;
    GS_TRY(gs_glm_unweighted_gram(model, false, matrix, call));
    gs_arena temporaries = {0};
    gs_status status = find_improper(self, matrix, coef_status, &is_improper, &temporaries, call);
    gs_arena_free(&temporaries);
    if (status != GS_OK || is_improper)
        return status;
    gs_target target;
    GS_TRY(make_target(self, sampler_options->chains, &target, arena, call));
    GS_TRY(gs_glm_start(model, &self->coordinates, matrix, mode.point, call));
    move_into_support(self, matrix, mode.point);
    factor.curvature = matrix;
    factor.negligible = negligible_curvature / (double)n;
    GS_TRY(find_mode(self, &target, &mode, &factor, call));
    if (is_unbounded(self, &mode, coef_status))
        return GS_OK;
    /* A constrained parameter is on the log scale, where its rounding error is that of the number
     * 1. */
    for (size_t j = 0; j < n; j++)
        magnitudes[j] = self->supports[j] == GS_UNCONSTRAINED ? mode.point[j] : 1;
    *rounding = gs_glm_rounding(model, &self->coordinates, magnitudes, &factor.base, 1, 1);
    const gs_root *root = &factor.factorisation.root;
    gs_metric metric;
    GS_TRY(root->split.dense_count < n
               ? gs_block_metric(&metric, mode.point, root, arena, call)
               : gs_dense_metric(&metric, n, mode.point, root->rows, arena, call));
    return gs_sampler_create(&target, &metric, sampler_options, arena, sampler, call);
}

gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampler_options *sampler_options, gs_arena *arena,
                               gs_sampler **sampler, gs_coef_status *coef_status, double *rounding,
                               gs_call *call) {
    *sampler = NULL;
    posterior *self = gs_arena_alloc(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));
    *self = (posterior){.model = *model, .priors = priors};
    gs_arena temporaries = {0};
    double *matrix = gs_glm_workspace(&model->design, &temporaries);
    gs_status status = gs_arena_check(&temporaries, call);
    if (status == GS_OK)
        status = start_sampler(self, sampler_options, matrix, arena, sampler, coef_status, rounding,
                               call);
    gs_arena_free(&temporaries);
    return status;
}
