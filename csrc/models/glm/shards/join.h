/* Making one model of parts that are held elsewhere. It needs only a sketch of each, whose size
 * does not grow with the rows. */
#ifndef GS_MODELS_GLM_SHARDS_JOIN_H
#define GS_MODELS_GLM_SHARDS_JOIN_H

#include "models/glm/model.h"

size_t gs_sketch_size(const gs_glm *part);
void gs_sketch_write(const gs_glm *part, double *sketch);

typedef struct {
    const double *numbers;
    size_t size;
} gs_sketch;

/* `input` is as each part's was, but of its table only the number of columns is read. Release the
 * model even if this fails. */
gs_status gs_glm_join(gs_glm *model, const gs_glm_input *input, const gs_sketch *sketches,
                      size_t count, gs_parts parts, gs_call *call);

#endif
