/* A large model's subsample: a small model made of evenly spread tiles of its rows. A fit finds a
 * good start from it at almost no cost. The subsample answers queries as a shard does, and its
 * answers are scaled up to all the rows. */
#ifndef GS_MODELS_GLM_SUBSAMPLE_H
#define GS_MODELS_GLM_SUBSAMPLE_H

#include "models/glm/input.h"

/* Whether a subsample of this many rows is both cheap enough and large enough. */
bool gs_is_worth_subsampling(const gs_glm_design *design, size_t subsample_rows);

/* The number of tiles in the subsample of a model, or 0 if it should have none. A shard cannot tell
 * whether the whole model will want one, so it takes one whenever it can. */
size_t gs_subsample_tiles(const gs_glm_design *design, const gs_glm_input *input);

/* Changes a copy of a model's input so that it selects `tiles` tiles. The new arrays that the input
 * points to are in `arena`. */
gs_status gs_select_subsample(gs_glm_input *input, const gs_glm_design *design,
                              const gs_row_data *row_data, size_t tiles, gs_arena *arena,
                              gs_call *call);

#endif
