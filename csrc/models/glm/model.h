/* A generalised linear model. It never changes once made, so any number of threads may share it. */
#ifndef GS_MODELS_GLM_MODEL_H
#define GS_MODELS_GLM_MODEL_H

#include "linalg/host/sparse.h"
#include "models/glm/data/row_chunks.h"
#include "models/glm/data/summary.h"
#include "models/glm/input.h"
#include "models/glm/saturated.h"

/* Takes one answer to a question. */
typedef gs_status gs_receiver(void *sink, const double *answer, gs_call *call);

/* How a model reaches rows that it does not hold. `ask` has each part answer a question of
 * parts/question.h, and hands on the answers in the parts' order. Each has `answer_size` numbers.
 */
typedef struct {
    gs_status (*ask)(void *context, const double *message, size_t size, size_t answer_size,
                     gs_receiver *receive, void *sink, gs_call *call);
    void *context;
} gs_shards;

/* It holds its rows in blocks, or has them in parts elsewhere, or else is itself one block of
 * another model (visit.h). Copying the struct shares the data, so a fit can set the
 * barrier (`design.setting`) in a copy of its own. */
typedef struct gs_glm {
    gs_glm_design design;
    bool intercept;
    gs_scaling *scaling;
    gs_row_data row_data; /* with parts, only the unit of the weights */
    gs_data_summary summary;
    gs_saturated saturated;
    gs_sparse to_standardized; /* from natural vectors */
    gs_row_chunks chunks;
    bool has_other_offset; /* `sides` has an offset that the resident blocks do not hold */
    gs_shards shards;
    struct gs_glm *subsample; /* NULL, or a model of a few of the rows (sample.h) */
    size_t subsample_rows;    /* that answer a sampled query: all, if there is no sample */
    gs_arena arena;
} gs_glm;

/* Copies the data to the device, as far as it fits. Release the model even if this fails. */
gs_status gs_glm_init(gs_glm *model, const gs_glm_input *input, gs_call *call);
void gs_glm_release(gs_glm *model);

/* The steps of gs_glm_hold that read no rows, which a model of parts takes too. The first needs
 * only the table's shape, the second the summary, and the last the scaling. */
gs_status gs_glm_describe(gs_glm *model, const gs_glm_input *input, gs_call *call);
void gs_glm_choose_centres(gs_glm *model);
gs_status gs_glm_map_to_standardized(gs_glm *model, gs_call *call);

/* A copy of the model that shares its data but has another offset, or the same if that is NULL.
 * Free the copy's arena, even if this fails. */
gs_status gs_glm_with_offset(const gs_glm *model, const gs_run *offset, gs_glm *copy,
                             gs_call *call);

/* A natural vector is the user's: for each predictor a block of the intercept, if any, and the
 * columns' coefficients, and then the extras. */
static inline size_t gs_glm_coef_block_size(const gs_glm *model) {
    return model->design.columns + model->intercept;
}

static inline size_t gs_glm_size(const gs_glm *model) {
    return model->to_standardized.inputs;
}

/* Of a stored vector, or 1 if the family has none. */
static inline double gs_glm_scalar_aux(const gs_glm *model, const double *standardized) {
    return gs_has_scalar_aux(model->design.family)
               ? standardized[gs_glm_coefficient_count(&model->design)]
               : 1;
}

#endif
