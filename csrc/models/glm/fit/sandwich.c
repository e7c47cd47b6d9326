/* Computes the sandwich covariance through factors of its bread and meat. */
#include "models/glm/fit/sandwich.h"

#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/tsqr.h"
#include "models/glm/factor.h"
#include "models/glm/rows/clusters.h"

static gs_status factor_rows(const gs_objective *objective, const gs_sandwich *options,
                             const double *hat, double *l, gs_arena *arena, gs_call *call) {
    size_t n = objective->coordinates.size;
    double *unused = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = gs_information_at(GS_SCORE_PRODUCTS, objective->standardized);
    query.leverage_power = options->leverage_power;
    query.skips_exact_rows = options->skips_exact_rows;
    query.hat = (gs_hat){options->leverage_power > 0 ? n : 0, hat};
    return gs_glm_factor(&objective->model, &query, &objective->coordinates.to_standardized, l,
                         unused, call);
}

static gs_status stack_clusters(const gs_glm *model, const gs_sandwich *options,
                                const gs_query *query, double *r, gs_arena *arena, gs_call *call) {
    size_t n = gs_glm_standardized_size(&model->design);
    double *sums = gs_arena_doubles(arena, gs_size_product(options->group_count, n));
    gs_tsqr qr = gs_tsqr_alloc(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_add_clusters(model, query, options->groups, sums, call));
    GS_TRY(gs_tsqr_add_rows(&qr, sums, options->group_count, call));
    gs_tsqr_flush(&qr);
    memcpy(r, qr.r, n * n * sizeof *r);
    return GS_OK;
}

gs_status gs_glm_cluster_r_factor(const gs_glm *model, const gs_sandwich *options,
                                  const gs_query *query, double *r, gs_call *call) {
    if (!options->groups) {
        gs_glm via_shards = *model;
        via_shards.shards = options->clusters;
        return gs_glm_ask(&via_shards, query, r, call);
    }
    gs_arena arena = {0};
    gs_status status = stack_clusters(model, options, query, r, &arena, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status factor_clusters(const gs_objective *objective, const gs_sandwich *options,
                                 double *l, gs_arena *arena, gs_call *call) {
    const gs_sparse *to_standardized = &objective->coordinates.to_standardized;
    double *r = gs_arena_doubles(arena, to_standardized->outputs * to_standardized->outputs);
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = {.kind = GS_CLUSTERS, .count = 1, .standardized = objective->standardized};
    GS_TRY(gs_glm_cluster_r_factor(&objective->model, options, &query, r, call));
    return gs_tsqr_factor(r, to_standardized->outputs, to_standardized, l, call);
}

/* Computes 1 / trace(inverse(A A')), which is within a factor n of the least eigenvalue of A A'. A
 * is overwritten. */
static gs_status find_min_ratio(double *a, size_t n, double *scratch, double *min_ratio,
                                gs_call *call) {
    GS_TRY(gs_multiply_transposed(scratch, a, n, a, n, call));
    GS_TRY(gs_cholesky(scratch, n, 0, call));
    GS_TRY(gs_inverse_root(a, scratch, n, call));
    *min_ratio = 1 / gs_dot(a, a, n * n);
    for (size_t j = 0; j < n; j++)
        *min_ratio = gs_is_dropped(scratch, n, j) ? 0 : *min_ratio;
    return GS_OK;
}

/* C = U (U' L), where U U' is the bread, and L L' is the meat: the sum of the scores' outer
 * products. */
static gs_status find_sandwich(const gs_objective *objective, const gs_sandwich *options,
                               const double *hat, double *u, double *min_ratio, gs_arena *arena,
                               gs_call *call) {
    size_t n = objective->coordinates.size;
    double *l = gs_arena_doubles(arena, n * n), *inner = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(options->groups || options->clusters.ask
               ? factor_clusters(objective, options, l, arena, call)
               : factor_rows(objective, options, hat, l, arena, call));
    gs_transpose(l, n);
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(inner, l, n, u, n, call));
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(l, u, n, inner, n, call));
    memcpy(u, l, n * n * sizeof *u);
    GS_TRY(find_min_ratio(inner, n, l, min_ratio, call));
    *min_ratio *= objective->model.row_data.weight_unit;
    return GS_OK;
}

gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *options,
                          const double *hat, double *u, double *min_ratio, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_sandwich(objective, options, hat, u, min_ratio, &arena, call);
    gs_arena_free(&arena);
    return status;
}
