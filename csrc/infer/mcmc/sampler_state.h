/* The inside of a sampler, for sampler.c and snapshot.c. */
#ifndef GS_INFER_RUN_H
#define GS_INFER_RUN_H

#include "infer/mcmc/metric.h"
#include "infer/mcmc/nuts.h"
#include "infer/mcmc/sampler.h"
#include "infer/mcmc/step_size.h"

/* A run's stages are the metric's windows, and then these two. */
enum { GS_WINDOWS = 3, GS_STEP_SIZE_STAGE = GS_WINDOWS, GS_DRAWING_STAGE };

struct gs_sampler {
    gs_target target;
    gs_sampler_options settings;
    gs_metric metric;
    gs_step_tuner tuner;
    bool rotates;
    size_t stage, divergences;
    gs_nuts *chains;
    size_t *iterations;
    /* One row per chain in the current batch. */
    size_t *batch;
    double *positions, *parameters, *values, *gradients, *whitened;
};

/* A chain is within a transition until it has made this many. */
size_t gs_stage_end(const gs_sampler *s);

#endif
