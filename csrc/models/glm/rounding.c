/* Estimates the effect of rounding on the estimates. Each source of error is measured as a squared
 * distance in standard errors, and those are added. */
#include "models/glm/rounding.h"

#include <float.h>
#include <math.h>

#include "models/glm/likelihood.h"
#include "models/glm/priors.h"

static const double unit_roundoff = FLT_EPSILON / 2;

typedef struct {
    /* The squared size of the parameter's term in the linear predictor: estimate^2 * curvature. */
    double size;
    double inflation; /* its variance inflation factor */
} parameter_term;

/* The effect of rounding one column of X. Errors that are linear in the column change its
 * coefficient in proportion. The other errors average out, but have two effects. They attenuate the
 * coefficient, as measurement error does. They also add noise to the score, and a row with a
 * frequency adds the same noise for each of its copies. */
static double storage_error(const gs_scaling *column, parameter_term term,
                            const gs_data_summary *summary, double unit) {
    double rows = summary->rows, copies = fmax(summary->observations / rows, 1);
    double square = gs_stored_mean_square(column);
    if (!(square > 0))
        return 0;
    double fraction = column->rounding / square;
    double moved =
        column->linear_rounding / square + fraction / rows + fraction * fraction * term.inflation;
    return term.size * moved + fraction * term.inflation * unit * copies;
}

void gs_add_rounding(gs_rounding_sums *sums, const gs_scaling *column, double size,
                     double inflation) {
    double unit = sums->dispersion / sums->weight_unit;
    sums->terms += size + inflation * unit;
    if (column)
        sums->storage +=
            storage_error(column, (parameter_term){size, inflation}, &sums->model->summary, unit);
}

/* Rounding y or a mean is like moving every linear predictor by a fraction of gs_glm_link_unit. */
double gs_total_rounding(const gs_rounding_sums *sums, double weight) {
    const gs_glm *model = sums->model;
    double terms = sums->terms + weight * pow(gs_glm_link_unit(model), 2);
    double counts = model->summary.count_rounding * model->row_data.weight_unit / sums->weight_unit;
    return sqrt((unit_roundoff * unit_roundoff * terms + sums->storage + counts) /
                (sums->dispersion / sums->weight_unit));
}

double gs_rounding_dispersion(const gs_glm *model, double deviance, double edf) {
    double dispersion = deviance / (model->summary.observations - edf);
    bool is_usable = dispersion > 0 && isfinite(dispersion);
    return is_usable || gs_has_dispersion(model->design.family) ? dispersion : 1;
}

double gs_glm_rounding(const gs_glm *model, const gs_coordinates *coordinates, const double *point,
                       const gs_factor *factor, double weight_unit, double dispersion) {
    if (!gs_glm_is_single(&model->design))
        return 0;
    size_t block_size = gs_glm_coef_block_size(model);
    double origin = gs_glm_base_target(model, coordinates).origin, weight = 0;
    gs_rounding_sums sums = {.model = model, .weight_unit = weight_unit, .dispersion = dispersion};
    for (size_t i = 0; i < gs_glm_size(model); i++) {
        size_t j = coordinates->position[i];
        if (j == GS_NO_INDEX)
            continue;
        double curvature = factor->ops->diagonal(factor, j),
               entry = point[j] - (j == 0 ? origin : 0);
        double inflation = curvature > 0 ? factor->ops->inverse_diagonal(factor, j) * curvature : 0;
        bool is_column = i < model->design.predictors * block_size &&
                         i % block_size >= model->intercept && i % block_size != coordinates->pivot;
        const gs_scaling *column =
            is_column ? &model->scaling[i % block_size - model->intercept] : NULL;
        gs_add_rounding(&sums, column, entry * entry * curvature, inflation);
        if (j == 0 && (!column || !gs_is_constant(column)))
            weight = curvature / (column ? gs_stored_mean_square(column) : 1);
    }
    return gs_total_rounding(&sums, weight);
}
