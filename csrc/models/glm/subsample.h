/* A small model of evenly spread tiles of a large one's rows, from which a fit finds a good start
 * at next to no cost. It answers as a part does, and its answers are scaled up to all the rows.
 * It has nothing to do with sampling the posterior, which posterior.h sets up. */
#ifndef GS_MODELS_GLM_SUBSAMPLE_H
#define GS_MODELS_GLM_SUBSAMPLE_H

#include "models/glm/input.h"

/* Whether a sample of that many rows is both cheap and large enough. */
bool gs_is_worth_subsampling(const gs_glm_design *design, size_t subsample_rows);

/* The number of tiles in the subsample of a model, or 0 if it should have none. A shard cannot tell
 * whether the whole model will want one, so it takes one whenever it can. */
size_t gs_subsample_tiles(const gs_glm_design *design, const gs_glm_input *input);

/* Changes a copy of a model's input to select that many tiles. What it points to is in `arena`. */
gs_status gs_select_subsample(gs_glm_input *input, const gs_glm_design *design,
                              const gs_row_data *row_data, size_t tiles, gs_arena *arena,
                              gs_call *call);

#endif
