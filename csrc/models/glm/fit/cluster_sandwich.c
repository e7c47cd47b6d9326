/* C = U L, where U U' is the bread, and L L' is the whitened meat U' M U. A small model gets L by
 * QR. For a large one, that would take too long, and L comes from Cholesky's method. */
#include "models/glm/fit/cluster_sandwich.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/tsqr.h"
#include "models/glm/ask.h"
#include "models/glm/rows/cluster_meat.h"

enum { MAX_QR_SIZE = 128, BATCH_CLUSTERS = 1024 };

/* The relative error that forming the meat before whitening it may cause. */
static const double max_meat_error = 1e-7;

bool gs_has_sparse_scores(const gs_glm *model) {
    return model->has_terms && gs_glm_standardized_size(&model->design) > MAX_QR_SIZE;
}

static gs_status ask_shards(const gs_glm *model, gs_clusters clusters, const gs_query *query,
                            double *r, gs_call *call) {
    gs_glm via_shards = *model;
    via_shards.shards = clusters.shards;
    return gs_glm_ask(&via_shards, query, r, call);
}

gs_status gs_glm_cluster_r_factor(const gs_glm *model, gs_clusters clusters, const gs_query *query,
                                  double *r, gs_call *call) {
    if (!clusters.groups)
        return ask_shards(model, clusters, query, r, call);
    gs_cluster_scores scores;
    gs_status status = gs_cluster_scores_init(&scores, model, query, clusters, call);
    if (status == GS_OK)
        status = gs_factor_meat(&scores, r, call);
    gs_cluster_scores_release(&scores);
    return status;
}

typedef struct {
    const gs_glm *model;
    gs_clusters clusters;
    gs_query query;
    gs_cluster_scores scores;
    size_t size, dim; /* of a user vector, and of a standardized one */
    size_t rank;      /* the number of columns of U, without the trailing zeros */
    double *columns;  /* each row is a column of U, in standardized coordinates */
    /* L', with `width` rows of `rank` entries. It is triangular unless it has fewer rows than
     * that. */
    double *factor;
    size_t width;
    gs_arena arena;
} sandwich;

/* C += A B', for contiguous rows. */
static gs_status add_product(double *c, const double *a, size_t a_count, const double *b,
                             size_t b_count, size_t length, gs_call *call) {
    gs_host_product product = {{a, a_count, length}, {b, b_count, length}, length, 1, c, b_count,
                               .lower_only = a == b};
    return gs_add_large_product(product, call);
}

/* The scores have the scaled weights, so U takes the weight unit. */
static gs_status standardize_bread(sandwich *s, const double *bread, gs_call *call) {
    double *column = gs_arena_doubles(&s->arena, s->size);
    s->columns = gs_arena_doubles(&s->arena, gs_size_product(s->size, s->dim));
    GS_TRY(gs_arena_check(&s->arena, call));
    for (size_t k = 0; k < s->size; k++) {
        for (size_t i = 0; i < s->size; i++) {
            column[i] = bread[i * s->size + k] * s->model->row_data.weight_unit;
            s->rank = column[i] == 0 ? s->rank : k + 1;
        }
        gs_sparse_apply(&s->model->to_standardized, column, s->columns + k * s->dim);
        GS_TRY(gs_poll(call));
    }
    s->width = s->rank;
    return GS_OK;
}

static gs_status factor_by_qr(sandwich *s, gs_call *call) {
    double *r = gs_arena_doubles(&s->arena, s->dim * s->dim);
    double *whitened = gs_arena_doubles(&s->arena, s->dim * s->rank);
    gs_tsqr qr = gs_tsqr_alloc(&s->arena, s->rank);
    GS_TRY(gs_arena_check(&s->arena, call));
    GS_TRY(gs_glm_cluster_r_factor(s->model, s->clusters, &s->query, r, call));
    GS_TRY(add_product(whitened, r, s->dim, s->columns, s->rank, s->dim, call));
    GS_TRY(gs_tsqr_add_rows(&qr, whitened, s->dim, call));
    gs_tsqr_flush(&qr);
    s->factor = qr.r;
    return GS_OK;
}

