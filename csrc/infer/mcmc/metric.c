#include "infer/mcmc/metric.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

/* Above this size a window has too few draws to learn correlations, and only rescales the axes. */
enum { MAX_DENSE = 256 };

/* The weight, in draws, of the belief that the space is already white. */
static const double prior_draws = 3;

static bool is_dense(const gs_metric *metric) {
    return metric->size <= MAX_DENSE;
}

size_t gs_metric_product_count(const gs_metric *metric) {
    return is_dense(metric) ? metric->size * metric->size : metric->size;
}

void gs_metric_transpose_root(gs_metric *metric) {
    memcpy(metric->root_transposed, metric->root, metric->size * metric->size * sizeof(double));
    gs_transpose(metric->root_transposed, metric->size);
}

gs_status gs_metric_init(gs_metric *metric, size_t size, double *centre, double *root,
                         gs_arena *arena, gs_call *call) {
    *metric = (gs_metric){.size = size, .centre = centre, .root = root};
    metric->root_transposed = gs_arena_doubles(arena, size * size);
    metric->misfits = gs_arena_doubles(arena, size);
    metric->positions.sum = gs_arena_doubles(arena, size);
    metric->gradients.sum = gs_arena_doubles(arena, size);
    metric->positions.products = gs_arena_doubles(arena, gs_metric_product_count(metric));
    metric->gradients.products = gs_arena_doubles(arena, gs_metric_product_count(metric));
    GS_TRY(gs_arena_check(arena, call));
    gs_metric_transpose_root(metric);
    return GS_OK;
}

gs_status gs_metric_to_parameters(const gs_metric *metric, size_t count, const double *positions,
                                  double *parameters, gs_call *call) {
    GS_TRY(gs_multiply_transposed(parameters, positions, count, metric->root, metric->size, call));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < metric->size; j++)
            parameters[i * metric->size + j] += metric->centre[j];
    return GS_OK;
}

gs_status gs_metric_whiten_gradients(const gs_metric *metric, size_t count, const double *gradients,
                                     double *whitened, gs_call *call) {
    return gs_multiply_transposed(whitened, gradients, count, metric->root_transposed, metric->size,
                                  call);
}

/* Whitened values are near 0, so plain sums lose nothing to cancellation. */
static void add_moments(const gs_metric *metric, gs_moments *moments, const double *x) {
    size_t n = metric->size;
    for (size_t i = 0; i < n; i++) {
        moments->sum[i] += x[i];
        if (!is_dense(metric))
            moments->products[i] += x[i] * x[i];
        else
            for (size_t j = 0; j <= i; j++)
                moments->products[i * n + j] += x[i] * x[j];
    }
}

void gs_metric_observe(gs_metric *metric, const double *position, const double *gradient) {
    metric->count++;
    add_moments(metric, &metric->positions, position);
    add_moments(metric, &metric->gradients, gradient);
    for (size_t i = 0; i < metric->size; i++)
        metric->misfits[i] += (gradient[i] + position[i]) * (gradient[i] + position[i]);
}

gs_misfit gs_metric_misfit(const gs_metric *metric) {
    gs_misfit misfit = {0};
    for (size_t i = 0; i < metric->size; i++) {
        misfit.total += metric->misfits[i] / metric->count;
        misfit.worst = fmax(misfit.worst, metric->misfits[i] / metric->count);
    }
    return misfit;
}

/* Gives the mean, fills a zeroed matrix with the regularised covariance, and clears the moments. */
static void take_moments(const gs_metric *metric, gs_moments *moments, double *mean,
                         double *covariance) {
    size_t n = metric->size;
    for (size_t i = 0; i < n; i++)
        for (size_t j = is_dense(metric) ? 0 : i; j <= i; j++) {
            double scatter = moments->products[is_dense(metric) ? i * n + j : i] -
                             moments->sum[i] * moments->sum[j] / metric->count;
            covariance[i * n + j] = covariance[j * n + i] =
                (scatter + (i == j ? prior_draws : 0)) / (metric->count + prior_draws);
        }
    for (size_t i = 0; i < n; i++)
        mean[i] = moments->sum[i] / metric->count;
    memset(moments->sum, 0, n * sizeof(double));
    memset(moments->products, 0, gs_metric_product_count(metric) * sizeof(double));
}

typedef struct {
    double *gradients, *positions; /* covariances */
    double *mean_gradient, *mean_position;
    double *first, *second, *third, *moved;
} workspace;

