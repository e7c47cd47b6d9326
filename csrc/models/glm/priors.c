#include "models/glm/priors.h"

#include <float.h>
#include <math.h>

#include "models/glm/start.h"

/* The sd of the change in the linear predictor over one unit of a column, in the link's unit. */
static const double default_effect = 2.5;

bool gs_glm_is_intercept(const gs_glm *model, size_t parameter) {
    size_t block = gs_glm_block_size(model);
    if (parameter >= model->design.predictors * block)
        return gs_glm_cuts(&model->design);
    /* The search for the level is long, and most columns need none. */
    size_t i = parameter % block;
    bool may_be = i < model->intercept || gs_is_constant(&model->scaling[i - model->intercept]);
    return may_be && i == gs_glm_level(model);
}

/* A link that does not remove y's unit passes it on. */
double gs_glm_link_unit(const gs_glm *model) {
    const gs_summary *summary = &model->summary;
    const gs_family *family = model->design.family;
    if (family->link == GS_LINK_INVERSE)
        return 1 / summary->mean_y;
    if (family->link != GS_LINK_IDENTITY)
        return 1;
    double unit = fmax(summary->sd_y, gs_has_real_mean(family) ? 0 : summary->mean_y);
    return unit > 0 ? unit : 1;
}

/* A probability's level is centred on even odds, and any other on the mean of y. */
static double level_centre(const gs_glm *model) {
    return gs_is_probability_link(model->design.family->link) ? 0 - model->summary.shift.mean
                                                              : gs_glm_first_level(model);
}

/* A dummy's sd says how rare it is, and not how large its effect may be. */
static double column_unit(const gs_scaling *column, bool ignores_range) {
    return !ignores_range && gs_has_two_values(column) ? fmin(column->most - column->least, DBL_MAX)
                                                       : gs_column_spread(column);
}

static double off_centre(const gs_scaling *column, bool ignores_range) {
    return gs_column_mean(column) / column_unit(column, ignores_range);
}

static gs_prior extra_prior(const gs_glm *model) {
    if (gs_glm_cuts(&model->design))
        return (gs_prior){GS_PRIOR_NORMAL, false, model->summary.shift.mean, default_effect, 0};
    return model->design.family->distribution->aux->default_prior(gs_glm_first_shape(model));
}

/* With no level, a coefficient may have to supply one, and cancel what the other columns' means
 * add. */
void gs_glm_default_priors(const gs_glm *model, bool ignores_range, gs_prior *priors) {
    const gs_glm_design *design = &model->design;
    size_t block = gs_glm_block_size(model), level = gs_glm_level(model);
    bool is_bare = level == GS_NOWHERE && !gs_glm_cuts(design);
    double effect = default_effect * gs_glm_link_unit(model), centre = level_centre(model),
           squares = 0;
    for (size_t j = 0; is_bare && j < design->columns; j++)
        squares += pow(off_centre(&model->scaling[j], ignores_range), 2);
    for (size_t i = 0; i < block; i++) {
        gs_prior prior = {GS_PRIOR_NORMAL, false, centre, effect, 0};
        if (i != level) {
            const gs_scaling *column = &model->scaling[i - model->intercept];
            double others =
                is_bare ? fmax(squares - pow(off_centre(column, ignores_range), 2), 0) : 0;
            double needed = is_bare && !gs_is_probability_link(design->family->link) ? centre : 0;
            prior.location = 0;
            prior.scale =
                hypot(effect * sqrt(1 + others), needed) / column_unit(column, ignores_range);
        }
        for (size_t k = 0; k < design->predictors; k++)
            priors[k * block + i] = prior;
    }
    for (size_t e = 0; e < design->extras; e++)
        priors[design->predictors * block + e] = extra_prior(model);
}
