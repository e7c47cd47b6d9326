/* Each source of error is measured as a squared length in standard errors, and they are added. */
#include "models/glm/rounding.h"

#include <float.h>
#include <math.h>

#include "linalg/host/dense.h"
#include "models/glm/likelihood.h"
#include "models/glm/priors.h"

static const double unit_roundoff = FLT_EPSILON / 2;

typedef struct {
    double size;      /* the squared length of the parameter's own term */
    double inflation; /* of its variance, by the other parameters */
} parameter_term;

/* An error in X that follows the column moves its coefficient in proportion. One that does not
 * averages out, but shrinks the coefficient as an error of measurement does, and disturbs the
 * score, alike in all the copies of a row that has a frequency. */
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

double gs_glm_rounding(const gs_glm *model, const gs_coordinates *coordinates,
                       const gs_maximum *maximum, double weight_unit, double dispersion) {
    if (!gs_glm_is_single(&model->design))
        return 0;
    size_t n = coordinates->size, block_size = gs_glm_coef_block_size(model);
    double origin = gs_glm_base_target(model, coordinates).origin, unit = dispersion / weight_unit;
    double terms = 0, storage = 0, weight = 0;
    for (size_t i = 0; i < gs_glm_size(model); i++) {
        size_t j = coordinates->position[i];
        if (j == GS_NO_INDEX)
            continue;
        const double *l = maximum->factor + j * n, *u = maximum->root + j * n;
        double curvature = gs_dot(l, l, j + 1), entry = maximum->point[j] - (j == 0 ? origin : 0);
        parameter_term term = {entry * entry * curvature, gs_dot(u, u, n) * curvature};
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
    /* Rounding y, or a mean, is like moving every linear predictor by a share of the link's unit.
     */
    terms += weight * pow(gs_glm_link_unit(model), 2);
    double counts = model->summary.count_rounding * model->row_data.weight_unit / weight_unit;
    return sqrt((unit_roundoff * unit_roundoff * terms + storage + counts) / unit);
}
