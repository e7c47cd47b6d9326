/* A generalised linear model. It never changes once made, so any number of threads may share it. */
#ifndef GS_MODELS_GLM_MODEL_H
#define GS_MODELS_GLM_MODEL_H

#include "linalg/host/sparse.h"
#include "models/glm/data/row_chunks.h"
#include "models/glm/data/summary.h"
#include "models/glm/input.h"
#include "models/glm/saturated.h"

/* Receives one shard's answer to a message. */
typedef gs_status gs_receiver(void *sink, const double *answer, gs_call *call);

/* How a model reaches rows that are held elsewhere. `ask` sends a message (shards/message.h) to
 * every shard, and passes each answer to `receive`, in the shards' order. An answer has
 * `answer_size` numbers. */
typedef struct {
    gs_status (*ask)(void *context, const double *message, size_t size, size_t answer_size,
                     gs_receiver *receive, void *sink, gs_call *call);
    void *context;
} gs_shards;

/* A model holds its rows in row chunks, or has them in shards elsewhere, or is itself one row chunk
 * of another model (visit.h). Copying the struct shares the data. A fit that needs a barrier
 * (fit/search.c) sets `design.row_parameter` in such a copy. */
typedef struct gs_glm {
    gs_glm_design design;
    bool intercept;
    bool has_terms; /* the design has terms (design/terms.h), or those of its shards do */
    gs_scaling *scaling;
    gs_row_data row_data; /* a model with shards uses only its `weight_unit` */
    gs_data_summary summary;
    gs_saturated saturated;
    gs_sparse to_standardized; /* from user vectors */
    gs_row_chunks chunks;
    bool has_other_offset; /* the offset in `row_data` differs from that on the device */
    bool shares_chunks;    /* of the chunks' buffers, it owns only the folds (folds.h) */
    gs_shards shards;
    struct gs_glm *subsample; /* NULL, or a model of a few of the rows (subsample.h) */
    /* The number of rows that answer a query with `uses_subsample`; all the rows if there is no
     * subsample. */
    size_t subsample_rows;
    gs_arena arena;
} gs_glm;

/* Copies as much of the data to the device as fits. Release the model even if this fails. */
gs_status gs_glm_init(gs_glm *model, const gs_glm_input *input, gs_call *call);
void gs_glm_release(gs_glm *model);

/* The steps of gs_glm_init that read no rows. gs_glm_join also calls them, to make a model with
 * shards. gs_glm_describe needs only the table's dimensions. gs_glm_choose_centres, which centres y
 * and the offset, needs the summary. gs_glm_map_to_standardized needs the scaling. */
gs_status gs_glm_describe(gs_glm *model, const gs_glm_input *input, gs_call *call);
void gs_glm_choose_centres(gs_glm *model);
gs_status gs_glm_map_to_standardized(gs_glm *model, gs_call *call);

/* Makes a copy of the model that shares its data but has another offset. If `offset` is NULL, the
 * copy keeps the model's. Free the copy's arena, even if this fails. */
gs_status gs_glm_with_offset(const gs_glm *model, const gs_run *offset, gs_glm *copy,
                             gs_call *call);

/* A user vector has a coefficient block for each linear predictor, then the auxiliary parameters. A
 * block is the intercept, if there is one, then a coefficient for each column of X. */
static inline size_t gs_glm_coef_block_size(const gs_glm *model) {
    return model->design.columns + model->intercept;
}

static inline size_t gs_glm_size(const gs_glm *model) {
    return model->to_standardized.inputs;
}

/* The scalar auxiliary parameter in a standardized vector, or 1 if the family has none. */
static inline double gs_glm_scalar_aux(const gs_glm *model, const double *standardized) {
    return gs_has_scalar_aux(model->design.family)
               ? standardized[gs_glm_coefficient_count(&model->design)]
               : 1;
}

/* For comparing the costs of methods, in multiplications within a matrix product: a pass costs
 * GS_PASS_COST times a row's width, as it is bound by the speed of memory. A row's entries in the
 * terms cost about as much as its row function. */
enum { GS_PASS_COST = 15 };

static inline double gs_glm_row_width(const gs_glm *model) {
    const gs_glm_design *design = &model->design;
    size_t dense_count = model->has_terms && !design->terms ? 0 : gs_glm_dense_count(design);
    return (double)(design->predictors * (dense_count + GS_ROW_COST));
}

#endif
