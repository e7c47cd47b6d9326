/* Putting a query (query.h) to a model, and answering a query as a shard of another model
 * (shards/message.h). The two share a file because a subsample answers as a shard does, and a shard
 * may have a subsample. */
#ifndef GS_MODELS_GLM_ASK_H
#define GS_MODELS_GLM_ASK_H

#include "models/glm/shards/message.h"

/* Writes the gs_answer_size numbers of the answer. */
gs_status gs_glm_ask(const gs_glm *model, const gs_query *query, double *answer, gs_call *call);

static inline gs_status gs_glm_ask_totals(const gs_glm *model, size_t count,
                                          const double *standardized, double *totals,
                                          gs_call *call) {
    return gs_glm_ask(model,
                      &(gs_query){.kind = GS_TOTALS, .count = count, .standardized = standardized},
                      totals, call);
}

/* Computes the query's information matrix, in the coordinates that `to_standardized` maps from. */
gs_status gs_glm_information(const gs_glm *model, const gs_query *query,
                             const gs_sparse *to_standardized, double *matrix, gs_call *call);

/* Answers any kind of query but GS_CLUSTERS. An R factor comes back as a square matrix with the
 * right R'R, but it is no longer triangular. */
gs_status gs_shard_answer(const gs_glm *shard, const gs_message *message, double *answer,
                          gs_call *call);

/* Adds the scores of the shard's rows to their clusters' sums, as in rows/clusters.h. `sums` must
 * be zeroed. A cluster may span several shards, so the caller adds up the shards' sums before it
 * factors them. */
gs_status gs_shard_clusters(const gs_glm *shard, const gs_message *message, const int64_t *groups,
                            size_t group_count, double *sums, gs_call *call);

/* Converts a gs_hat from the whole model's standardization to the shard's. */
gs_status gs_shard_hat(const gs_glm *shard, const double *standardization, gs_hat hat,
                       double *coef_blocks, gs_call *call);

#endif
