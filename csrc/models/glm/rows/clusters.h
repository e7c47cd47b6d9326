/* The scores of clusters of rows. A cluster's score is the sum of its rows' weighted gradients, in
 * standardized coordinates.
 *
 * The device sums the dense columns. A cluster has few of a factor's levels, so its score is sparse
 * in the terms' columns. That part is summed on the host when it is asked for, and never stored. */
#ifndef GS_MODELS_GLM_ROWS_CLUSTERS_H
#define GS_MODELS_GLM_ROWS_CLUSTERS_H

#include "models/glm/query.h"

typedef struct {
    const int64_t *groups; /* NULL, or each row's cluster, numbered from 0 */
    size_t count;
    gs_shards shards;   /* for a model with shards, replaces `groups`, and answers GS_CLUSTERS */
    const double *meat; /* NULL, or the sum of the outer products of their scores */
} gs_clusters;

typedef struct gs_score_scratch gs_score_scratch;

typedef struct {
    const gs_glm *model;
    size_t count;                  /* of clusters */
    size_t predictors, components; /* that have scores (rows.h) */
    /* `width` sums for each cluster, and their positions in a standardized vector. */
    size_t width, *positions;
    double *dense;

    /* The rest is only for a design with terms. */
    double *row_scores;       /* for each row and predictor */
    uint32_t *starts, *order; /* the rows by cluster, as in design/sort.h */
    gs_stored_terms *chunks;  /* on the host */
    size_t chunk_count, chunk_rows;
    size_t factor_entries;     /* the most columns in which a row's factors have entries */
    gs_score_scratch *scratch; /* for each worker */
    gs_arena arena;
} gs_cluster_scores;

/* The scores are at the query's vector, or are those of its probe. The clusters must have `groups`.
 * Release the scores even if this fails. */
gs_status gs_cluster_scores_init(gs_cluster_scores *scores, const gs_glm *model,
                                 const gs_query *query, gs_clusters clusters, gs_call *call);
void gs_cluster_scores_release(gs_cluster_scores *scores);

/* The most entries that a cluster's score may have. */
size_t gs_cluster_entry_bound(const gs_cluster_scores *scores, size_t cluster);

/* Writes the entries of a cluster's score, the dense ones first, and returns their number. `worker`
 * is that of a gs_task. */
size_t gs_cluster_entries(const gs_cluster_scores *scores, size_t cluster, size_t worker,
                          int32_t *positions, double *values);

/* Writes a cluster's score as a standardized vector. */
void gs_cluster_score(const gs_cluster_scores *scores, size_t cluster, size_t worker,
                      double *vector);

/* Writes the scores of `count` clusters from `first` on, as the rows of a matrix. */
gs_status gs_cluster_score_rows(const gs_cluster_scores *scores, size_t first, size_t count,
                                double *rows, gs_call *call);

#endif
