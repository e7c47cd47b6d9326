/* A generalised linear model. It never changes once made, so any number of threads may share it. */
#ifndef GS_MODELS_GLM_MODEL_H
#define GS_MODELS_GLM_MODEL_H

#include "infer/target.h"
#include "models/glm/coordinates.h"
#include "models/glm/design.h"

typedef struct {
    gs_device *device;
    const gs_family *family;
    gs_dtype storage; /* a floating type */
    bool intercept;
    gs_table x;
    gs_run y;
    const gs_run *offset; /* or NULL */
} gs_glm_input;

typedef struct {
    gs_glm_design design;
    bool intercept;
    gs_scaling *scaling;
    gs_coordinates coordinates;
    double mean_y, mean_offset;
    gs_arena arena;
} gs_glm;

/* Copies the data to the device. Release the model even if this fails. */
gs_status gs_glm_init(gs_glm *model, const gs_glm_input *input, gs_call *call);
void gs_glm_release(gs_glm *model);

/* `count` natural parameter vectors, and an offset to use in place of the model's, or NULL. */
typedef struct {
    size_t count;
    const double *parameters;
    const gs_run *offset;
} gs_glm_query;

/* Each writes one result after another, for each vector. */
gs_status gs_glm_value_and_gradient(const gs_glm *model, gs_glm_query query, double *values,
                                    double *gradients, gs_call *call);
gs_status gs_glm_row_scores(const gs_glm *model, gs_glm_query query, double *scores, gs_call *call);
gs_status gs_glm_hessians(const gs_glm *model, gs_glm_query query, double *hessians, gs_call *call);

/* The log-likelihood in working coordinates. The model must outlast the target. */
gs_target gs_glm_target(const gs_glm *model);

#endif
