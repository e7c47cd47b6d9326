/* Expresses the elastic net as normal priors plus L1 weights, and computes the effective degrees of
 * freedom. */
#include "models/glm/fit/penalty.h"

#include <math.h>

/* A constant column's spread is its absolute value, or 1 if that is 0. */
static double weighted_spread(const gs_scaling *column, double mean, double sd) {
    double spread = sd > 0 ? column->scale * sd : fabs(column->centre + column->scale * mean);
    return spread > 0 ? spread : 1;
}

gs_status gs_column_penalties(const gs_glm *model, gs_penalty_options options,
                              const gs_weighted_moments *moments, gs_column_penalty *columns,
                              gs_call *call) {
    for (size_t j = 0; j < model->design.columns; j++) {
        const gs_scaling *column = &model->scaling[j];
        double spread =
            options.standardizes ? weighted_spread(column, moments->means[j], moments->sds[j]) : 1;
        columns[j] =
            (gs_column_penalty){spread / column->scale, options.weights ? options.weights[j] : 1};
        if (!(columns[j].weight >= 0 && isfinite(columns[j].weight)))
            return GS_FAIL(call, GS_ERROR_VALUE, "penalty_weights must be finite and not negative");
    }
    return GS_OK;
}

/* In a penalised fit the pivot column (coordinates.h) is the intercept, or there is none. So each
 * other optimizer parameter is its column's standardized coefficient. */
gs_status gs_block_penalties(const gs_objective *objective, gs_penalty_options options,
                             gs_arena *arena, gs_column_penalty **block, gs_call *call) {
    const gs_glm *model = &objective->model;
    gs_weighted_moments moments = {0};
    *block = gs_arena_alloc(arena, gs_glm_coef_block_size(model), sizeof **block);
    GS_TRY(gs_arena_check(arena, call));
    if (options.standardizes)
        GS_TRY(gs_glm_column_moments(model, 0, &moments, arena, call));
    GS_TRY(gs_column_penalties(model, options, &moments, *block + model->intercept, call));
    if (objective->coordinates.intercept != GS_NO_INDEX)
        (*block)[objective->coordinates.intercept].factor = 0;
    return GS_OK;
}

gs_status gs_penalise(const gs_glm *model, gs_penalty_options options, gs_arena *arena,
                      gs_penalty *penalty, gs_target *target, gs_call *call) {
    const gs_sparse *terms = &penalty->terms;
    gs_prior *priors = gs_arena_alloc(arena, terms->outputs, sizeof *priors);
    gs_support *unconstrained = gs_arena_alloc(arena, terms->inputs, sizeof *unconstrained);
    penalty->ridge = gs_arena_doubles(arena, terms->outputs);
    penalty->lasso = options.l1_ratio > 0 ? gs_arena_doubles(arena, terms->inputs) : NULL;
    GS_TRY(gs_arena_check(arena, call));

    for (const gs_sparse_entry *e = terms->entries; e < terms->entries + terms->count; e++) {
        double strength =
            options.strength * model->summary.total_weight * penalty->weights[e->output];
        double ridge = strength * (1 - options.l1_ratio);
        penalty->ridge[e->output] = ridge;
        if (ridge > 0)
            priors[e->output] = (gs_prior){.kind = GS_PRIOR_NORMAL, .scale = 1 / sqrt(ridge)};
        if (penalty->lasso)
            penalty->lasso[e->input] = strength * options.l1_ratio * fabs(e->factor);
    }
    gs_target plain = *target;
    return gs_posterior_target(&plain, &(gs_priors){priors, terms, unconstrained, NULL, NULL}, 1,
                               arena, target, call);
}

/* With a predictor for each class, the penalised terms are each class's coefficient minus the mean
 * over all the classes. The reference class has a coefficient of 0, and comes last here. */
gs_status gs_penalised_target(gs_objective *objective, gs_penalty_options options, gs_arena *arena,
                              gs_penalty *penalty, gs_target *target, gs_call *call) {
    const gs_glm *model = &objective->model;
    const gs_coordinates *c = &objective->coordinates;
    size_t block_size = gs_glm_coef_block_size(model), predictors = model->design.predictors;
    size_t classes = predictors + gs_has_class_predictors(model->design.family);
    penalty->terms =
        gs_sparse_alloc(arena, c->size, classes * block_size, classes * predictors * block_size);
    penalty->weights = gs_arena_doubles(arena, classes * block_size);
    gs_column_penalty *block;
    GS_TRY(gs_block_penalties(objective, options, arena, &block, call));
    double class_fraction = classes > predictors ? 1 / (double)classes : 0;
    for (size_t own = 0, term = 0; own < classes; own++)
        for (size_t i = 0; i < block_size; i++, term++) {
            penalty->weights[term] = block[i].weight;
            for (size_t k = 0; block[i].factor > 0 && k < predictors; k++)
                gs_sparse_add(&penalty->terms, term, c->position[k * block_size + i],
                              block[i].factor * ((k == own) - class_fraction));
        }
    *target = gs_objective_target(objective);
    return gs_penalise(model, options, arena, penalty, target, call);
}

static gs_status find_root(const gs_penalty *penalty, const double *point, double *matrix,
                           gs_factorisation *f, double rank_tolerance, double *edf, gs_arena *arena,
                           gs_call *call) {
    const gs_sparse *terms = &penalty->terms;
    size_t n = terms->inputs;
    bool *is_zero = gs_arena_alloc(arena, n, sizeof *is_zero);
    double *column = gs_arena_doubles(arena, n), *mapped = gs_arena_doubles(arena, terms->outputs);
    GS_TRY(gs_arena_check(arena, call));
    gs_sparse_add_gram(terms, penalty->ridge, matrix);
    for (size_t i = 0; penalty->lasso && i < n; i++)
        is_zero[i] = penalty->lasso[i] > 0 && point[i] == 0;
    GS_TRY(gs_factorise(f, matrix, (gs_pivot_rules){rank_tolerance, .is_left_out = is_zero}, call));

    /* With information H and ridge matrix P, edf = trace(inverse(H + P) H). That is the number of
     * parameters minus trace(inverse(H + P) P). */
    *edf = 0;
    for (size_t i = 0; i < n; i++) {
        gs_root_column(&f->root, i, column);
        gs_sparse_apply(terms, column, mapped);
        *edf += gs_pivot(f, i) != 0;
        for (size_t j = 0; j < terms->outputs; j++)
            *edf -= penalty->ridge[j] * pow(mapped[j], 2);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_penalised_root(const gs_penalty *penalty, const double *point, double *matrix,
                            gs_factorisation *factorisation, double rank_tolerance, double *edf,
                            gs_call *call) {
    gs_arena arena = {0};
    gs_status status =
        find_root(penalty, point, matrix, factorisation, rank_tolerance, edf, &arena, call);
    gs_arena_free(&arena);
    return status;
}
