/* The sampler's metric, held as a whitening: a parameter vector is centre + root z.
 *
 * It is refined from the draws and their gradients together, by minimising the Fisher divergence
 * from a standard normal (Seyboldt, Carlson and Carpenter, arXiv 2603.18845). For a Gaussian target
 * that is exact whatever the draws, so short windows add little noise. */
#ifndef GS_INFER_METRIC_H
#define GS_INFER_METRIC_H

#include "base/arena.h"

typedef struct {
    double *sum, *products; /* products holds the lower triangle, or the diagonal alone */
} gs_moments;

typedef struct {
    size_t size;
    double *centre, *root, *root_transposed;
    double count; /* draws in this window */
    gs_moments positions, gradients;
    double *misfits; /* for each axis, the sum of (gradient + position)^2 */
} gs_metric;

/* Adopts `centre` and `root`, which must last as long as the arena. */
gs_status gs_metric_init(gs_metric *metric, size_t size, double *centre, double *root,
                         gs_arena *arena, gs_call *call);

/* Each takes `count` vectors, one a row. */
gs_status gs_metric_to_parameters(const gs_metric *metric, size_t count, const double *positions,
                                  double *parameters, gs_call *call);
gs_status gs_metric_whiten_gradients(const gs_metric *metric, size_t count, const double *gradients,
                                     double *whitened, gs_call *call);

void gs_metric_observe(gs_metric *metric, const double *position, const double *gradient);

/* How far the window's draws show the target to be from a standard normal: the Fisher divergence,
 * and the largest part of it that is on one axis. */
typedef struct {
    double total, worst;
} gs_misfit;

gs_misfit gs_metric_misfit(const gs_metric *metric);

/* The entries of a gs_moments' products. */
size_t gs_metric_product_count(const gs_metric *metric);

/* Call after changing the root. */
void gs_metric_transpose_root(gs_metric *metric);

/* Ends the window, and rewrites `count` positions so that they stand for the same parameters. */
gs_status gs_metric_update(gs_metric *metric, size_t count, double *positions, gs_call *call);

#endif
