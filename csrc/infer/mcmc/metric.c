/* What all forms of the metric share: summing a window's draws, and refitting to them. */
#include "infer/mcmc/metric.h"

#include <math.h>
#include <string.h>

#include "base/size.h"

/* A window's covariance is shrunk toward the identity with the weight of this many draws. */
static const double prior_draws = 3;

static bool keeps_covariances(const gs_metric *metric) {
    return metric->ops->fit_covariances != NULL;
}

size_t gs_metric_product_count(const gs_metric *metric) {
    return keeps_covariances(metric) ? metric->size * metric->size : metric->size;
}

gs_status gs_metric_start_window(gs_metric *metric, gs_arena *arena, gs_call *call) {
    metric->divergence_sums = gs_arena_doubles(arena, metric->size);
    metric->positions.sum = gs_arena_doubles(arena, metric->size);
    metric->gradients.sum = gs_arena_doubles(arena, metric->size);
    metric->positions.products = gs_arena_doubles(arena, gs_metric_product_count(metric));
    metric->gradients.products = gs_arena_doubles(arena, gs_metric_product_count(metric));
    return gs_arena_check(arena, call);
}

gs_status gs_metric_to_parameters(const gs_metric *metric, size_t count, const double *positions,
                                  double *parameters, gs_call *call) {
    GS_TRY(metric->ops->multiply(metric, count, positions, parameters, call));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < metric->size; j++)
            parameters[i * metric->size + j] += metric->centre[j];
    return GS_OK;
}

gs_status gs_metric_whiten_gradients(const gs_metric *metric, size_t count, const double *gradients,
                                     double *whitened, gs_call *call) {
    return metric->ops->multiply_transposed(metric, count, gradients, whitened, call);
}

/* Whitened values are near 0, so plain sums lose nothing to cancellation. */
static void add_moments(const gs_metric *metric, gs_moments *moments, const double *x) {
    size_t n = metric->size;
    for (size_t i = 0; i < n; i++) {
        moments->sum[i] += x[i];
        if (!keeps_covariances(metric))
            moments->products[i] += x[i] * x[i];
        else
            for (size_t j = 0; j <= i; j++)
                moments->products[i * n + j] += x[i] * x[j];
    }
}

void gs_metric_observe(gs_metric *metric, const double *position, const double *gradient) {
    metric->draw_count++;
    add_moments(metric, &metric->positions, position);
    add_moments(metric, &metric->gradients, gradient);
    for (size_t i = 0; i < metric->size; i++)
        metric->divergence_sums[i] += (gradient[i] + position[i]) * (gradient[i] + position[i]);
}

gs_fisher_divergence gs_metric_divergence(const gs_metric *metric) {
    gs_fisher_divergence divergence = {0};
    for (size_t i = 0; i < metric->size; i++) {
        double on_axis = metric->divergence_sums[i] / metric->draw_count;
        divergence.total += on_axis;
        divergence.max_per_axis = fmax(divergence.max_per_axis, on_axis);
        double mean = (metric->gradients.sum[i] + metric->positions.sum[i]) / metric->draw_count;
        divergence.max_about_mean = fmax(divergence.max_about_mean, on_axis - mean * mean);
    }
    return divergence;
}

double gs_metric_covariance(const gs_metric *metric, const gs_moments *moments, size_t i,
                            size_t j) {
    double scatter = moments->products[keeps_covariances(metric) ? i * metric->size + j : i] -
                     moments->sum[i] * moments->sum[j] / metric->draw_count;
    return (scatter + (i == j ? prior_draws : 0)) / (metric->draw_count + prior_draws);
}

gs_status gs_metric_failure(gs_call *call) {
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "the chains ran away during warm-up; the posterior may be improper");
}

/* The best precision of an axis is the sd of its gradients over the sd of its positions. `scales`
 * is scratch. */
static gs_status fit_variances(gs_metric *metric, gs_vectors positions, double *gradient,
                               double *scales, gs_call *call) {
    size_t n = metric->size;
    for (size_t j = 0; j < n; j++) {
        double precision = sqrt(gs_metric_covariance(metric, &metric->gradients, j, j) /
                                gs_metric_covariance(metric, &metric->positions, j, j));
        if (!(precision > 0 && isfinite(precision)))
            return gs_metric_failure(call);
        double stretch = sqrt(precision);
        scales[j] = 1 / stretch;
        gradient[j] *= scales[j];
        for (size_t i = 0; i < positions.count; i++)
            positions.rows[i * n + j] *= stretch;
    }
    metric->ops->scale_columns(metric, scales);
    return GS_OK;
}

static void clear_window(gs_metric *metric) {
    size_t bytes = metric->size * sizeof(double);
    gs_moments *both[] = {&metric->positions, &metric->gradients};
    for (size_t i = 0; i < GS_COUNT(both); i++) {
        memset(both[i]->sum, 0, bytes);
        memset(both[i]->products, 0, gs_metric_product_count(metric) * sizeof(double));
    }
    memset(metric->divergence_sums, 0, bytes);
    metric->draw_count = 0;
}

/* `buffer` has room for `count` + 3 vectors. It holds the chains' positions and then the mean
 * position, so that one call converts them all to the new whitened space. */
static gs_status update(gs_metric *metric, size_t count, double *positions, double *buffer,
                        gs_call *call) {
    size_t n = metric->size;
    double *mean_position = buffer + count * n, *mean_gradient = mean_position + n;
    double *scratch = mean_gradient + n;
    memcpy(buffer, positions, count * n * sizeof(double));
    for (size_t j = 0; j < n; j++) {
        mean_position[j] = metric->positions.sum[j] / metric->draw_count;
        mean_gradient[j] = metric->gradients.sum[j] / metric->draw_count;
    }
    gs_vectors moved = {buffer, count + 1};
    GS_TRY(keeps_covariances(metric)
               ? metric->ops->fit_covariances(metric, moved, mean_gradient, call)
               : fit_variances(metric, moved, mean_gradient, scratch, call));
    clear_window(metric);

    /* The best centre is the mean position plus the covariance times the mean gradient. In the new
     * space that covariance is the identity. */
    for (size_t j = 0; j < n; j++)
        mean_position[j] += mean_gradient[j];
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < n; j++)
            positions[i * n + j] = buffer[i * n + j] - mean_position[j];
    GS_TRY(gs_metric_to_parameters(metric, 1, mean_position, scratch, call));
    memcpy(metric->centre, scratch, n * sizeof(double));
    return GS_OK;
}

gs_status gs_metric_update(gs_metric *metric, size_t count, double *positions, gs_call *call) {
    gs_arena arena = {0};
    double *buffer = gs_arena_doubles(&arena, (count + 3) * metric->size);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = update(metric, count, positions, buffer, call);
    gs_arena_free(&arena);
    return status;
}
