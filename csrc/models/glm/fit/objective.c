#include "models/glm/fit/objective.h"

#include "models/glm/likelihood.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/qr.h"
#include "models/glm/start.h"

gs_status gs_objective_init(gs_objective *objective, const gs_glm *model,
                            gs_coordinate_options options, gs_arena *arena, gs_call *call) {
    *objective = (gs_objective){.model = *model, .shape = gs_glm_first_shape(model)};
    objective->stored = gs_arena_doubles(arena, gs_glm_stored_size(&model->design));
    objective->totals = gs_arena_doubles(arena, gs_glm_total_count(&model->design));
    return gs_coordinates_init(&objective->coordinates, model, options, arena, call);
}

const double *gs_objective_store(gs_objective *objective, const double *point) {
    const gs_glm_design *design = &objective->model.design;
    gs_sparse_apply(&objective->coordinates.to_stored, point, objective->stored);
    if (gs_has_shape(design->family))
        objective->stored[gs_glm_coefficient_count(design)] = objective->shape;
    return objective->stored;
}

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    gs_objective *self = context;
    size_t n = self->coordinates.size;
    for (size_t i = 0; i < count; i++) {
        gs_query query = {.kind = GS_TOTALS,
                          .count = 1,
                          .stored = gs_objective_store(self, points + i * n),
                          .is_sampled = self->is_sampled};
        if (!self->is_known)
            GS_TRY(gs_glm_ask(&self->model, &query, self->totals, call));
        self->is_known = false;
        values[i] = self->totals[GS_VALUE_TOTAL];
        gs_sparse_pull(&self->coordinates.to_stored, self->totals + GS_CONSTANT_TOTAL,
                       gradients + i * n);
    }
    return GS_OK;
}

static gs_query information_at(gs_objective *self, const double *point) {
    return gs_information_at(gs_glm_is_concave(&self->model.design) ? GS_OBSERVED : GS_EXPECTED,
                             gs_objective_store(self, point));
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    gs_objective *self = context;
    gs_query query = information_at(self, point);
    query.is_sampled = self->is_sampled;
    return gs_glm_information(&self->model, &query, &self->coordinates.to_stored, matrix, call);
}

static gs_status factor(void *context, const double *point, double *l, gs_call *call) {
    gs_objective *self = context;
    gs_query query = information_at(self, point);
    return gs_glm_precise_factor(&self->model, &query, &self->coordinates.to_stored, l, call);
}

gs_target gs_objective_target(gs_objective *objective) {
    const gs_glm *model = &objective->model;
    bool is_all_zero = model->summary.mean_y == 0 && model->summary.sd_y == 0; /* y gives no unit */
    gs_target target = gs_glm_blank_target(model, &objective->coordinates);
    target.has_dispersion = gs_has_dispersion(model->design.family) && !is_all_zero;
    target.has_no_boundary = !gs_has_wall(model->design.family);
    target.model = objective;
    target.evaluate = evaluate;
    target.curvature = curvature;
    target.factor = factor;
    return target;
}
