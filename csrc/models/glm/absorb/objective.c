/* Evaluates a point: one pass, and then sums of its scores by column, by level and by class. */
#include "models/glm/absorb/objective.h"

#include <string.h>

#include "models/glm/likelihood.h"
#include "models/glm/passes/passes.h"
#include "models/glm/start.h"

static gs_status write_vector(gs_absorbed_objective *o, const double *point, gs_call *call) {
    const gs_objective *base = &o->search.objective;
    const gs_glm_design *design = &base->model.design;
    size_t slopes = o->rows->slopes, width = o->rows->x.width;
    double *aux = o->standardized + gs_glm_coefficient_count(design);
    double *effects = o->vector + o->job.first_major;
    if (gs_has_scalar_aux(design->family))
        aux[0] = base->aux;
    for (size_t j = slopes; j < width; j++)
        aux[1 + j - slopes] = point[j];
    gs_glm_row_parameters(design, o->standardized, 0, o->vector + slopes);
    o->job.has_slopes = false;
    for (size_t j = 0; j < slopes; j++) {
        o->vector[j] = point[j];
        o->job.has_slopes |= point[j] != 0;
    }
    memcpy(effects, point + width, o->rows->crossing.levels * sizeof *effects);
    return gs_add_table_product(&o->drift, slopes, point, 1, effects, call);
}

static gs_status run_pass(gs_absorbed_objective *o, const double *point, bool wants_gradient,
                          double *value, gs_call *call) {
    o->is_cached = false;
    GS_TRY(write_vector(o, point, call));
    gs_absorbed_pass pass = {
        &o->search.objective.model.design, o->rows, o->job, o->vector, o->working, wants_gradient};
    GS_TRY(gs_run_absorbed_pass(&pass, o->totals, call));
    *value = o->totals[0];
    return GS_OK;
}

gs_status gs_pass_at(gs_absorbed_objective *objective, const double *point, double *value,
                     gs_call *call) {
    return run_pass(objective, point, false, value, call);
}

/* Raising both of a row's cutpoints is the same as lowering eta. */
static gs_status sum_cutpoint_scores(gs_absorbed_objective *o, gs_call *call) {
    GS_TRY(gs_sum_aux_terms(o->rows, o->aux_sums, call));
    for (size_t cutpoint = 1; cutpoint < o->job.cutpoints; cutpoint++) {
        const double *below = o->aux_sums + cutpoint * GS_AUX_TERMS, *above = below + GS_AUX_TERMS;
        o->gradient[o->rows->slopes + cutpoint - 1] =
            below[GS_AUX_SCORE_TERM] - above[GS_AUX_SCORE_TERM] - above[GS_ETA_SCORE_TERM];
    }
    return GS_OK;
}

static gs_status find_gradient(gs_absorbed_objective *o, gs_call *call) {
    const gs_sorted_rows *rows = o->rows;
    double *by_level = o->gradient + rows->x.width;
    GS_TRY(gs_sum_crossed_rows(&rows->crossing, rows->scores, by_level, call));
    GS_TRY(gs_table_dots(&o->drift, rows->x.width, by_level, o->dots, call));
    for (size_t j = 0; j < rows->slopes; j++)
        o->gradient[j] = o->totals[1 + j] + o->dots[j];
    return o->job.cutpoints ? sum_cutpoint_scores(o, call) : GS_OK;
}

gs_status gs_evaluate_at(gs_absorbed_objective *objective, const double *point, gs_call *call) {
    gs_absorbed_objective *o = objective;
    const gs_objective *base = &o->search.objective;
    size_t bytes = o->search.target.size * sizeof *point;
    if (o->is_cached && o->aux == base->aux &&
        o->row_parameter == base->model.design.row_parameter && !memcmp(point, o->point, bytes))
        return GS_OK;
    GS_TRY(run_pass(o, point, true, &o->value, call));
    GS_TRY(find_gradient(o, call));
    memcpy(o->point, point, bytes);
    o->aux = base->aux;
    o->row_parameter = base->model.design.row_parameter;
    o->is_cached = true;
    return GS_OK;
}

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    gs_absorbed_objective *o = context;
    size_t size = o->search.target.size;
    for (size_t i = 0; i < count; i++) {
        GS_TRY(gs_evaluate_at(o, points + i * size, call));
        values[i] = o->value;
        memcpy(gradients + i * size, o->gradient, size * sizeof *gradients);
    }
    return GS_OK;
}

static gs_status sum_aux_derivatives(void *context, double aux, double *sums, gs_call *call) {
    gs_absorbed_objective *o = context;
    double current = o->search.objective.aux, value;
    o->search.objective.aux = aux;
    gs_status status = gs_pass_at(o, o->search.maximum.point, &value, call);
    o->search.objective.aux = current;
    GS_TRY(status);
    GS_TRY(gs_sum_aux_terms(o->rows, o->aux_sums, call));
    sums[0] = o->aux_sums[GS_AUX_SCORE_TERM];
    sums[1] = o->aux_sums[GS_AUX_WEIGHT_TERM];
    return GS_OK;
}

gs_status gs_absorbed_objective_init(gs_absorbed_objective *objective, const gs_glm *model,
                                     const gs_sorted_rows *rows, gs_store *store, gs_call *call) {
    gs_absorbed_objective *o = objective;
    const gs_family *family = model->design.family;
    size_t width = rows->x.width, size = width + rows->crossing.levels;
    *o = (gs_absorbed_objective){.rows = rows};
    o->is_least_squares =
        family->distribution->has_squared_error && family->link == GS_LINK_IDENTITY;
    o->job = gs_plain_absorbed_job(&model->design, rows);
    o->job.wants_expected = !gs_glm_is_concave(&model->design);

    gs_glm_search *s = &o->search;
    s->objective = (gs_objective){.model = *model,
                                  .coordinates = {.size = size, .intercept = GS_NO_INDEX},
                                  .aux = gs_glm_start_aux(model)};
    gs_target base = gs_objective_target(&s->objective);
    s->target = (gs_target){.size = size,
                            .epsilon = gs_sorted_epsilon(rows),
                            .rows = base.rows,
                            .has_dispersion = base.has_dispersion,
                            .is_exact = base.is_exact,
                            .has_no_boundary = base.has_no_boundary,
                            .model = o,
                            .evaluate = evaluate};
    s->own_aux_sums = sum_aux_derivatives;
    s->maximum = gs_maximum_alloc(&store->arena, size);

    o->standardized = gs_arena_doubles(&store->arena, gs_glm_standardized_size(&model->design));
    o->aux_sums = gs_arena_doubles(&store->arena, (size_t)(o->job.cutpoints + 1) * GS_AUX_TERMS);
    o->totals = gs_arena_doubles(&store->arena, 1 + width);
    o->dots = gs_arena_doubles(&store->arena, width);
    GS_TRY(gs_store_doubles(store, o->job.first_major + size, &o->vector, call));
    GS_TRY(gs_store_doubles(store, size, &o->point, call));
    GS_TRY(gs_store_doubles(store, size, &o->gradient, call));
    return gs_store_reals(store, o->is_least_squares ? 0 : rows->x.rows, &o->working, call);
}