/* With few clusters, their whitened scores are themselves a factor. */
static gs_status factor_by_scores(sandwich *s, gs_call *call) {
    s->width = s->clusters.count;
    double *rows = gs_arena_doubles(&s->arena, s->width * s->dim);
    s->factor = gs_arena_doubles(&s->arena, s->width * s->rank);
    GS_TRY(gs_arena_check(&s->arena, call));
    GS_TRY(gs_cluster_score_rows(&s->scores, 0, s->width, rows, call));
    return add_product(s->factor, rows, s->width, s->columns, s->rank, s->dim, call);
}

static double trace_of(const double *matrix, size_t n) {
    double trace = 0;
    for (size_t j = 0; j < n; j++)
        trace += matrix[j * n + j];
    return trace;
}

/* Sums the meat from the scores' entries, and whitens it. `error` receives a bound on the rounding
 * error of an eigenvalue. */
static gs_status whiten_meat(sandwich *s, double *whitened, double *error, gs_arena *arena,
                             gs_call *call) {
    size_t dim = s->dim;
    double *summed = gs_arena_doubles(arena, s->clusters.meat ? 0 : dim * dim);
    const double *meat = s->clusters.meat ? s->clusters.meat : summed;
    double *half = gs_arena_doubles(arena, s->rank * dim);
    GS_TRY(gs_arena_check(arena, call));
    if (!s->clusters.meat)
        GS_TRY(gs_sum_meat(&s->scores, summed, call));
    for (size_t at = 0; at < s->rank * dim; at += dim)
        for (size_t j = 0; j < dim; j++)
            *error += DBL_EPSILON * s->columns[at + j] * meat[j * dim + j] * s->columns[at + j];
    GS_TRY(add_product(half, s->columns, s->rank, meat, dim, dim, call));
    return add_product(whitened, half, s->rank, s->columns, s->rank, dim, call);
}

/* Whitens the scores before it multiplies them, which no collinearity can spoil. */
static gs_status whiten_scores(sandwich *s, double *whitened, gs_arena *arena, gs_call *call) {
    double *rows = gs_arena_doubles(arena, BATCH_CLUSTERS * s->dim);
    double *columns = gs_arena_doubles(arena, BATCH_CLUSTERS * s->rank);
    GS_TRY(gs_arena_check(arena, call));
    memset(whitened, 0, s->rank * s->rank * sizeof *whitened);
    for (size_t first = 0; first < s->clusters.count; first += BATCH_CLUSTERS) {
        size_t count = gs_min(BATCH_CLUSTERS, s->clusters.count - first);
        GS_TRY(gs_cluster_score_rows(&s->scores, first, count, rows, call));
        memset(columns, 0, count * s->rank * sizeof *columns);
        GS_TRY(add_product(columns, s->columns, s->rank, rows, count, s->dim, call));
        GS_TRY(add_product(whitened, columns, s->rank, columns, s->rank, count, call));
    }
    return GS_OK;
}

/* The meat may be singular, so its diagonal is raised until rounding leaves every pivot
 * positive. */
static gs_status factor_whitened(sandwich *s, const double *whitened, double error, gs_call *call) {
    size_t n = s->rank;
    double mean = trace_of(whitened, n) / (double)n, jitter = 4 * DBL_EPSILON * mean;
    s->factor = gs_arena_doubles(&s->arena, n * n);
    GS_TRY(gs_arena_check(&s->arena, call));
    for (bool has_failed = true; has_failed; jitter = fmax(30 * jitter, error)) {
        memcpy(s->factor, whitened, n * n * sizeof *whitened);
        for (size_t j = 0; j < n; j++)
            s->factor[j * n + j] += jitter;
        GS_TRY(gs_cholesky(s->factor, n, 0, call));
        has_failed = false;
        for (size_t j = 0; j < n; j++)
            has_failed |= gs_is_dropped(s->factor, n, j) && jitter > 0 && jitter < mean;
    }
    gs_transpose(s->factor, n);
    return GS_OK;
}

