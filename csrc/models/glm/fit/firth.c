/* The target of a fit with Firth's bias reduction. */
#include "models/glm/fit/firth.h"

#include <math.h>

typedef struct {
    gs_objective *objective;
    gs_target plain;
    gs_factorisation information;
    double *coef_blocks, *projected, *pulled; /* temporaries */
} firth;

/* Adds half the log-determinant of the information to the value, and its gradient to the
 * gradient. */
static gs_status add_term(firth *self, const double *point, double *value, double *gradient,
                          gs_call *call) {
    gs_information_matrix h = gs_objective_information(self->objective, GS_EXPECTED, point);
    GS_TRY(gs_glm_factor(&h, &self->information, call));
    gs_query query = h.query;
    query.kind = GS_FIRTH;
    query.hat.coef_blocks = self->coef_blocks;
    GS_TRY(gs_glm_hat(h.model, h.to_standardized, &self->information.root, self->coef_blocks,
                      &query.hat.count, call));
    GS_TRY(gs_glm_ask(h.model, &query, self->projected, call));
    gs_sparse_apply_transposed(h.to_standardized, self->projected, self->pulled);
    for (size_t j = 0; j < self->plain.size; j++) {
        *value += log(fabs(gs_pivot(&self->information, j))) / h.model->row_data.weight_unit;
        gradient[j] += self->pulled[j] / h.model->row_data.weight_unit;
    }
    return GS_OK;
}

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    firth *self = context;
    size_t n = self->plain.size;
    GS_TRY(self->plain.evaluate(self->plain.model, count, points, values, gradients, call));
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            GS_TRY(add_term(self, points + i * n, &values[i], gradients + i * n, call));
    return GS_OK;
}

/* Firth's term acts roughly as if each row's leverage were added to its trials. This is the average
 * factor by which that raises the curvature. */
static double inflation(const firth *self) {
    const gs_glm *model = &self->objective->model;
    return 1 +
           (double)self->plain.size / (model->summary.total_weight * model->row_data.weight_unit);
}

static void scale(const firth *self, double factor, double *matrix) {
    for (size_t at = 0, n = self->plain.size; at < n * n; at++)
        matrix[at] *= factor;
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    firth *self = context;
    GS_TRY(self->plain.curvature(self->plain.model, point, matrix, call));
    scale(self, inflation(self), matrix);
    return GS_OK;
}

static gs_status improve_factor(void *context, const double *point, double *matrix,
                                gs_factorisation *factorisation, gs_call *call) {
    firth *self = context;
    scale(self, 1 / inflation(self), matrix);
    gs_scale_factorisation(factorisation, 1 / inflation(self));
    GS_TRY(self->plain.improve_factor(self->plain.model, point, matrix, factorisation, call));
    scale(self, inflation(self), matrix);
    gs_scale_factorisation(factorisation, inflation(self));
    return GS_OK;
}

gs_status gs_firth_target(gs_objective *objective, gs_arena *arena, gs_target *target,
                          gs_call *call) {
    const gs_glm_design *design = &objective->model.design;
    size_t n = objective->coordinates.size, dim = design->columns + 1;
    firth initial = {objective,
                     gs_objective_target(objective),
                     gs_factorisation_alloc(arena, n),
                     gs_arena_doubles(arena, n * dim),
                     gs_arena_doubles(arena, dim),
                     gs_arena_doubles(arena, n)};
    firth *self = gs_arena_alloc(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));
    *self = initial;
    *target = initial.plain;
    target->is_exact = target->is_costly = false;
    target->model = self;
    target->evaluate = evaluate;
    target->curvature = curvature;
    target->improve_factor = improve_factor;
    return GS_OK;
}
