/* A metric whose root is a full matrix. It removes correlations, at size^2 work a gradient. */
#ifndef GS_INFER_METRIC_DENSE_H
#define GS_INFER_METRIC_DENSE_H

#include "infer/mcmc/metric.h"

/* `root` is row-major, and root root' approximates the target's covariance. The metric keeps and
 * changes `centre` and `root`, so both must last as long as the arena. */
gs_status gs_dense_metric(gs_metric *metric, size_t size, double *centre, double *root,
                          gs_arena *arena, gs_call *call);

#endif
