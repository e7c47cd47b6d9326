/* A metric that only scales each parameter. Its memory and work are linear in the number of
 * parameters. */
#ifndef GS_INFER_METRIC_DIAGONAL_H
#define GS_INFER_METRIC_DIAGONAL_H

#include "infer/mcmc/metric.h"

/* `scales` approximates each parameter's standard deviation. The metric keeps and changes `centre`
 * and `scales`, so both must last as long as the arena. */
gs_status gs_diagonal_metric(gs_metric *metric, size_t size, double *centre, double *scales,
                             gs_arena *arena, gs_call *call);

#endif
