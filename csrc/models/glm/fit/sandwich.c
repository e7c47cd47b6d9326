#include "models/glm/fit/sandwich.h"

#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/tall.h"
#include "models/glm/rows/clusters.h"
#include "models/glm/rows/qr.h"

static gs_status factor_rows(const gs_objective *objective, const gs_sandwich *choice,
                             const double *hat, double *l, gs_arena *arena, gs_call *call) {
    size_t n = objective->coordinates.size;
    double *unused = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = gs_information_at(GS_OUTER, objective->stored);
    query.leverage_power = choice->leverage_power;
    query.skips_exact_rows = choice->skips_exact_rows;
    query.hat = (gs_hat){choice->leverage_power > 0 ? n : 0, hat};
    return gs_glm_factor(&objective->model, &query, &objective->coordinates.to_stored, l, unused,
                         call);
}

static gs_status stack_clusters(const gs_glm *model, const gs_sandwich *choice,
                                const gs_query *query, double *r, gs_arena *arena, gs_call *call) {
    size_t n = gs_glm_stored_size(&model->design);
    double *sums = gs_arena_doubles(arena, gs_size_product(choice->group_count, n));
    gs_tall tall = gs_tall_take(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_add_clusters(model, query, choice->groups, sums, call));
    GS_TRY(gs_tall_add_rows(&tall, sums, choice->group_count, call));
    gs_tall_flush(&tall);
    memcpy(r, tall.r, n * n * sizeof *r);
    return GS_OK;
}

gs_status gs_glm_cluster_triangle(const gs_glm *model, const gs_sandwich *choice,
                                  const gs_query *query, double *r, gs_call *call) {
    if (!choice->groups) {
        gs_glm asker = *model;
        asker.parts = choice->clusters;
        return gs_glm_ask(&asker, query, r, call);
    }
    gs_arena arena = {0};
    gs_status status = stack_clusters(model, choice, query, r, &arena, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status factor_clusters(const gs_objective *objective, const gs_sandwich *choice,
                                 double *l, gs_arena *arena, gs_call *call) {
    const gs_sparse *to_stored = &objective->coordinates.to_stored;
    double *r = gs_arena_doubles(arena, to_stored->outputs * to_stored->outputs);
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = {.kind = GS_CLUSTERS, .count = 1, .stored = objective->stored};
    GS_TRY(gs_glm_cluster_triangle(&objective->model, choice, &query, r, call));
    return gs_tall_factor(r, to_stored->outputs, to_stored, l, call);
}

/* One over the trace of the inverse of A A', which is within n times its least eigenvalue. A is
 * destroyed. */
static gs_status find_min_ratio(double *a, size_t n, double *scratch, double *least,
                                gs_call *call) {
    GS_TRY(gs_multiply_transposed(scratch, a, n, a, n, call));
    GS_TRY(gs_cholesky(scratch, n, 0, call));
    GS_TRY(gs_inverse_root(a, scratch, n, call));
    *least = 1 / gs_dot(a, a, n * n);
    for (size_t j = 0; j < n; j++)
        *least = gs_is_dropped(scratch, n, j) ? 0 : *least;
    return GS_OK;
}

/* C = U (U' L), where L L' sums the products of the scores. */
static gs_status find_sandwich(const gs_objective *objective, const gs_sandwich *choice,
                               const double *hat, double *u, double *min_ratio, gs_arena *arena,
                               gs_call *call) {
    size_t n = objective->coordinates.size;
    double *l = gs_arena_doubles(arena, n * n), *inner = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(choice->groups || choice->clusters.ask
               ? factor_clusters(objective, choice, l, arena, call)
               : factor_rows(objective, choice, hat, l, arena, call));
    gs_transpose(l, n);
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(inner, l, n, u, n, call));
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(l, u, n, inner, n, call));
    memcpy(u, l, n * n * sizeof *u);
    GS_TRY(find_min_ratio(inner, n, l, min_ratio, call));
    *min_ratio *= objective->model.sides.weight_unit;
    return GS_OK;
}

gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *choice,
                          const double *hat, double *u, double *min_ratio, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_sandwich(objective, choice, hat, u, min_ratio, &arena, call);
    gs_arena_free(&arena);
    return status;
}
