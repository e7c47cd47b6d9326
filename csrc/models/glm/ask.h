/* Asking a model a query, and answering one as a shard of another model. The two call each other: a
 * subsample answers as a shard does, and a shard may have a subsample. */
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

/* The matrix, pulled through a map to stored vectors. */
gs_status gs_glm_information(const gs_glm *model, const gs_query *query,
                             const gs_sparse *to_standardized, double *matrix, gs_call *call);

/* For any kind but GS_CLUSTERS. A triangle comes back as a full square with the same R'R. */
gs_status gs_shard_answer(const gs_glm *shard, const gs_message *message, double *answer,
                          gs_call *call);

/* The scores of the part's share of each cluster, as in rows/clusters.h. `sums` comes zeroed. Since
 * a cluster may span parts, whoever asks adds these up before it finds their triangle. */
gs_status gs_shard_clusters(const gs_glm *shard, const gs_message *message, const int64_t *groups,
                            size_t group_count, double *sums, gs_call *call);

/* Maps a hat from the frame to the part's own. */
gs_status gs_shard_hat(const gs_glm *shard, const double *standardization, gs_hat hat,
                       double *coef_blocks, gs_call *call);

#endif
