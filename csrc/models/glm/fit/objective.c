/* Presents the passes to the optimiser as a gs_target. */
#include "models/glm/fit/objective.h"

#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/likelihood.h"
#include "models/glm/start.h"

gs_status gs_objective_init(gs_objective *objective, const gs_glm *model,
                            gs_coordinate_options options, gs_arena *arena, gs_call *call) {
    *objective = (gs_objective){.model = *model, .aux = gs_glm_start_aux(model)};
    objective->standardized = gs_arena_doubles(arena, gs_glm_standardized_size(&model->design));
    objective->totals = gs_arena_doubles(arena, gs_glm_total_count(&model->design));
    return gs_coordinates_init(&objective->coordinates, model, options, arena, call);
}

const double *gs_objective_standardize(gs_objective *objective, const double *point) {
    const gs_glm_design *design = &objective->model.design;
    gs_sparse_apply(&objective->coordinates.to_standardized, point, objective->standardized);
    if (objective->shift)
        gs_add_multiple(objective->standardized, 1, objective->shift,
                        gs_glm_coefficient_count(design));
    if (gs_has_scalar_aux(design->family))
        objective->standardized[gs_glm_coefficient_count(design)] = objective->aux;
    return objective->standardized;
}

/* `standardized` and `totals` have room for `count` points, which share one query. */
static gs_status evaluate_in(gs_objective *self, size_t count, const double *points,
                             double *standardized, double *totals, double *values,
                             double *gradients, gs_call *call) {
    const gs_glm_design *design = &self->model.design;
    size_t n = self->coordinates.size, size = gs_glm_standardized_size(design);
    for (size_t i = 0; i < count; i++)
        memmove(standardized + i * size, gs_objective_standardize(self, points + i * n),
                size * sizeof *standardized);
    gs_query query = {.kind = GS_TOTALS,
                      .count = count,
                      .standardized = standardized,
                      .uses_subsample = self->uses_subsample};
    if (!self->has_cached_totals || count > 1)
        GS_TRY(gs_glm_ask(&self->model, &query, totals, call));
    self->has_cached_totals = false;
    for (size_t i = 0; i < count; i++, totals += gs_glm_total_count(design)) {
        values[i] = totals[GS_VALUE_TOTAL];
        gs_sparse_apply_transposed(&self->coordinates.to_standardized, totals + GS_CONSTANT_TOTAL,
                                   gradients + i * n);
    }
    return GS_OK;
}

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    gs_objective *self = context;
    if (count == 1)
        return evaluate_in(self, 1, points, self->standardized, self->totals, values, gradients,
                           call);
    gs_arena arena = {0};
    const gs_glm_design *design = &self->model.design;
    double *standardized = gs_arena_doubles(&arena, count * gs_glm_standardized_size(design));
    double *totals = gs_arena_doubles(&arena, count * gs_glm_total_count(design));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = evaluate_in(self, count, points, standardized, totals, values, gradients, call);
    gs_arena_free(&arena);
    return status;
}

gs_information_matrix gs_objective_information(gs_objective *objective, gs_information_kind kind,
                                               const double *point) {
    gs_query query = gs_information_at(kind, gs_objective_standardize(objective, point));
    query.uses_subsample = objective->uses_subsample;
    return (gs_information_matrix){&objective->model, query,
                                   &objective->coordinates.to_standardized, objective->workspace};
}

static gs_information_matrix curvature_at(gs_objective *self, const double *point) {
    return gs_objective_information(
        self, gs_glm_is_concave(&self->model.design) ? GS_OBSERVED : GS_EXPECTED, point);
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    gs_information_matrix h = curvature_at(context, point);
    return matrix == h.matrix
               ? gs_glm_form_information(&h, call)
               : gs_glm_information(h.model, &h.query, h.to_standardized, matrix, call);
}

static gs_status improve_factor(void *context, const double *point, double *matrix,
                                gs_factorisation *factorisation, gs_call *call) {
    gs_information_matrix h = curvature_at(context, point);
    h.matrix = matrix;
    return gs_glm_improve_factor(&h, factorisation, call);
}

gs_target gs_objective_target(gs_objective *objective) {
    const gs_glm *model = &objective->model;
    /* If y is all zeros, there is no scale from which to estimate a dispersion. */
    bool is_all_zero = model->summary.mean_y == 0 && model->summary.sd_y == 0;
    gs_target target = gs_glm_base_target(model, &objective->coordinates);
    target.has_dispersion = gs_has_dispersion(model->design.family) && !is_all_zero;
    target.has_no_boundary = !gs_has_boundary(model->design.family);
    target.model = objective;
    target.evaluate = evaluate;
    target.curvature = curvature;
    target.improve_factor = improve_factor;
    return target;
}