/* The best precision P solves P C P = G, for covariances C of the positions and G of the gradients:
 * it is the geometric mean of G and the inverse of C. Taking arithmetic and harmonic means in turn
 * converges to it quadratically. The result replaces G. */
static gs_status find_precision(const gs_metric *metric, workspace w, gs_call *call) {
    size_t n = metric->size, bytes = n * n * sizeof(double);
    if (!is_dense(metric)) {
        for (size_t i = 0; i < n * n; i += n + 1)
            w.gradients[i] = sqrt(w.gradients[i] / w.positions[i]);
        return GS_OK;
    }
    double change = INFINITY;
    for (int round = 0; round < 50 && change > 1e-3; round++) {
        memcpy(w.first, w.positions, bytes);
        memcpy(w.second, w.gradients, bytes);
        GS_TRY(gs_invert(w.first, n, w.third, call));
        GS_TRY(gs_invert(w.second, n, w.third, call));
        change = 0;
        for (size_t i = 0; i < n * n; i += n + 1)
            change = fmax(change, fabs(w.first[i] / w.gradients[i] - 1));
        for (size_t i = 0; i < n * n; i++) {
            w.gradients[i] = (w.gradients[i] + w.first[i]) / 2;
            w.positions[i] = (w.positions[i] + w.second[i]) / 2;
        }
    }
    return GS_OK;
}

/* The best centre is the mean position plus inverse(P) times the mean gradient. Both means are in
 * the new space, where P is the identity. */
static gs_status recentre(gs_metric *metric, workspace w, size_t count, double *positions,
                          gs_call *call) {
    size_t n = metric->size;
    for (size_t j = 0; j < n; j++)
        w.mean_position[j] += w.mean_gradient[j];
    for (size_t i = 0; i < count * n; i++)
        positions[i] -= w.mean_position[i % n];
    GS_TRY(gs_metric_to_parameters(metric, 1, w.mean_position, w.moved, call));
    memcpy(metric->centre, w.moved, n * sizeof(double));
    return GS_OK;
}

/* Multiplies each of `count` vectors by a matrix, in place. */
static gs_status transform(double *vectors, size_t count, const double *matrix, size_t n,
                           double *scratch, gs_call *call) {
    GS_TRY(gs_multiply_transposed(scratch, vectors, count, matrix, n, call));
    memcpy(vectors, scratch, count * n * sizeof(double));
    return GS_OK;
}

/* With P = L L', the new position is L'z, and the new root is the old times inverse(L)'. */
static gs_status update(gs_metric *metric, workspace w, size_t count, double *positions,
                        gs_call *call) {
    size_t n = metric->size;
    take_moments(metric, &metric->positions, w.mean_position, w.positions);
    take_moments(metric, &metric->gradients, w.mean_gradient, w.gradients);
    memset(metric->misfits, 0, n * sizeof(double));
    metric->count = 0;
    GS_TRY(find_precision(metric, w, call));
    double *factor = w.gradients, *inverse = w.first;
    GS_TRY(gs_cholesky(factor, n, 0, call));
    for (size_t j = 0; j < n; j++)
        if (gs_is_dropped(factor, n, j))
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "the chains ran away during warm-up; the posterior may be improper");
    GS_TRY(gs_inverse_root(inverse, factor, n, call));
    gs_transpose(inverse, n);
    GS_TRY(transform(metric->root, n, inverse, n, w.positions, call));
    GS_TRY(transform(w.mean_gradient, 1, inverse, n, w.moved, call));
    gs_metric_transpose_root(metric);

    gs_transpose(factor, n);
    GS_TRY(transform(positions, count, factor, n, w.moved, call));
    GS_TRY(transform(w.mean_position, 1, factor, n, w.moved, call));
    return recentre(metric, w, count, positions, call);
}

gs_status gs_metric_update(gs_metric *metric, size_t count, double *positions, gs_call *call) {
    size_t entries = metric->size * metric->size;
    gs_arena arena = {0};
    workspace w;
    w.gradients = gs_arena_doubles(&arena, entries);
    w.positions = gs_arena_doubles(&arena, entries);
    w.first = gs_arena_doubles(&arena, entries);
    w.second = gs_arena_doubles(&arena, gs_metric_product_count(metric));
    w.third = gs_arena_doubles(&arena, gs_metric_product_count(metric));
    w.mean_gradient = gs_arena_doubles(&arena, metric->size);
    w.mean_position = gs_arena_doubles(&arena, metric->size);
    w.moved = gs_arena_doubles(&arena, count * metric->size);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = update(metric, w, count, positions, call);
    gs_arena_free(&arena);
    return status;
}
