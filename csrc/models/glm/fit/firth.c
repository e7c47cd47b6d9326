#include "models/glm/fit/firth.h"

#include <math.h>

#include "models/glm/rows/factor.h"
#include "models/glm/rows/results.h"

typedef struct {
    gs_objective *objective;
    gs_target plain;
    double *l, *u, *blocks, *leverage, *projected, *pulled;
} firth;

/* Half the leverage times the derivative of the log of the row's weight. */
static void write_adjustment(const void *context, const gs_glm_tile *tile, double *out) {
    const double *leverage = (const double *)context + tile->first;
    bool is_logit = tile->model->design.family->link == GS_LINK_LOGIT;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = leverage[i] / 2 * (is_logit ? -tanh(tile->input.eta[i] / 2) : 1);
}

static gs_status add_term(firth *self, const double *point, double *value, double *gradient,
                          gs_arena *arena, gs_call *call) {
    const gs_glm *model = &self->objective->model;
    const gs_sparse *to_stored = &self->objective->coordinates.to_stored;
    size_t n = to_stored->inputs;
    gs_information wanted = {
        .model = model, .kind = GS_EXPECTED, .stored = gs_objective_store(self->objective, point)};
    GS_TRY(gs_glm_factor(&wanted, to_stored, self->l, self->u, call));
    gs_sparse_apply_columns(to_stored, self->u, self->blocks);
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, model, wanted.stored, arena, call));
    GS_TRY(gs_glm_leverage(&rows, n, self->blocks, self->leverage, call));
    GS_TRY(gs_glm_project_rows(&rows, write_adjustment, self->leverage, 1, self->projected, call));
    gs_sparse_pull(to_stored, self->projected, self->pulled);
    for (size_t j = 0; j < n; j++) {
        *value += log(fabs(self->l[j * n + j])) / model->sides.weight_unit;
        gradient[j] += self->pulled[j] / model->sides.weight_unit;
    }
    return GS_OK;
}

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    firth *self = context;
    size_t n = self->plain.size;
    gs_status status =
        self->plain.evaluate(self->plain.model, count, points, values, gradients, call);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        gs_arena arena = {0};
        if (isfinite(values[i]))
            status = add_term(self, points + i * n, &values[i], gradients + i * n, &arena, call);
        gs_arena_free(&arena);
    }
    return status;
}

/* The term adds each row's leverage to its trials, roughly. */
static void inflate(const firth *self, double power, double *matrix) {
    const gs_glm *model = &self->objective->model;
    size_t n = self->plain.size;
    double factor = pow(1 + (double)n / (model->summary.mass * model->sides.weight_unit), power);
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
    size_t n = objective->coordinates.size, side = design->columns + 1;
    firth made = {objective,
                  gs_objective_target(objective),
                  gs_arena_doubles(arena, n * n),
                  gs_arena_doubles(arena, n * n),
                  gs_arena_doubles(arena, n * side),
                  gs_arena_doubles(arena, design->tiles * GS_TILE_ROWS),
                  gs_arena_doubles(arena, side),
                  gs_arena_doubles(arena, n)};
    firth *self = gs_arena_take(arena, 1, sizeof *self);
    GS_TRY(gs_arena_check(arena, call));
    *self = made;
    *target = made.plain;
    target->is_exact = target->is_costly = false;
    target->model = self;
    target->evaluate = evaluate;
    target->curvature = curvature;
    target->factor = factor;
    return GS_OK;
}
