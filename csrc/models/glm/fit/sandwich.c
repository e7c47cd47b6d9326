#include "models/glm/fit/sandwich.h"

#include "linalg/host/dense.h"
#include "linalg/host/tall.h"
#include "models/glm/rows/clusters.h"
#include "models/glm/rows/factor.h"

static gs_status factor_rows(const gs_objective *objective, int power, const double *hat, double *l,
                             gs_arena *arena, gs_call *call) {
    size_t n = objective->coordinates.size;
    double *unused = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = gs_information_at(GS_OUTER, objective->stored);
    query.leverage_power = power;
    query.hat = (gs_hat){power > 0 ? n : 0, hat};
    return gs_glm_factor(&objective->model, &query, &objective->coordinates.to_stored, l, unused,
                         call);
}

static gs_status factor_clusters(const gs_objective *objective, const gs_sandwich *choice,
                                 double *l, gs_arena *arena, gs_call *call) {
    gs_glm model = objective->model;
    const gs_sparse *to_stored = &objective->coordinates.to_stored;
    if (!choice->groups) {
        model.parts = choice->clusters;
        gs_query query = {.kind = GS_CLUSTERS, .count = 1, .stored = objective->stored};
        return gs_glm_precise_factor(&model, &query, to_stored, l, call);
    }
    double *sums =
        gs_arena_doubles(arena, gs_size_product(choice->group_count, to_stored->outputs));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_add_clusters(&model, objective->stored, choice->groups, sums, call));
    return gs_tall_factor(sums, choice->group_count, to_stored, l, call);
}

/* C = U (U' L), where L L' sums the products of the scores. */
static gs_status find_sandwich(const gs_objective *objective, const gs_sandwich *choice,
                               const double *hat, double *u, gs_arena *arena, gs_call *call) {
    size_t n = objective->coordinates.size;
    double *l = gs_arena_doubles(arena, n * n), *inner = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(choice->groups || choice->clusters.ask
               ? factor_clusters(objective, choice, l, arena, call)
               : factor_rows(objective, choice->leverage_power, hat, l, arena, call));
    gs_transpose(l, n);
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(inner, l, n, u, n, call));
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(l, u, n, inner, n, call));
    for (size_t at = 0; at < n * n; at++)
        u[at] = l[at];
    return GS_OK;
}

gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *choice,
                          const double *hat, double *u, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_sandwich(objective, choice, hat, u, &arena, call);
    gs_arena_free(&arena);
    return status;
}
