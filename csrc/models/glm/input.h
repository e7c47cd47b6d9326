/* What a GLM is made from. */
#ifndef GS_MODELS_GLM_INPUT_H
#define GS_MODELS_GLM_INPUT_H

#include "models/glm/data/row_chunks.h"

typedef struct {
    gs_device *device;
    const gs_family *family;
    gs_dtype storage; /* a floating type */
    bool intercept;   /* must be false for a family with cutpoints */
    size_t classes;   /* if the family has them */
    double power;     /* of the variance function, if the family takes one */
    /* `x` counts and names all the columns, but holds the values of the dense ones alone. */
    gs_table x;
    gs_terms_input terms;
    /* Any but y may be NULL. The trials must be given if and only if the family has them. */
    const gs_run *row_data[GS_DATA_COUNT];
    const gs_placement *placement; /* NULL means that X is in memory, with no memory limit */
    bool is_shard; /* the model is a shard of a larger one, so it may have no active row */
    /* Let rows with no weight or no trials affect the columns' scaling too, as checkpoints of
     * version 1 need. */
    bool scales_by_all_rows;
} gs_glm_input;

#endif
