/* Chooses the coordinates, their supports, and the quantities that have the priors. */
#include "models/glm/prior_map.h"

#include "base/size.h"

static bool needs_own_coordinate(const gs_prior *prior) {
    return prior->is_positive || prior->kind == GS_PRIOR_BETA || prior->kind == GS_PRIOR_HORSESHOE;
}

/* The sampler can constrain or rescale only single optimizer parameters. So a user parameter whose
 * prior does either has to be a multiple of just one of them. A cutpoint, or the coefficient of the
 * pivot column (coordinates.h), normally depends on several. If it has such a prior, the
 * coordinates are made separable, so that every user parameter depends on just one. */
static gs_status choose_coordinates(gs_prior_map *self, const gs_glm *model, const gs_prior *priors,
                                    gs_arena *arena, gs_call *call) {
    gs_coordinates *c = &self->coordinates;
    gs_coordinate_options *options = &self->options;
    size_t block_size = gs_glm_coef_block_size(model), predictors = model->design.predictors;
    GS_TRY(gs_coordinates_init(c, model, *options, arena, call));
    for (size_t k = 0; c->pivot != GS_NO_INDEX && k < predictors; k++)
        options->is_separable |= needs_own_coordinate(&priors[k * block_size + c->pivot]);
    options->is_separable |=
        gs_glm_cutpoint_count(&model->design) && priors[predictors * block_size].is_positive;
    return options->is_separable ? gs_coordinates_init(c, model, *options, arena, call) : GS_OK;
}

/* The size of an optimizer parameter whose user parameter is one scale of its prior. */
static double optimizer_scale(const gs_glm *model, const gs_prior *priors, size_t parameter) {
    size_t block_size = gs_glm_coef_block_size(model), i = parameter % gs_max(block_size, 1);
    bool has_column = parameter < model->design.predictors * block_size && i >= model->intercept;
    return priors[parameter].scale * (has_column ? model->scaling[i - model->intercept].scale : 1);
}

static gs_status choose_supports(gs_prior_map *self, const gs_glm *model, const gs_prior *priors,
                                 gs_arena *arena, gs_call *call) {
    const gs_coordinates *c = &self->coordinates;
    size_t count = model->design.predictors * gs_glm_coef_block_size(model);
    gs_support *supports = gs_arena_alloc(arena, c->size, sizeof *supports);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < c->size; i++) {
        gs_support *support = &supports[c->position[i]];
        if (i > count)
            support->kind = GS_ORDERED;
        else if (priors[i].kind == GS_PRIOR_BETA)
            *support = (gs_support){GS_BOUNDED, optimizer_scale(model, priors, i)};
        else if (priors[i].is_positive || (i == count && gs_has_scalar_aux(model->design.family)))
            support->kind = GS_POSITIVE;
    }
    self->priors.supports = supports;
    return GS_OK;
}

/* Adds the quantity "intercept at the means of X", which is the linear predictor there. For a
 * cutpoint, the quantity is the cutpoint minus that linear predictor. */
static void add_intercept_at_means(gs_prior_map *self, const gs_glm *model, size_t parameter,
                                   double *standardized, double *row) {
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

static gs_status map_quantities(gs_prior_map *self, const gs_glm *model, const bool *at_means,
                                gs_arena *arena, gs_call *call) {
    const gs_coordinates *c = &self->coordinates;
    const gs_sparse *to_user = &c->to_user;
    size_t intercepts = model->design.predictors + model->design.aux_count;
    self->quantities =
        gs_sparse_alloc(arena, c->size, c->size, to_user->count + intercepts * (c->block_size + 1));
    double *standardized = gs_arena_doubles(arena, c->to_standardized.outputs),
           *row = gs_arena_doubles(arena, c->size);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < to_user->count; i++) {
        gs_sparse_entry entry = to_user->entries[i];
        if (!at_means[entry.output])
            gs_sparse_add(&self->quantities, entry.output, entry.input, entry.factor);
    }
    for (size_t i = 0; i < c->size; i++)
        if (at_means[i])
            add_intercept_at_means(self, model, i, standardized, row);
    return GS_OK;
}

static gs_status gather_horseshoe(gs_prior_map *self, const gs_glm *model, gs_glm_priors priors,
                                  gs_arena *arena, gs_call *call) {
    const gs_coordinates *c = &self->coordinates;
    gs_horseshoe_member *members = gs_arena_alloc(arena, c->size, sizeof *members);
    gs_horseshoe *horseshoe = gs_arena_alloc(arena, 1, sizeof *horseshoe);
    GS_TRY(gs_arena_check(arena, call));
    *horseshoe = (gs_horseshoe){*priors.horseshoe, c->size, 0, members};
    for (size_t i = 0; i < c->size; i++)
        if (priors.priors[i].kind == GS_PRIOR_HORSESHOE)
            members[horseshoe->count++] = (gs_horseshoe_member){
                .position = c->position[i], .unit = optimizer_scale(model, priors.priors, i)};
    self->priors.horseshoe = horseshoe;
    return GS_OK;
}

gs_status gs_prior_map_init(gs_prior_map *map, const gs_glm *model, gs_glm_priors priors,
                            gs_arena *arena, gs_call *call) {
    *map = (gs_prior_map){.options = {.with_aux = true},
                          .priors = {.priors = priors.priors,
                                     .quantities = &map->quantities,
                                     .reported = &map->coordinates.to_user}};
    GS_TRY(choose_coordinates(map, model, priors.priors, arena, call));
    GS_TRY(choose_supports(map, model, priors.priors, arena, call));
    GS_TRY(map_quantities(map, model, priors.at_means, arena, call));
    return priors.horseshoe ? gather_horseshoe(map, model, priors, arena, call) : GS_OK;
}
