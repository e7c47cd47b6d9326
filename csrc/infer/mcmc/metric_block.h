/* A metric whose root has a diagonal block (linalg/host/root.h), as a factor with many levels
 * gives. It removes the same correlations as a dense one, but its work for a gradient grows only in
 * proportion to the block's size. */
#ifndef GS_INFER_METRIC_BLOCK_H
#define GS_INFER_METRIC_BLOCK_H

#include "infer/mcmc/metric.h"
#include "linalg/host/root.h"

/* As gs_dense_metric. The root's `rows` must have room for a full matrix. */
gs_status gs_block_metric(gs_metric *metric, double *centre, const gs_root *root, gs_arena *arena,
                          gs_call *call);

/* The block metric, or the dense one if the root has no block. */
gs_status gs_metric_of_root(gs_metric *metric, double *centre, const gs_root *root, gs_arena *arena,
                            gs_call *call);

#endif
