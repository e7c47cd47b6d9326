/* Making one model from shards that are held elsewhere. Joining needs only a summary of each shard,
 * whose size does not grow with the rows. */
#ifndef GS_MODELS_GLM_SHARDS_JOIN_H
#define GS_MODELS_GLM_SHARDS_JOIN_H

#include "models/glm/model.h"

size_t gs_shard_summary_size(const gs_glm *shard);
void gs_shard_summary_write(const gs_glm *shard, double *summary);

typedef struct {
    const double *numbers;
    size_t size;
} gs_shard_summary;

/* `input` is as it was for each shard, but of its table only the number of columns is read. Release
 * the model even if this fails. */
gs_status gs_glm_join(gs_glm *model, const gs_glm_input *input, const gs_shard_summary *summaries,
                      size_t count, gs_shards shards, gs_call *call);

#endif
