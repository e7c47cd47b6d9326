/* The dense form of the metric. Its `cache` is the transpose of its root, so that multiplying by
 * either matrix reads along rows. */
#include "infer/mcmc/metric_dense.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"

/* Above this size a window has too few draws to learn correlations. The root then keeps the
 * correlations that it started with, and the warm-up only rescales its axes. */
enum { MAX_SIZE_FOR_COVARIANCES = 256 };

static gs_status multiply(const gs_metric *metric, size_t count, const double *vectors,
                          double *products, gs_call *call) {
    return gs_multiply_transposed(products, vectors, count, metric->root, metric->size, call);
}

static gs_status multiply_transposed(const gs_metric *metric, size_t count, const double *vectors,
                                     double *products, gs_call *call) {
    return gs_multiply_transposed(products, vectors, count, metric->cache, metric->size, call);
}

static void cache_transpose(gs_metric *metric) {
    memcpy(metric->cache, metric->root, metric->root_count * sizeof(double));
    gs_transpose(metric->cache, metric->size);
}

static void scale_columns(gs_metric *metric, const double *scales) {
    for (size_t i = 0, n = metric->size; i < n; i++)
        for (size_t j = 0; j < n; j++)
            metric->root[i * n + j] *= scales[j];
    cache_transpose(metric);
}

typedef struct {
    double *gradients, *positions; /* the window's two covariances */
    double *position_inverse, *gradient_inverse;
    double *scratch;
} workspace;

static void fill_covariance(const gs_metric *metric, const gs_moments *moments, double *matrix) {
    for (size_t i = 0, n = metric->size; i < n; i++)
        for (size_t j = 0; j <= i; j++)
            matrix[i * n + j] = matrix[j * n + i] = gs_metric_covariance(metric, moments, i, j);
}

/* The best precision P solves P C P = G, for covariances C of the positions and G of the gradients.
 * So it is the geometric mean of G and the inverse of C. The arithmetic-harmonic mean iteration
 * converges to that quadratically. P replaces G. */
static gs_status find_precision(size_t n, workspace w, gs_call *call) {
    double change = INFINITY;
    for (int round = 0; round < 50 && change > 1e-3; round++) {
        memcpy(w.position_inverse, w.positions, n * n * sizeof(double));
        memcpy(w.gradient_inverse, w.gradients, n * n * sizeof(double));
        GS_TRY(gs_invert(w.position_inverse, n, w.scratch, call));
        GS_TRY(gs_invert(w.gradient_inverse, n, w.scratch, call));
        change = 0;
        for (size_t i = 0; i < n * n; i += n + 1)
            change = fmax(change, fabs(w.position_inverse[i] / w.gradients[i] - 1));
        for (size_t i = 0; i < n * n; i++) {
            w.gradients[i] = (w.gradients[i] + w.position_inverse[i]) / 2;
            w.positions[i] = (w.positions[i] + w.gradient_inverse[i]) / 2;
        }
    }
    return GS_OK;
}

/* Multiplies each vector by a matrix, in place. */
static gs_status transform(gs_vectors vectors, const double *matrix, size_t n, double *scratch,
                           gs_call *call) {
    GS_TRY(gs_multiply_transposed(scratch, vectors.rows, vectors.count, matrix, n, call));
    memcpy(vectors.rows, scratch, vectors.count * n * sizeof(double));
    return GS_OK;
}

/* With P = L L', a position z becomes L'z, and the root is multiplied by inverse(L)'. */
static gs_status whiten(gs_metric *metric, workspace w, gs_vectors positions, double *gradient,
                        gs_call *call) {
    size_t n = metric->size;
    fill_covariance(metric, &metric->positions, w.positions);
    fill_covariance(metric, &metric->gradients, w.gradients);
    GS_TRY(find_precision(n, w, call));
    double *factor = w.gradients, *inverse = w.position_inverse;
    GS_TRY(gs_cholesky(factor, n, 0, call));
    for (size_t j = 0; j < n; j++)
        if (gs_is_dropped(factor, n, j))
            return gs_metric_failure(call);
    GS_TRY(gs_inverse_root(inverse, factor, n, call));
    gs_transpose(inverse, n);
    GS_TRY(transform((gs_vectors){metric->root, n}, inverse, n, w.scratch, call));
    GS_TRY(transform((gs_vectors){gradient, 1}, inverse, n, w.scratch, call));
    cache_transpose(metric);
    gs_transpose(factor, n);
    return transform(positions, factor, n, w.scratch, call);
}

static gs_status fit_covariances(gs_metric *metric, gs_vectors positions, double *gradient,
                                 gs_call *call) {
    size_t n = metric->size;
    gs_arena arena = {0};
    workspace w;
    w.gradients = gs_arena_doubles(&arena, n * n);
    w.positions = gs_arena_doubles(&arena, n * n);
    w.position_inverse = gs_arena_doubles(&arena, n * n);
    w.gradient_inverse = gs_arena_doubles(&arena, n * n);
    w.scratch = gs_arena_doubles(&arena, gs_max(n, positions.count) * n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = whiten(metric, w, positions, gradient, call);
    gs_arena_free(&arena);
    return status;
}

static const gs_metric_ops small_ops = {multiply, multiply_transposed, scale_columns,
                                        fit_covariances, .reload = cache_transpose};
static const gs_metric_ops large_ops = {multiply, multiply_transposed, scale_columns,
                                        .reload = cache_transpose};

gs_status gs_dense_metric(gs_metric *metric, size_t size, double *centre, double *root,
                          gs_arena *arena, gs_call *call) {
    *metric = (gs_metric){.ops = size <= MAX_SIZE_FOR_COVARIANCES ? &small_ops : &large_ops,
                          .size = size,
                          .centre = centre,
                          .root = root,
                          .root_count = size * size,
                          .cache = gs_arena_doubles(arena, size * size)};
    GS_TRY(gs_metric_start_window(metric, arena, call));
    cache_transpose(metric);
    return GS_OK;
}
