/* The target of a fit with Firth's bias reduction. */
#include "models/glm/fit/firth.h"

#include <math.h>

#include "models/glm/factor.h"

/* `l` and `u` are as in gs_glm_factor: L L' is the information, and U U' is its inverse. The other
 * arrays are temporaries. */
typedef struct {
    gs_objective *objective;
    gs_target plain;
    double *l, *u, *coef_blocks, *projected, *pulled;
} firth;

/* Adds half the log-determinant of the information to the value, and its gradient to the
 * gradient. */
static gs_status add_term(firth *self, const double *point, double *value, double *gradient,
                          gs_call *call) {
    const gs_glm *model = &self->objective->model;
    const gs_sparse *to_standardized = &self->objective->coordinates.to_standardized;
    size_t n = to_standardized->inputs;
    gs_query query =
        gs_information_at(GS_EXPECTED, gs_objective_standardize(self->objective, point));
    GS_TRY(gs_glm_factor(model, &query, to_standardized, self->l, self->u, call));
    gs_sparse_apply_columns(to_standardized, self->u, self->coef_blocks);
    query.kind = GS_FIRTH;
    query.hat = (gs_hat){n, self->coef_blocks};
    GS_TRY(gs_glm_ask(model, &query, self->projected, call));
    gs_sparse_apply_transposed(to_standardized, self->projected, self->pulled);
    for (size_t j = 0; j < n; j++) {
        *value += log(fabs(self->l[j * n + j])) / model->row_data.weight_unit;
        gradient[j] += self->pulled[j] / model->row_data.weight_unit;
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

/* Firth's term acts roughly as if each row's leverage were added to its trials. This scales the
 * curvature, or with a power of 1/2 its factor, by the average effect of that. */
static void inflate(const firth *self, double power, double *matrix) {
    const gs_glm *model = &self->objective->model;
    size_t n = self->plain.size;
    double factor =
        pow(1 + (double)n / (model->summary.total_weight * model->row_data.weight_unit), power);
    for (size_t at = 0; at < n * n; at++)
        matrix[at] *= factor;
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    firth *self = context;
    GS_TRY(self->plain.curvature(self->plain.model, point, matrix, call));
    inflate(self, 1, matrix);
    return GS_OK;
}

static gs_status factor(void *context, const double *point, double *l, gs_call *call) {
    firth *self = context;
    GS_TRY(self->plain.factor(self->plain.model, point, l, call));
    inflate(self, 0.5, l);
    return GS_OK;
}

gs_status gs_firth_target(gs_objective *objective, gs_arena *arena, gs_target *target,
                          gs_call *call) {
    const gs_glm_design *design = &objective->model.design;
    size_t n = objective->coordinates.size, dim = design->columns + 1;
    firth initial = {objective,
                     gs_objective_target(objective),
                     gs_arena_doubles(arena, n * n),
                     gs_arena_doubles(arena, n * n),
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
    target->factor = factor;
    return GS_OK;
}