static gs_status factor_by_cholesky(sandwich *s, gs_call *call) {
    double *whitened = gs_arena_doubles(&s->arena, s->rank * s->rank), error = 0;
    GS_TRY(gs_arena_check(&s->arena, call));
    gs_arena arena = {0};
    bool is_sparse = 3 * s->scores.width < s->dim;
    gs_status status = is_sparse ? whiten_meat(s, whitened, &error, &arena, call) : GS_OK;
    gs_arena_free(&arena);
    GS_TRY(status);
    if (is_sparse && error * (double)s->rank <= max_meat_error * trace_of(whitened, s->rank))
        return factor_whitened(s, whitened, error, call);
    if (!s->clusters.groups)
        return factor_by_qr(s, call);
    status = whiten_scores(s, whitened, &arena, call);
    gs_arena_free(&arena);
    GS_TRY(status);
    return factor_whitened(s, whitened, 0, call);
}

static gs_status find_factor(sandwich *s, gs_call *call) {
    if (!s->clusters.groups)
        return s->clusters.meat ? factor_by_cholesky(s, call) : factor_by_qr(s, call);
    if (s->dim <= MAX_QR_SIZE)
        return factor_by_qr(s, call);
    GS_TRY(gs_cluster_scores_init(&s->scores, s->model, &s->query, s->clusters, call));
    return s->clusters.count < s->rank ? factor_by_scores(s, call) : factor_by_cholesky(s, call);
}

/* 1 / trace(inverse(L L')) is within a factor `rank` of the least eigenvalue of L L'. The factor is
 * transposed to L. */
static gs_status find_min_ratio(const sandwich *s, double *min_ratio, gs_call *call) {
    size_t n = s->rank;
    for (size_t j = 0; j < n; j++)
        if (s->width < n || gs_is_dropped(s->factor, n, j))
            return GS_OK;
    gs_transpose(s->factor, n);
    GS_TRY(gs_inverse_root(s->columns, s->factor, n, call));
    double trace = gs_dot(s->columns, s->columns, n * n);
    *min_ratio = trace > 0 ? 1 / trace : 0;
    return GS_OK;
}

static gs_status find_sandwich(sandwich *s, const double *parameters, const double *bread,
                               double *root, double *min_ratio, gs_call *call) {
    double *standardized = gs_arena_doubles(&s->arena, s->dim);
    GS_TRY(standardize_bread(s, bread, call));
    gs_sparse_apply(&s->model->to_standardized, parameters, standardized);
    s->query = (gs_query){.kind = GS_CLUSTERS, .count = 1, .standardized = standardized};
    *min_ratio = 0;
    if (s->rank == 0)
        return GS_OK;
    GS_TRY(find_factor(s, call));
    gs_host_product product = {
        {bread, s->size, s->size}, {s->factor, s->width, s->rank}, s->rank, 1, root,
        .c_step = s->size};
    GS_TRY(gs_add_large_product(product, call));
    return find_min_ratio(s, min_ratio, call);
}

gs_status gs_glm_cluster_sandwich(const gs_glm *model, gs_clusters clusters,
                                  const double *parameters, const double *bread, double *root,
                                  double *min_ratio, gs_call *call) {
    sandwich s = {model, clusters, .size = gs_glm_size(model),
                  .dim = gs_glm_standardized_size(&model->design)};
    gs_status status = find_sandwich(&s, parameters, bread, root, min_ratio, call);
    gs_cluster_scores_release(&s.scores);
    gs_arena_free(&s.arena);
    return status;
}
