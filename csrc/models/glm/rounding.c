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

double gs_glm_rounding(const gs_glm *model, const gs_coordinates *coordinates, const double *point,
                       const gs_factor *factor, double weight_unit, double dispersion) {
    if (!gs_glm_is_single(&model->design))
        return 0;
    size_t block_size = gs_glm_coef_block_size(model);
    double origin = gs_glm_base_target(model, coordinates).origin, unit = dispersion / weight_unit;
    double terms = 0, storage = 0, weight = 0;
    for (size_t i = 0; i < gs_glm_size(model); i++) {
        size_t j = coordinates->position[i];
        if (j == GS_NO_INDEX)
            continue;
        double curvature = factor->ops->diagonal(factor, j),
               entry = point[j] - (j == 0 ? origin : 0);
        parameter_term term = {entry * entry * curvature,
                               curvature > 0 ? factor->ops->inverse_diagonal(factor, j) * curvature
                                             : 0};
        terms += term.size + term.inflation * unit;
        bool is_column = i < model->design.predictors * block_size &&
                         i % block_size >= model->intercept && i % block_size != coordinates->pivot;
        const gs_scaling *column =
            is_column ? &model->scaling[i % block_size - model->intercept] : NULL;
        if (column)
            storage += storage_error(column, term, &model->summary, unit);
        if (j == 0 && (!column || !gs_is_constant(column)))
            weight = curvature / (column ? gs_stored_mean_square(column) : 1);
    }
    /* Rounding y or a mean is like moving every linear predictor by a fraction of
     * gs_glm_link_unit. */
    terms += weight * pow(gs_glm_link_unit(model), 2);
    double counts = model->summary.count_rounding * model->row_data.weight_unit / weight_unit;
    return sqrt((unit_roundoff * unit_roundoff * terms + storage + counts) / unit);
}
