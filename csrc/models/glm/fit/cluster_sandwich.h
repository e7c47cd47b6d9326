/* The sandwich covariance of a finished fit, for one numbering of its rows' clusters. */
#ifndef GS_MODELS_GLM_FIT_CLUSTER_SANDWICH_H
#define GS_MODELS_GLM_FIT_CLUSTER_SANDWICH_H

#include "models/glm/rows/clusters.h"

/* Whether a model is wide, and has terms. Its shards should then supply the meat. */
bool gs_has_sparse_scores(const gs_glm *model);

/* `parameters` is a user vector. `bread` is a square matrix U in user coordinates, for which U U'
 * is the model-based covariance at a dispersion of 1. `root` must be zeroed. It receives a square
 * C, for which C C' is the sandwich with no small-sample correction. `min_ratio` is as in
 * gs_glm_sandwich. For a model with shards, the clusters may have their `meat`. */
gs_status gs_glm_cluster_sandwich(const gs_glm *model, gs_clusters clusters,
                                  const double *parameters, const double *bread, double *root,
                                  double *min_ratio, gs_call *call);

/* Answers a GS_CLUSTERS query: the square R for which R'R is the sum of the outer products of the
 * clusters' scores. */
gs_status gs_glm_cluster_r_factor(const gs_glm *model, gs_clusters clusters, const gs_query *query,
                                  double *r, gs_call *call);

#endif
