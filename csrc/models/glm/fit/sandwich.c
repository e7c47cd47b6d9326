/* Computes the sandwich covariance through factors of its bread and meat. */
#include "models/glm/fit/sandwich.h"

#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/factor.h"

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
    GS_TRY(factor_rows(objective, options, hat, l, arena, call));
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
