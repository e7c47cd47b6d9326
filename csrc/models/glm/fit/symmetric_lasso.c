/* Maximises the penalised likelihood over the coefficients of all the classes, the reference class
 * included. */
#include "models/glm/fit/symmetric_lasso.h"

#include <string.h>

typedef struct {
    gs_target plain;
    gs_sparse contrasts;               /* maps the search's parameters to optimizer coordinates */
    double *point, *gradient, *matrix; /* in optimizer coordinates */
    double *half;                      /* `matrix` times `contrasts` */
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

static void pull_matrix(const all_classes *w, const double *matrix, double *pulled) {
    size_t n = w->contrasts.outputs, size = w->contrasts.inputs;
    for (size_t i = 0; i < n; i++)
        gs_sparse_apply_transposed(&w->contrasts, matrix + i * n, w->half + i * size);
    for (size_t j = 0; j < size; j++) {
        for (size_t i = 0; i < n; i++)
            w->gradient[i] = w->half[i * size + j];
        gs_sparse_apply_transposed(&w->contrasts, w->gradient, pulled + j * size);
    }
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    const all_classes *w = context;
    gs_sparse_apply(&w->contrasts, point, w->point);
    GS_TRY(w->plain.curvature(w->plain.model, w->point, w->matrix, call));
    pull_matrix(w, w->matrix, matrix);
    return GS_OK;
}

/* A penalised fit leaves no column out, and the intercept is the only unpenalised parameter of a
 * block. */
static gs_status make_maps(const gs_objective *objective, gs_penalty_options options,
                           gs_sparse *contrasts, gs_sparse *terms, gs_arena *arena, gs_call *call) {
    const gs_coordinates *c = &objective->coordinates;
    size_t n = c->size, block_size = c->block_size,
           size = n + block_size - (c->intercept != GS_NO_INDEX);
    *contrasts = gs_sparse_alloc(arena, size, n, 2 * n);
    *terms = gs_sparse_alloc(arena, size, size, size);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0, reference = n; i < block_size; i++) {
        double factor = gs_penalty_factor(objective, options, i);
        for (size_t at = i; at < n; at += block_size) {
            gs_sparse_add(contrasts, c->position[at], c->position[at], 1);
            if (i == c->intercept)
                continue;
            gs_sparse_add(contrasts, c->position[at], reference, -1);
            gs_sparse_add(terms, c->position[at], c->position[at], factor);
        }
        if (i != c->intercept) {
            gs_sparse_add(terms, reference, reference, factor);
            reference++;
        }
    }
    return GS_OK;
}

static gs_status make_target(all_classes *w, gs_objective *objective, gs_penalty_options options,
                             gs_arena *arena, gs_penalty *penalty, gs_target *target,
                             gs_call *call) {
    w->plain = gs_objective_target(objective);
    GS_TRY(make_maps(objective, options, &w->contrasts, &penalty->terms, arena, call));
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

static gs_status search_all_classes(gs_glm_search *s, gs_penalty_options options, double *edf,
                                    gs_arena *arena, gs_call *call) {
    size_t n = s->objective.coordinates.size;
    all_classes w = {.matrix = gs_arena_doubles(arena, n * n)};
    gs_penalty penalty;
    gs_target target;
    GS_TRY(make_target(&w, &s->objective, options, arena, &penalty, &target, call));
    size_t size = target.size;
    w.half = gs_arena_doubles(arena, n * size);
    double *matrix = gs_arena_doubles(arena, size * size);
    gs_maximum best = gs_maximum_alloc(arena, size);
    gs_dense_factor factor = gs_dense_factor_alloc(arena, size);
    GS_TRY(gs_arena_check(arena, call));

    gs_symmetric reference;
    gs_symmetric_expand(&s->reference, w.matrix);
    pull_matrix(&w, w.matrix, matrix);
    GS_TRY(gs_symmetric_init(&reference, matrix, size, arena, call));
    factor.curvature = matrix;
    gs_newton_options newton = s->options;
    newton.lasso = penalty.lasso;
    memcpy(best.point, s->maximum.point, n * sizeof(double));
    GS_TRY(gs_maximise_dense(&target, &newton, &reference, &factor, &best, call));
    gs_sparse_apply(&w.contrasts, best.point, s->maximum.point);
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
