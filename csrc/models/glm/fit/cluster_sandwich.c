/* C = U L, where U U' is the bread, and L L' is U' M U for the meat M: the sum of the outer
 * products of the clusters' scores. */
#include "models/glm/fit/cluster_sandwich.h"

#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/tsqr.h"

typedef struct {
    const gs_glm *model;
    const gs_sandwich *clusters;
    gs_query query;
    size_t size, dim; /* of a user vector, and of a standardized one */
    size_t rank;      /* the number of columns of U, without the trailing zeros */
    double *columns;  /* dim by dim; each row is a column of U in standardized coordinates */
    double *l;        /* rank by rank */
    gs_arena *arena;
} sandwich;

/* The scores have the scaled weights, so U takes the weight unit. */
static void standardize_bread(sandwich *s, const double *bread, double *column) {
    for (size_t k = 0; k < s->size; k++) {
        for (size_t i = 0; i < s->size; i++) {
            column[i] = bread[i * s->size + k] * s->model->row_data.weight_unit;
            s->rank = column[i] == 0 ? s->rank : k + 1;
        }
        gs_sparse_apply(&s->model->to_standardized, column, s->columns + k * s->dim);
    }
}

static gs_status factor_by_qr(sandwich *s, gs_call *call) {
    size_t dim = s->dim;
    double *r = gs_arena_doubles(s->arena, dim * dim);
    double *whitened = gs_arena_doubles(s->arena, dim * dim);
    gs_tsqr qr = gs_tsqr_alloc(s->arena, s->rank);
    GS_TRY(gs_arena_check(s->arena, call));
    GS_TRY(gs_glm_cluster_r_factor(s->model, s->clusters, &s->query, r, call));
    GS_TRY(gs_multiply_transposed(whitened, r, dim, s->columns, dim, call));
    for (size_t i = 0; i < dim; i++)
        GS_TRY(gs_tsqr_add_rows(&qr, whitened + i * dim, 1, call));
    gs_tsqr_flush(&qr);
    s->l = qr.r;
    gs_transpose(s->l, s->rank);
    return GS_OK;
}

/* 1 / trace(inverse(L L')) is within a factor `rank` of the least eigenvalue of L L'. */
static gs_status find_min_ratio(const sandwich *s, double *min_ratio, gs_call *call) {
    size_t n = s->rank;
    *min_ratio = 0;
    for (size_t j = 0; j < n; j++)
        if (gs_is_dropped(s->l, n, j))
            return GS_OK;
    GS_TRY(gs_inverse_root(s->columns, s->l, n, call));
    double trace = gs_dot(s->columns, s->columns, n * n);
    *min_ratio = trace > 0 ? 1 / trace : 0;
    return GS_OK;
}

static gs_status multiply_out(const sandwich *s, const double *bread, double *root, gs_call *call) {
    double *l_transposed = memset(s->columns, 0, s->size * s->size * sizeof(double));
    for (size_t i = 0; i < s->rank; i++)
        for (size_t j = 0; j <= i; j++)
            l_transposed[j * s->size + i] = s->l[i * s->rank + j];
    return gs_multiply_transposed(root, bread, s->size, l_transposed, s->size, call);
}

static gs_status find_sandwich(sandwich *s, const double *parameters, const double *bread,
                               double *root, double *min_ratio, gs_call *call) {
    double *standardized = gs_arena_doubles(s->arena, s->dim);
    double *column = gs_arena_doubles(s->arena, s->size);
    s->columns = gs_arena_doubles(s->arena, gs_size_product(s->dim, s->dim));
    GS_TRY(gs_arena_check(s->arena, call));
    gs_sparse_apply(&s->model->to_standardized, parameters, standardized);
    s->query = (gs_query){.kind = GS_CLUSTERS, .count = 1, .standardized = standardized};
    standardize_bread(s, bread, column);
    GS_TRY(factor_by_qr(s, call));
    GS_TRY(find_min_ratio(s, min_ratio, call));
    return multiply_out(s, bread, root, call);
}

gs_status gs_glm_cluster_sandwich(const gs_glm *model, const gs_sandwich *clusters,
                                  const double *parameters, const double *bread, double *root,
                                  double *min_ratio, gs_call *call) {
    gs_arena arena = {0};
    sandwich s = {model, clusters, .size = gs_glm_size(model),
                  .dim = gs_glm_standardized_size(&model->design), .arena = &arena};
    gs_status status = find_sandwich(&s, parameters, bread, root, min_ratio, call);
    gs_arena_free(&arena);
    return status;
}
