/* Going through a model's blocks, with each on the device in its turn. */
#ifndef GS_MODELS_GLM_VISIT_H
#define GS_MODELS_GLM_VISIT_H

#include "models/glm/model.h"

/* `block` is a model of those rows alone, whose design has its buffers. The scaling and the
 * summary are still those of all the rows. `first` is its first row among those being visited. */
typedef gs_status gs_glm_visitor(void *context, const gs_glm *chunk, size_t first, gs_call *call);

/* In order, on the calling thread. While one block is visited, another thread loads the next that
 * streams. A block is its own only block, and a model with parts has none. */
gs_status gs_glm_visit(const gs_glm *model, gs_glm_visitor *visit, void *context, gs_call *call);

/* Fails if the model streams from a file that has changed. That takes a pass. */
gs_status gs_glm_check_file(const gs_glm *model, gs_call *call);

#endif
