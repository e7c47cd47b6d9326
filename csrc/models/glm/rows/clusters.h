/* The scores of clusters of rows. */
#ifndef GS_MODELS_GLM_ROWS_CLUSTERS_H
#define GS_MODELS_GLM_ROWS_CLUSTERS_H

#include "models/glm/query.h"

/* Adds each row's weighted gradient, at the query's vector, to its cluster's gradient in `sums`.
 * `groups` numbers the rows' clusters from 0. */
gs_status gs_glm_add_clusters(const gs_glm *model, const gs_query *query, const int64_t *groups,
                              double *sums, gs_call *call);

#endif
