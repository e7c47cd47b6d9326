/* Starts from the fit of a constant, and then fits each factor in turn with the others held.
 *
 * Newton's method overshoots badly for a level whose mean is many times the start's, and its line
 * search would then shorten the step of every other level too. */
#include "models/glm/absorb/start.h"

#include <math.h>

#include "models/glm/start.h"

enum { MAX_SWEEPS = 4 };

/* Sweeps go on while some effect changes by this much. */
static const double large_change = 5;

static void set_constants(gs_absorbed_objective *o) {
    const gs_glm *model = &o->search.objective.model;
    const gs_glm_design *design = &model->design;
    double *point = o->search.maximum.point;
    double *aux = o->standardized + gs_glm_coefficient_count(design);
    gs_glm_fit_constants(model, o->standardized);
    double constant = o->job.cutpoints ? -aux[0] : o->standardized[0];
    for (size_t cutpoint = 1; cutpoint < o->job.cutpoints; cutpoint++)
        point[o->rows->slopes + cutpoint - 1] = aux[cutpoint] - aux[0];
    if (o->job.cutpoints)
        aux[0] = 0;
    constant = (constant + (design->offset_centre - design->y_centre)) / design->y_scale;
    for (size_t level = 0; level < o->rows->crossing.major_levels; level++)
        point[o->rows->x.width + level] = constant;
}

/* `step` is that of Fisher scoring. Under the log link, 1 + step is the factor by which a level's
 * means are too low. Under a link for probabilities, the same holds in either tail. */
static double tamed_step(gs_link link, double step) {
    if (!isfinite(step))
        return 0;
    return link == GS_LINK_LOG ? log(fmax(1 + step, 1e-4)) : asinh(step);
}

static gs_status fit_factor(gs_absorbed_curvature *c, const gs_crossed_factor *factor,
                            double *largest, gs_call *call) {
    gs_absorbed_objective *o = c->objective;
    double *point = o->search.maximum.point, *scores = c->scratch, value;
    GS_TRY(gs_pass_at(o, point, &value, call));
    GS_TRY(gs_sum_crossed_rows(&o->rows->crossing, o->rows->scores, scores, call));
    GS_TRY(gs_take_working_weights(c, call));
    for (size_t level = factor->first; level < factor->first + factor->levels; level++) {
        double change = tamed_step(o->search.objective.model.design.family->link,
                                   scores[level] * c->solver->weighting.inverse_diagonal[level]);
        point[o->rows->x.width + level] += change;
        *largest = fmax(*largest, fabs(change));
    }
    return GS_OK;
}

gs_status gs_absorbed_start(gs_absorbed_curvature *curvature, gs_call *call) {
    gs_absorbed_objective *o = curvature->objective;
    const gs_family *family = o->search.objective.model.design.family;
    const gs_crossing *crossing = &o->rows->crossing;
    set_constants(o);
    if (!gs_is_unitless_link(family->link) || gs_has_boundary(family))
        return GS_OK;
    gs_absorbed_job job = o->job;
    o->job.wants_expected = true;
    double largest = INFINITY;
    for (size_t sweep = 0; sweep < MAX_SWEEPS && largest > large_change; sweep++) {
        largest = 0;
        for (size_t k = 0; k < crossing->factor_count; k++)
            if (!crossing->factors[k].parents)
                GS_TRY(fit_factor(curvature, &crossing->factors[k], &largest, call));
    }
    o->job = job;
    return GS_OK;
}
