/* Computes the sandwich covariance through factors of its bread and meat. */
#include "models/glm/fit/sandwich.h"

#include <math.h>

#include "linalg/host/dense.h"

enum { BATCH = 512 }; /* columns at a time */

typedef struct {
    size_t n;
    double *transposed; /* from gs_root_transpose */
    double *columns, *whitened;
} products;

/* Writes U' times a batch of the columns of L, from `first` on, as the rows of `whitened`. */
static gs_status whiten_batch(const products *p, const gs_root *u, const gs_factorisation *l,
                              size_t first, size_t count, gs_call *call) {
    if (first == 0)
        gs_root_transpose(u, p->transposed);
    for (size_t i = 0; i < count; i++)
        gs_lower_column(l, first + i, p->columns + i * p->n);
    return gs_root_multiply_transposed(u, p->transposed, count, p->columns, p->whitened, call);
}

/* For information H and meat M, 1 / trace(inverse(M) H) is within a factor n of the least
 * eigenvalue of inverse(H) M. */
static gs_status find_min_ratio(const products *p, const gs_factorisation *information,
                                const gs_factorisation *meat, double *min_ratio, gs_call *call) {
    double trace = 0;
    *min_ratio = 0;
    if (meat->dropped_count || information->dropped_count)
        return GS_OK;
    for (size_t first = 0; first < p->n; first += BATCH) {
        size_t count = gs_min(BATCH, p->n - first);
        GS_TRY(whiten_batch(p, &meat->root, information, first, count, call));
        trace += gs_fast_dot(p->whitened, p->whitened, count * p->n);
    }
    *min_ratio = isnan(trace) ? 0 : 1 / trace;
    return GS_OK;
}

/* C = U (U' L), where U U' is the bread, and L L' is the meat: the sum of the scores' outer
 * products. */
static gs_status find_sandwich(const gs_information_matrix *scores,
                               const gs_factorisation *information, double *c, double *min_ratio,
                               gs_arena *arena, gs_call *call) {
    size_t n = information->root.split.size, height = gs_min(BATCH, n);
    gs_factorisation meat = gs_factorisation_alloc(arena, n);
    products p = {n, gs_arena_alloc_raw(arena, n * n, sizeof(double)),
                  gs_arena_doubles(arena, height * n), gs_arena_doubles(arena, height * n)};
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_factor(scores, &meat, call));
    for (size_t first = 0; first < n; first += BATCH) {
        size_t count = gs_min(BATCH, n - first);
        GS_TRY(whiten_batch(&p, &information->root, &meat, first, count, call));
        GS_TRY(gs_root_multiply(&information->root, count, p.whitened, c + first * n, call));
    }
    gs_transpose(c, n);
    GS_TRY(find_min_ratio(&p, information, &meat, min_ratio, call));
    *min_ratio *= scores->model->row_data.weight_unit;
    return GS_OK;
}

gs_status gs_glm_sandwich(gs_information_matrix scores, const gs_sandwich *options, gs_hat hat,
                          const gs_factorisation *information, gs_root *root, double *min_ratio,
                          gs_arena *arena, gs_call *call) {
    size_t n = information->root.split.size;
    *root =
        (gs_root){gs_row_split_alloc(arena, n), gs_arena_alloc_raw(arena, n * n, sizeof(double))};
    GS_TRY(gs_arena_check(arena, call));
    scores.query.leverage_power = options->leverage_power;
    scores.query.skips_exact_rows = options->skips_exact_rows;
    scores.query.hat = options->leverage_power > 0 ? hat : (gs_hat){0};
    gs_arena temporaries = {0};
    gs_status status =
        find_sandwich(&scores, information, root->rows, min_ratio, &temporaries, call);
    gs_arena_free(&temporaries);
    return status;
}
