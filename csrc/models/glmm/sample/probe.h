/* Evaluates a started posterior at given points, for tests and benchmarks. It leaves the chains as
 * they are. */
#ifndef GS_MODELS_GLMM_SAMPLE_PROBE_H
#define GS_MODELS_GLMM_SAMPLE_PROBE_H

#include "models/glmm/sample/posterior.h"

/* Each array has a row for each chain. */
typedef struct {
    const double *offsets; /* of a point from the metric's centre, and then z */
    size_t repeats;        /* of the evaluation, with z already on the device */
    double *values, *gradients, *z_gradients, *draws, *effects;
} gs_posterior_probe;

gs_status gs_probe_posterior(gs_mixed_posterior *posterior, const gs_posterior_probe *probe,
                             gs_call *call);

#endif
