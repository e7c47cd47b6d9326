/* What a GLM is made from. */
#ifndef GS_MODELS_GLM_INPUT_H
#define GS_MODELS_GLM_INPUT_H

#include "models/glm/data/row_chunks.h"

typedef struct {
    gs_device *device;
    const gs_family *family;
    gs_dtype storage; /* a floating type */
    bool intercept;   /* false for an ordinal model */
    size_t classes;   /* if the family has them */
    double power;     /* Tweedie's */
    gs_table x;
    const gs_run *row_data[GS_DATA_COUNT]; /* trials must be there if the family has them */
    const gs_placement *placement;         /* NULL for X in memory, and no limit */
    bool is_shard;           /* of a larger model, so it may have no row that counts */
    bool scales_by_all_rows; /* even those that do not count, as version 1's checkpoints need */
} gs_glm_input;

#endif
