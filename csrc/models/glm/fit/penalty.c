#include "models/glm/fit/penalty.h"

#include <math.h>

#include "linalg/host/dense.h"
#include "models/glm/rows/information.h"

/* What a natural parameter is multiplied by before it is penalised, or 0 if it is free. */
static double penalty_scale(const gs_objective *objective, bool standardizes, size_t parameter) {
    const gs_glm *model = &objective->model;
    size_t block = gs_glm_block_size(model);
    if (parameter >= model->design.predictors * block ||
        parameter % block == objective->coordinates.level)
        return 0;
    return standardizes ? gs_column_spread(&model->scaling[parameter % block - model->intercept])
                        : 1;
}

gs_status gs_penalised_target(gs_objective *objective, gs_penalty_choice choice, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call) {
    const gs_sparse *to_natural = &objective->coordinates.to_natural;
    size_t n = to_natural->inputs, natural = to_natural->outputs;
    gs_prior *priors = gs_arena_take(arena, natural, sizeof *priors);
    gs_support *anywhere = gs_arena_take(arena, n, sizeof *anywhere);
    penalty->ridge = gs_arena_doubles(arena, natural);
    penalty->lasso = choice.lasso_share > 0 ? gs_arena_doubles(arena, n) : NULL;
    GS_TRY(gs_arena_check(arena, call));

    double strength = choice.strength * objective->model.summary.mass;
    for (size_t i = 0; i < natural; i++) {
        double size = penalty_scale(objective, choice.standardizes, i);
        penalty->ridge[i] = strength * (1 - choice.lasso_share) * size * size;
        if (penalty->ridge[i] > 0)
            priors[i] = (gs_prior){.kind = GS_PRIOR_NORMAL, .scale = 1 / sqrt(penalty->ridge[i])};
    }
    for (size_t i = 0; penalty->lasso && i < to_natural->count; i++) {
        gs_sparse_entry entry = to_natural->entries[i];
        penalty->lasso[entry.input] += strength * choice.lasso_share * fabs(entry.factor) *
                                       penalty_scale(objective, choice.standardizes, entry.output);
    }
    gs_target plain = gs_objective_target(objective);
    return gs_posterior_target(&plain, &(gs_beliefs){priors, to_natural, anywhere, NULL}, 1, arena,
                               target, call);
}

gs_status gs_penalised_root(gs_objective *objective, const gs_penalty *penalty, const double *point,
                            double *l, double *u, double *freedom, gs_call *call) {
    const gs_coordinates *c = &objective->coordinates;
    size_t n = c->size, natural = c->to_natural.outputs;
    gs_query query = gs_information_at(GS_EXPECTED, gs_objective_store(objective, point));
    GS_TRY(gs_glm_information(&objective->model, &query, &c->to_stored, l, call));
    gs_sparse_add_gram(&c->to_natural, penalty->ridge, l);
    for (size_t i = 0; penalty->lasso && i < n; i++)
        for (size_t j = 0; penalty->lasso[i] > 0 && point[i] == 0 && j <= i; j++)
            l[i * n + j] = 0;
    GS_TRY(gs_cholesky(l, n, gs_objective_target(objective).rank_tolerance, call));
    GS_TRY(gs_inverse_root(u, l, n, call));

    /* The trace of inverse(H + P) H is the number of parameters less that of inverse(H + P) P. */
    gs_arena arena = {0};
    double *rows = gs_arena_doubles(&arena, n * natural);
    GS_TRY(gs_arena_check(&arena, call));
    gs_sparse_apply_columns(&c->to_natural, u, rows);
    *freedom = 0;
    for (size_t i = 0; i < n; i++) {
        *freedom += !gs_is_dropped(l, n, i);
        for (size_t j = 0; j < natural; j++)
            *freedom -= penalty->ridge[j] * rows[i * natural + j] * rows[i * natural + j];
    }
    gs_arena_free(&arena);
    return GS_OK;
}
