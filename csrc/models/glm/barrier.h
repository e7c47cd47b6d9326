/* The log barrier that keeps the means off a boundary. It is the design's `row_parameter`. A search
 * lowers it in stages, until it moves the estimates no more than rounding does. */
#ifndef GS_MODELS_GLM_BARRIER_H
#define GS_MODELS_GLM_BARRIER_H

#include <math.h>

#include "models/glm/model.h"

static inline int gs_barrier_stages(const gs_glm *model) {
    return gs_glm_is_single(&model->design) ? 2 : 6;
}

/* The stages count from 1. */
static inline double gs_barrier_size(const gs_glm *model, int stage) {
    double mean = model->summary.mean_y;
    double unit = gs_has_probability_mean(model->design.family) || !(mean > 0) ? 1 : fmin(mean, 1);
    return unit / pow(100, stage);
}

/* The tolerance to which a stage is solved. */
static inline double gs_barrier_tolerance(double size) {
    return sqrt(size) / 10;
}

#endif
