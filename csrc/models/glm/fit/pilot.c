/* Fits the subsample, and checks that the result is a good start for all the rows. */
#include "models/glm/fit/pilot.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/aliases.h"
#include "models/glm/subsample.h"

enum { MAX_STEPS = 20 };

/* A column's variance in the subsample may differ from that in all the rows by this factor. */
static const double max_spread_ratio = 2;

/* The squared distance between the subsample's maximum and the true one may be this many times what
 * independent rows would give. It is generous because the rows of a tile may be correlated, and y
 * may be overdispersed. */
static const double max_distance_ratio = 1000;

/* Compares the columns' variances, which reveals outliers and rare factor levels. */
static bool has_similar_columns(const gs_glm *model, const double *gram) {
    size_t dim = model->design.columns + 1;
    for (size_t j = 1; j < dim; j++) {
        const gs_scaling *column = &model->scaling[j - 1];
        double mean = gram[j] / gram[0], variance = gram[j * dim + j] / gram[0] - mean * mean;
        double ratio = variance / (column->stored_sd * column->stored_sd);
        if (!gs_is_constant(column) && !(ratio < max_spread_ratio && ratio > 1 / max_spread_ratio))
            return false;
    }
    return true;
}

gs_status gs_pilot_gram(const gs_glm *model, double *gram, bool *uses_subsample, gs_call *call) {
    *uses_subsample = gs_is_worth_subsampling(&model->design, model->subsample_rows);
    if (*uses_subsample) {
        GS_TRY(gs_glm_unweighted_gram(model, true, gram, call));
        *uses_subsample = has_similar_columns(model, gram);
    }
    /* If the subsample lacks a direction of X, as with a rare reference level, it could hide
     * separation. */
    if (*uses_subsample)
        GS_TRY(gs_glm_test_full_rank(model, gram, NULL, uses_subsample, call));
    return *uses_subsample ? GS_OK : gs_glm_unweighted_gram(model, false, gram, call);
}

/* The subsample's sums are multiplied by `thinning`, so its curvature estimates that of all the
 * rows. Measured in the standard errors of the full fit, its estimates are then about
 * sqrt(thinning) off. */
static gs_status fit_subsample(gs_glm_search *s, gs_maximum *pilot, gs_dense_factor *factor,
                               double *gradient, bool *is_good, gs_call *call) {
    const gs_glm *model = &s->objective.model;
    double thinning = (double)model->design.rows / (double)model->subsample_rows, value;
    size_t n = s->target.size;
    gs_newton_options options = s->options;
    gs_target target = s->target;
    /* A loose tolerance is enough, because Newton's last step squares the error. */
    options.tolerance = 2 * sqrt(thinning * (double)n);
    options.max_steps = MAX_STEPS;
    /* Detecting separation would take more steps, and the full fit will detect it. */
    if (target.is_exact)
        options.min_unbounded_step = INFINITY;
    target.improve_factor = NULL;
    memcpy(pilot->point, s->maximum.point, n * sizeof(double));
    s->objective.uses_subsample = true;
    gs_status status =
        gs_maximise_dense(&target, &options, &s->reference, factor, NULL, pilot, call);
    s->objective.uses_subsample = false;
    /* A failure on the subsample is ignored. The full fit reports it, if it recurs there. */
    if (status == GS_ERROR_VALUE)
        return GS_OK;
    if (status != GS_OK || pilot->convergence != GS_CONVERGED || factor->base.is_damped)
        return status;
    GS_TRY(target.evaluate(target.model, 1, pilot->point, &value, gradient, call));
    double *step = memcpy(gradient + n, gradient, n * sizeof *gradient);
    gs_factorisation_solve(&factor->factorisation, step);
    double unit = gs_unit_decrement(&target, value);
    *is_good = isfinite(value) &&
               gs_dot(gradient, step, n) < max_distance_ratio * thinning * (double)n * unit;
    return GS_OK;
}

gs_status gs_run_pilot(gs_glm_search *search, gs_call *call) {
    size_t n = search->target.size;
    gs_arena arena = {0};
    gs_maximum pilot = gs_maximum_alloc(&arena, n);
    gs_dense_factor factor = gs_dense_factor_alloc(&arena, n);
    factor.curvature = search->factor.curvature;
    double *gradient = gs_arena_doubles(&arena, 2 * n);
    bool is_good = false;
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = fit_subsample(search, &pilot, &factor, gradient, &is_good, call);
    if (status == GS_OK && is_good) {
        memcpy(search->maximum.point, pilot.point, n * sizeof(double));
        gs_copy_factorisation(&search->factor.factorisation, &factor.factorisation);
        search->factor.base.amplification = factor.base.amplification;
        search->factor.is_set = search->objective.has_cached_totals = true;
    }
    gs_arena_free(&arena);
    return status;
}
