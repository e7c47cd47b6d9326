/* Visiting a model's row chunks, with each one on the device while it is visited. */
#ifndef GS_MODELS_GLM_VISIT_H
#define GS_MODELS_GLM_VISIT_H

#include "models/glm/model.h"

/* `chunk` is a model of that chunk's rows alone, whose design has buffers. Its scaling and its
 * summary are still those of all the rows. `first` is the index of its first row in the model being
 * visited. */
typedef gs_status gs_glm_visitor(void *context, const gs_glm *chunk, size_t first, gs_call *call);

/* Visits the chunks in order, on the calling thread. Meanwhile another thread loads the next
 * streaming chunk. Visiting a model that is itself a chunk visits just that chunk. It fails for a
 * model with shards. */
gs_status gs_glm_visit(const gs_glm *model, gs_glm_visitor *visit, void *context, gs_call *call);

/* Fails if the model streams from a file that has changed. The check takes one pass over the
 * data. */
gs_status gs_glm_check_file(const gs_glm *model, gs_call *call);

#endif
