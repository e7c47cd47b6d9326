/* Combining the answers to a query from a model's row chunks, or from its shards. They are combined
 * in a fixed order, so the result is reproducible. */
#ifndef GS_MODELS_GLM_GATHER_H
#define GS_MODELS_GLM_GATHER_H

#include "models/glm/query.h"

/* Answers the query from all the rows, whether or not the query would accept the subsample. */
gs_status gs_glm_gather(const gs_glm *model, const gs_query *query, double *answer, gs_call *call);

#endif
