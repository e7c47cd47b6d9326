#include "models/glm/fit/penalty.h"

#include <math.h>

#include "linalg/host/dense.h"

/* A penalty has a level for its pivot, or none, so the other parameters are their own. */
double gs_penalty_factor(const gs_objective *objective, gs_penalty_choice choice, size_t place) {
    if (place == objective->coordinates.level)
        return 0;
    const gs_scaling *column = &objective->model.scaling[place - objective->model.intercept];
    return (choice.standardizes ? gs_column_spread(column) : 1) / column->scale;
}

gs_status gs_penalise(const gs_glm *model, gs_penalty_choice choice, gs_arena *arena,
                      gs_penalty *penalty, gs_target *target, gs_call *call) {
    const gs_sparse *terms = &penalty->terms;
    gs_prior *priors = gs_arena_take(arena, terms->outputs, sizeof *priors);
    gs_support *anywhere = gs_arena_take(arena, terms->inputs, sizeof *anywhere);
    penalty->ridge = gs_arena_doubles(arena, terms->outputs);
    penalty->lasso = choice.lasso_share > 0 ? gs_arena_doubles(arena, terms->inputs) : NULL;
    GS_TRY(gs_arena_check(arena, call));

    double strength = choice.strength * model->summary.mass;
    double ridge = strength * (1 - choice.lasso_share);
    for (const gs_sparse_entry *e = terms->entries; e < terms->entries + terms->count; e++) {
        penalty->ridge[e->output] = ridge;
        if (ridge > 0)
            priors[e->output] = (gs_prior){.kind = GS_PRIOR_NORMAL, .scale = 1 / sqrt(ridge)};
        if (penalty->lasso)
            penalty->lasso[e->input] = strength * choice.lasso_share * fabs(e->factor);
    }
    gs_target plain = *target;
    return gs_posterior_target(&plain, &(gs_priors){priors, terms, anywhere, NULL}, 1, arena,
                               target, call);
}

/* A multinomial's terms are each class's coefficient less the mean of all. The reference's is 0,
 * and comes last here. */
gs_status gs_penalised_target(gs_objective *objective, gs_penalty_choice choice, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call) {
    const gs_glm *model = &objective->model;
    const gs_coordinates *c = &objective->coordinates;
    size_t block = gs_glm_block_size(model), predictors = model->design.predictors;
    size_t classes = predictors + (gs_has_class_predictors(model->design.family));
    penalty->terms = gs_sparse_take(arena, c->size, classes * block, classes * predictors * block);
    GS_TRY(gs_arena_check(arena, call));
    double share = classes > predictors ? 1 / (double)classes : 0;
    for (size_t term = 0; term < classes * block; term++) {
        double factor = gs_penalty_factor(objective, choice, term % block);
        for (size_t k = 0; factor > 0 && k < predictors; k++)
            gs_sparse_add(&penalty->terms, term, c->place[k * block + term % block],
                          factor * ((k == term / block) - share));
    }
    *target = gs_objective_target(objective);
    return gs_penalise(model, choice, arena, penalty, target, call);
}

gs_status gs_penalised_root(const gs_penalty *penalty, gs_maximum *maximum, double rank_tolerance,
                            double *freedom, gs_call *call) {
    const gs_sparse *terms = &penalty->terms;
    size_t n = terms->inputs;
    double *l = maximum->factor;
    gs_sparse_add_gram(terms, penalty->ridge, l);
    for (size_t i = 0; penalty->lasso && i < n; i++)
        for (size_t j = 0; penalty->lasso[i] > 0 && maximum->point[i] == 0 && j <= i; j++)
            l[i * n + j] = 0;
    GS_TRY(gs_cholesky(l, n, rank_tolerance, call));
    GS_TRY(gs_inverse_root(maximum->root, l, n, call));

    /* The trace of inverse(H + P) H is the number of parameters less that of inverse(H + P) P. */
    gs_arena arena = {0};
    double *rows = gs_arena_doubles(&arena, n * terms->outputs);
    GS_TRY(gs_arena_check(&arena, call));
    gs_sparse_apply_columns(terms, maximum->root, rows);
    *freedom = 0;
    for (size_t i = 0; i < n; i++) {
        *freedom += !gs_is_dropped(l, n, i);
        for (size_t j = 0; j < terms->outputs; j++)
            *freedom -= penalty->ridge[j] * pow(rows[i * terms->outputs + j], 2);
    }
    gs_arena_free(&arena);
    return GS_OK;
}
