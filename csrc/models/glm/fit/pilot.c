#include "models/glm/fit/pilot.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/aliases.h"
#include "models/glm/subsample.h"

enum { MAX_STEPS = 20 };

/* The factor by which a column's variance in the sample may differ from that in all the rows. */
static const double max_spread_ratio = 2;

/* The factor by which the squared distance between the two maxima may exceed what is expected of
 * independent rows. A tile's rows may be far from independent, and y overdispersed. */
static const double max_distance_ratio = 1000;

/* Outliers and rare levels show here. */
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

gs_status gs_pilot_gram(const gs_glm *model, gs_arena *arena, double **gram, bool *uses_subsample,
                        gs_call *call) {
    *uses_subsample = gs_is_worth_subsampling(&model->design, model->subsample_rows);
    if (*uses_subsample) {
        GS_TRY(gs_glm_unweighted_gram(model, true, arena, gram, call));
        *uses_subsample = has_similar_columns(model, *gram);
    }
    /* A direction that the sample lacks, as of a rare reference level, would hide separation. */
    if (*uses_subsample)
        GS_TRY(gs_glm_test_full_rank(model, *gram, NULL, uses_subsample, call));
    return *uses_subsample ? GS_OK : gs_glm_unweighted_gram(model, false, arena, gram, call);
}

/* The sample's sums are scaled up by `thinning`, so its curvature is that of all the rows. By that
 * measure, its own estimates are about sqrt(thinning) standard errors off. */
static gs_status fit_subsample(gs_glm_search *s, gs_maximum *pilot, double *gradient, bool *is_good,
                               gs_call *call) {
    const gs_glm *model = &s->objective.model;
    double thinning = (double)model->design.rows / (double)model->subsample_rows, value;
    size_t n = s->target.size;
    gs_newton_options rules = s->rules;
    gs_target target = s->target;
    rules.tolerance = 2 * sqrt(thinning * (double)n); /* the last step then squares what is left */
    rules.max_steps = MAX_STEPS;
    if (target.is_exact) /* telling separation would take more steps, and the other rows will */
        rules.min_escape = INFINITY;
    target.factor = NULL;
    memcpy(pilot->point, s->maximum.point, n * sizeof(double));
    s->objective.uses_subsample = true;
    gs_status status = gs_maximise(&target, &rules, pilot, call);
    s->objective.uses_subsample = false;
    if (status == GS_ERROR_VALUE) /* the search of all the rows will say why */
        return GS_OK;
    if (status != GS_OK || pilot->outcome != GS_CONVERGED || pilot->is_flat)
        return status;
    GS_TRY(target.evaluate(target.model, 1, pilot->point, &value, gradient, call));
    double *step = memcpy(gradient + n, gradient, n * sizeof *gradient);
    gs_cholesky_solve(pilot->factor, n, step);
    double unit = gs_unit_decrement(&target, value);
    *is_good = isfinite(value) &&
               gs_dot(gradient, step, n) < max_distance_ratio * thinning * (double)n * unit;
    return GS_OK;
}

gs_status gs_run_pilot(gs_glm_search *search, gs_call *call) {
    size_t n = search->target.size;
    gs_arena arena = {0};
    gs_maximum pilot = gs_maximum_take(&arena, n), *best = &search->maximum;
    double *gradient = gs_arena_doubles(&arena, 2 * n);
    bool is_good = false;
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = fit_subsample(search, &pilot, gradient, &is_good, call);
    if (status == GS_OK && is_good) {
        memcpy(best->point, pilot.point, n * sizeof(double));
        memcpy(best->factor, pilot.factor, n * n * sizeof(double));
        memcpy(best->root, pilot.root, n * n * sizeof(double));
        best->amplification = pilot.amplification;
        best->has_factor = search->objective.has_cached_totals = true;
    }
    gs_arena_free(&arena);
    return status;
}
