/* Maximises the penalised likelihood over the coefficients of all the classes, the reference class
 * included. */
#include "models/glm/fit/symmetric_lasso.h"

#include <string.h>

typedef struct {
    gs_target plain;
    gs_sparse contrasts;               /* maps the search's parameters to optimizer coordinates */
    double *point, *gradient, *matrix; /* in optimizer coordinates */
} all_classes;

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    const all_classes *w = context;
    size_t size = w->contrasts.inputs;
    for (size_t i = 0; i < count; i++) {
        gs_sparse_apply(&w->contrasts, points + i * size, w->point);
        GS_TRY(w->plain.evaluate(w->plain.model, 1, w->point, values + i, w->gradient, call));
        gs_sparse_apply_transposed(&w->contrasts, w->gradient, gradients + i * size);
    }
    return GS_OK;
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    const all_classes *w = context;
    gs_sparse_apply(&w->contrasts, point, w->point);
    GS_TRY(w->plain.curvature(w->plain.model, w->point, w->matrix, call));
    return gs_sparse_pull_matrix(&w->contrasts, w->matrix, matrix, call);
}

static void add_term(gs_penalty *penalty, size_t parameter, gs_column_penalty column) {
    gs_sparse_add(&penalty->terms, parameter, parameter, column.factor);
    penalty->weights[parameter] = column.weight;
}

/* A penalised fit leaves no column out, and the intercept is the only parameter of a block that has
 * no term. */
static gs_status make_maps(const gs_objective *objective, gs_penalty_options options,
                           gs_sparse *contrasts, gs_penalty *penalty, gs_arena *arena,
                           gs_call *call) {
    const gs_coordinates *c = &objective->coordinates;
    size_t n = c->size, block_size = c->block_size,
           size = n + block_size - (c->intercept != GS_NO_INDEX);
    *contrasts = gs_sparse_alloc(arena, size, n, 2 * n);
    penalty->terms = gs_sparse_alloc(arena, size, size, size);
    penalty->weights = gs_arena_doubles(arena, size);
    gs_column_penalty *block;
    GS_TRY(gs_block_penalties(objective, options, arena, &block, call));
    for (size_t i = 0, reference = n; i < block_size; i++) {
        for (size_t at = i; at < n; at += block_size) {
            gs_sparse_add(contrasts, c->position[at], c->position[at], 1);
            if (i == c->intercept)
                continue;
            gs_sparse_add(contrasts, c->position[at], reference, -1);
            add_term(penalty, c->position[at], block[i]);
        }
        if (i != c->intercept)
            add_term(penalty, reference++, block[i]);
    }
    return GS_OK;
}

static gs_status make_target(all_classes *w, gs_objective *objective, gs_penalty_options options,
                             gs_arena *arena, gs_penalty *penalty, gs_target *target,
                             gs_call *call) {
    w->plain = gs_objective_target(objective);
    GS_TRY(make_maps(objective, options, &w->contrasts, penalty, arena, call));
    w->point = gs_arena_doubles(arena, w->contrasts.outputs);
    w->gradient = gs_arena_doubles(arena, w->contrasts.outputs);
    *target = w->plain;
    target->size = w->contrasts.inputs;
    target->model = w;
    target->evaluate = evaluate;
    target->curvature = w->matrix ? curvature : NULL;
    return gs_penalise(&objective->model, options, arena, penalty, target, call);
}

gs_status gs_symmetric_target(gs_objective *objective, gs_penalty_options options, gs_arena *arena,
                              const gs_sparse **contrasts, gs_penalty *penalty, gs_target *target,
                              gs_call *call) {
    all_classes *w = gs_arena_alloc(arena, 1, sizeof *w);
    GS_TRY(gs_arena_check(arena, call));
    *contrasts = &w->contrasts;
    return make_target(w, objective, options, arena, penalty, target, call);
}

void gs_spread_unbounded(const gs_sparse *contrasts, bool *is_unbounded) {
    for (const gs_sparse_entry *e = contrasts->entries; e < contrasts->entries + contrasts->count;
         e++)
        is_unbounded[e->output] |= is_unbounded[e->input];
}

static gs_status search_all_classes(gs_glm_search *s, gs_penalty_options options, double *edf,
                                    gs_arena *arena, gs_call *call) {
    size_t n = s->objective.coordinates.size;
    all_classes w = {.matrix = gs_arena_doubles(arena, n * n)};
    gs_penalty penalty;
    gs_target target;
    GS_TRY(make_target(&w, &s->objective, options, arena, &penalty, &target, call));
    size_t size = target.size;
    double *matrix = gs_arena_doubles(arena, size * size);
    gs_maximum best = gs_maximum_alloc(arena, size);
    gs_dense_factor factor = gs_dense_factor_alloc(arena, size);
    GS_TRY(gs_arena_check(arena, call));

    gs_symmetric reference;
    gs_symmetric_expand(&s->reference, w.matrix);
    GS_TRY(gs_sparse_pull_matrix(&w.contrasts, w.matrix, matrix, call));
    GS_TRY(gs_symmetric_init(&reference, matrix, size, arena, call));
    factor.curvature = matrix;
    gs_newton_options newton = s->options;
    newton.lasso = penalty.lasso;
    memcpy(best.point, s->maximum.point, n * sizeof(double));
    GS_TRY(gs_maximise_dense(&target, &newton, &reference, &factor, NULL, &best, call));
    gs_sparse_apply(&w.contrasts, best.point, s->maximum.point);
    gs_spread_unbounded(&w.contrasts, best.is_unbounded);
    memcpy(s->maximum.is_unbounded, best.is_unbounded, n * sizeof(bool));
    s->maximum.steps = best.steps;
    s->outcome = gs_fit_outcome_of(best.convergence);
    GS_TRY(curvature(&w, best.point, matrix, call));
    return gs_penalised_root(&penalty, best.point, matrix, &factor.factorisation,
                             w.plain.rank_tolerance, edf, call);
}

gs_status gs_search_symmetric_lasso(gs_glm_search *search, gs_penalty_options options, double *edf,
                                    gs_call *call) {
    gs_arena arena = {0};
    gs_status status = search_all_classes(search, options, edf, &arena, call);
    gs_arena_free(&arena);
    return status;
}
