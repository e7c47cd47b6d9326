/* Sandwich standard errors, which do not rely on the family's variance function. */
#ifndef GS_MODELS_GLM_FIT_SANDWICH_H
#define GS_MODELS_GLM_FIT_SANDWICH_H

#include "models/glm/fit/objective.h"
#include "models/glm/query.h"

typedef struct {
    /* Each row's squared score is divided by this power of 1 - leverage: 1 for HC2, 2 for HC3. */
    int leverage_power;
    bool skips_exact_rows; /* as in gs_query */
    const int64_t *groups; /* NULL, or each row's cluster, numbered from 0 */
    size_t group_count;
    /* For a model with shards, this replaces `groups`. It answers GS_CLUSTERS. */
    gs_shards clusters;
} gs_sandwich;

/* On entry, `u` is a matrix U for which U U' is the inverse of the information at
 * `objective->standardized`. U is replaced by C, where C C' is the sandwich covariance with no
 * small-sample correction. `hat` holds the coefficient blocks of a gs_hat. `min_ratio` receives
 * roughly the least ratio, over all directions, of the sandwich variance to the model-based
 * variance. */
gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *options,
                          const double *hat, double *u, double *min_ratio, gs_call *call);

/* Answers a GS_CLUSTERS query: the square R for which R'R is the sum of the outer products of the
 * clusters' scores. */
gs_status gs_glm_cluster_r_factor(const gs_glm *model, const gs_sandwich *options,
                                  const gs_query *query, double *r, gs_call *call);

#endif
