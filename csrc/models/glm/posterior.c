#include "models/glm/posterior.h"

#include <math.h>

#include "models/glm/fit.h"

/* The default prior's sd for the change in the linear predictor over one sd of a column. */
static const double default_effect = 2.5;

/* The mode only places the chains and gives the first metric. */
static const double mode_tolerance = 0.01;
enum { MODE_ITERATIONS = 100 };

size_t gs_glm_level(const gs_glm *model) {
    const gs_coordinates *coordinates = &model->coordinates;
    return coordinates->has_level ? gs_pivot(coordinates) : coordinates->size;
}

static double column_mean(const gs_scaling *column) {
    return column->centre + column->scale * column->stored_mean;
}

/* Its standard deviation, or the size of a constant column, or 1 for a column of zeros. */
static double column_spread(const gs_scaling *column) {
    double spread = column->is_constant ? fabs(column->centre) : column->scale * column->stored_sd;
    return spread > 0 ? spread : 1;
}

/* With no level, a coefficient may have to cancel what the other columns' means add. */
static double widening(const gs_glm *model, size_t column) {
    double squares = 1;
    for (size_t j = 0; !model->coordinates.has_level && j < model->design.columns; j++) {
        double ratio = column_mean(&model->scaling[j]) / column_spread(&model->scaling[j]);
        squares += j == column ? 0 : ratio * ratio;
    }
    return sqrt(squares);
}

gs_prior gs_glm_default_prior(const gs_glm *model, size_t parameter) {
    if (parameter == gs_glm_level(model))
        return (gs_prior){GS_PRIOR_NORMAL, 0 - model->mean_offset, default_effect};
    size_t column = parameter - model->intercept;
    double effect = default_effect * widening(model, column);
    return (gs_prior){GS_PRIOR_NORMAL, 0, effect / column_spread(&model->scaling[column])};
}

/* As working_to_natural, but the level's output is the linear predictor at the columns' means. */
static gs_status map_level_at_means(const gs_glm *model, gs_arena *arena, gs_map *map,
                                    gs_call *call) {
    const gs_coordinates *coordinates = &model->coordinates;
    map->row = gs_arena_doubles(arena, coordinates->size);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < model->design.columns; j++)
        map->row[coordinates->place[j + model->intercept]] = model->scaling[j].stored_mean;
    map->row[0] = 1;
    return GS_OK;
}

/* A maximum at infinity shows an improper posterior only under a flat prior. Under a very wide
 * proper one it is merely far away. */
static bool is_improper(const gs_glm_priors *priors, const gs_standing *standing, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (standing[i] == GS_ALIASED ||
            (standing[i] == GS_RUNAWAY && priors->priors[i].kind == GS_PRIOR_FLAT))
            return true;
    return false;
}

gs_status gs_glm_start_sampler(const gs_glm *model, gs_glm_priors priors,
                               const gs_sampling *settings, gs_arena *arena, gs_sampler **sampler,
                               gs_standing *standing, gs_call *call) {
    const gs_map *to_natural = &model->coordinates.working_to_natural;
    gs_map quantities = *to_natural;
    if (priors.level_at_means && model->coordinates.has_level)
        GS_TRY(map_level_at_means(model, arena, &quantities, call));

    gs_target likelihood = gs_glm_target(model), posterior;
    GS_TRY(gs_posterior_target(&likelihood, priors.priors, &quantities, arena, &posterior, call));
    gs_maximum mode;
    GS_TRY(gs_maximise(&posterior, mode_tolerance, MODE_ITERATIONS, arena, &mode, call));
    gs_glm_report_standing(model, &mode, standing);
    *sampler = NULL;
    if (is_improper(&priors, standing, posterior.size))
        return GS_OK;
    return gs_sampler_create(&posterior, &mode, to_natural, settings, arena, sampler, call);
}
