/* The sampler's metric, held as a whitening: a parameter vector is centre + root z, and the chains
 * move in z with the identity for their mass matrix.
 *
 * The warm-up refines the metric from the draws and their gradients together, by minimising the
 * Fisher divergence from a standard normal (Seyboldt, Carlson and Carpenter, arXiv 2603.18845).
 * Each refinement uses one window, which is a stretch of the warm-up. For a Gaussian target the fit
 * is exact whatever the draws, so short windows add little noise.
 *
 * The root is reached only through gs_metric_ops. metric_dense.h, metric_block.h and
 * metric_diagonal.h implement its forms. */
#ifndef GS_INFER_METRIC_H
#define GS_INFER_METRIC_H

#include "base/arena.h"

typedef struct gs_metric gs_metric;

/* A set of whitened vectors, one a row. */
typedef struct {
    double *rows;
    size_t count;
} gs_vectors;

typedef struct {
    /* Multiply each of `count` vectors by the root, or by its transpose. */
    gs_status (*multiply)(const gs_metric *metric, size_t count, const double *vectors,
                          double *products, gs_call *call);
    gs_status (*multiply_transposed)(const gs_metric *metric, size_t count, const double *vectors,
                                     double *products, gs_call *call);

    /* Multiplies each column of the root by its scale. */
    void (*scale_columns)(gs_metric *metric, const double *scales);

    /* Optional. Fits the root to the window's full covariances, and rewrites `positions` and the
     * one `gradient` in the new space. Without it, the warm-up only rescales each axis. */
    gs_status (*fit_covariances)(gs_metric *metric, gs_vectors positions, double *gradient,
                                 gs_call *call);

    /* Optional. Called after `root` has been overwritten from a checkpoint. */
    void (*reload)(gs_metric *metric);

    /* Optional. Makes `root` a full matrix, for a checkpoint that holds one to overwrite. */
    void (*make_full)(gs_metric *metric);
} gs_metric_ops;

/* Sums over the draws of a window. */
typedef struct {
    double *sum;
    double *products; /* a lower triangle if `fit_covariances` is set, and else the squares */
} gs_moments;

struct gs_metric {
    const gs_metric_ops *ops;
    size_t size;
    double *centre;
    double *root; /* `root_count` numbers, in the form's own layout */
    size_t root_count;
    double *cache; /* whatever the form derives from the root */
    void *form;    /* anything else that the form needs */

    /* The warm-up's current window. */
    double draw_count;
    gs_moments positions, gradients;
    double *divergence_sums; /* for each axis, the sum of (gradient + position)^2 */
};

/* For a form's constructor: allocates the window, once `ops` and `size` are set. */
gs_status gs_metric_start_window(gs_metric *metric, gs_arena *arena, gs_call *call);

/* The length of a gs_moments' `products`. */
size_t gs_metric_product_count(const gs_metric *metric);

/* An entry of the window's covariance, shrunk toward the identity. Needs j <= i, and j = i unless
 * the metric has `fit_covariances`. */
double gs_metric_covariance(const gs_metric *metric, const gs_moments *moments, size_t i, size_t j);

/* The error for a window whose covariances give no positive definite metric. */
gs_status gs_metric_failure(gs_call *call);

/* These two convert positions to parameters, and the parameters' gradients to whitened ones. Each
 * takes `count` vectors, one a row. */
gs_status gs_metric_to_parameters(const gs_metric *metric, size_t count, const double *positions,
                                  double *parameters, gs_call *call);
gs_status gs_metric_whiten_gradients(const gs_metric *metric, size_t count, const double *gradients,
                                     double *whitened, gs_call *call);

/* Adds a draw and its gradient, both whitened, to the window. */
void gs_metric_observe(gs_metric *metric, const double *position, const double *gradient);

/* How far the window's draws show the whitened target to be from a standard normal. */
typedef struct {
    double total;
    double max_per_axis;
    double max_about_mean; /* without the part that a better centre would remove */
} gs_fisher_divergence;

gs_fisher_divergence gs_metric_divergence(const gs_metric *metric);

/* Refits the metric and starts a new window. It rewrites `count` positions, so that they stand for
 * the same parameters as before. */
gs_status gs_metric_update(gs_metric *metric, size_t count, double *positions, gs_call *call);

#endif
