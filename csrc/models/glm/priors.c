/* Computes the default priors from the summaries of y and of the columns. */
#include "models/glm/priors.h"

#include <float.h>
#include <math.h>

#include "models/glm/start.h"

/* The prior sd of the change in the linear predictor for one gs_column_unit of a column, in units
 * of gs_glm_link_unit. */
static const double default_effect = 2.5;

bool gs_glm_is_intercept(const gs_glm *model, size_t parameter) {
    size_t block_size = gs_glm_coef_block_size(model);
    if (parameter >= model->design.predictors * block_size)
        return gs_glm_cutpoint_count(&model->design);
    /* Finding the intercept takes a loop over the columns, so it is done only for constant ones. */
    size_t i = parameter % block_size;
    bool is_constant =
        i < model->intercept || gs_is_constant(&model->scaling[i - model->intercept]);
    return is_constant && i == gs_glm_intercept_index(model);
}

/* Under the identity and inverse links, the linear predictor takes its units from y. */
double gs_glm_link_unit(const gs_glm *model) {
    const gs_data_summary *summary = &model->summary;
    const gs_family *family = model->design.family;
    if (family->link == GS_LINK_INVERSE)
        return 1 / summary->mean_y;
    if (family->link != GS_LINK_IDENTITY)
        return 1;
    double unit = gs_has_probability_mean(family)
                      ? sqrt(summary->mean_y * (1 - summary->mean_y))
                      : fmax(summary->sd_y, gs_has_real_mean(family) ? 0 : summary->mean_y);
    return unit > 0 ? unit : 1;
}

double gs_glm_null_error(const gs_glm *model) {
    const gs_family *family = model->design.family;
    double aux =
        gs_has_real_mean(family) && family->link == GS_LINK_IDENTITY ? 1 : gs_glm_start_aux(model);
    return 1 / sqrt(gs_glm_start_weight(model) * model->summary.rows * model->row_data.weight_unit *
                    gs_precision(family, aux).value);
}

/* Under a probability link, the intercept's prior is centred on a linear predictor of 0. Under any
 * other link, it is centred on the mean of y. */
static double intercept_centre(const gs_glm *model) {
    return gs_is_probability_link(model->design.family->link) ? 0 - model->summary.offset.mean
                                                              : gs_glm_start_intercept(model);
}

double gs_column_unit(const gs_scaling *column, bool ignores_range) {
    return !ignores_range && gs_has_two_values(column) ? fmin(column->max - column->min, DBL_MAX)
                                                       : gs_column_spread(column);
}

static double off_centre(const gs_scaling *column, bool ignores_range) {
    return gs_column_mean(column) / gs_column_unit(column, ignores_range);
}

static gs_prior aux_prior(const gs_glm *model) {
    if (gs_glm_cutpoint_count(&model->design))
        return (gs_prior){.kind = GS_PRIOR_NORMAL,
                          .location = model->summary.offset.mean,
                          .scale = default_effect};
    return model->design.family->distribution->aux->default_prior(gs_glm_start_aux(model));
}

/* Without an intercept the coefficients' priors are wider. A coefficient may then have to do the
 * intercept's work, and also cancel what the other columns' means add. */
void gs_glm_default_priors(const gs_glm *model, bool ignores_range, gs_prior *priors) {
    const gs_glm_design *design = &model->design;
    size_t block_size = gs_glm_coef_block_size(model), intercept = gs_glm_intercept_index(model);
    bool has_no_intercept = intercept == GS_NO_INDEX && !gs_glm_cutpoint_count(design);
    double effect = default_effect * gs_glm_link_unit(model), centre = intercept_centre(model),
           squares = 0;
    for (size_t j = 0; has_no_intercept && j < design->columns; j++)
        squares += pow(off_centre(&model->scaling[j], ignores_range), 2);
    for (size_t i = 0; i < block_size; i++) {
        gs_prior prior = {.kind = GS_PRIOR_NORMAL, .location = centre, .scale = effect};
        if (i != intercept) {
            const gs_scaling *column = &model->scaling[i - model->intercept];
            double others =
                has_no_intercept ? fmax(squares - pow(off_centre(column, ignores_range), 2), 0) : 0;
            double needed =
                has_no_intercept && !gs_is_probability_link(design->family->link) ? centre : 0;
            prior.location = 0;
            prior.scale =
                hypot(effect * sqrt(1 + others), needed) / gs_column_unit(column, ignores_range);
        }
        for (size_t k = 0; k < design->predictors; k++)
            priors[k * block_size + i] = prior;
    }
    for (size_t e = 0; e < design->aux_count; e++)
        priors[design->predictors * block_size + e] = aux_prior(model);
}
