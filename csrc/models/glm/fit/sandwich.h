/* Standard errors that do not rely on the family's variance. */
#ifndef GS_MODELS_GLM_FIT_SANDWICH_H
#define GS_MODELS_GLM_FIT_SANDWICH_H

#include "models/glm/fit/objective.h"
#include "models/glm/query.h"

typedef struct {
    /* Each row's squared score is divided by this power of 1 - leverage: 1 for HC2, 2 for HC3. */
    int leverage_power;
    bool skips_exact_rows; /* as in gs_query */
    const int64_t *groups; /* NULL, or each row's cluster, from 0 */
    size_t group_count;
    gs_shards clusters; /* in place of those for a model with parts: who answers GS_CLUSTERS */
} gs_sandwich;

/* Replaces U, the inverse root of the information at `objective->stored`, by a C whose C C' is the
 * sandwich, with no factor for small samples. `hat` is as in gs_glm_leverage. `min_ratio`
 * receives about the least ratio of the sandwich's variance to the information's, in any direction.
 */
gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *options,
                          const double *hat, double *u, double *min_ratio, gs_call *call);

/* The square R whose R'R sums the products of the clusters' scores, for a GS_CLUSTERS query. */
gs_status gs_glm_cluster_r_factor(const gs_glm *model, const gs_sandwich *options,
                                  const gs_query *query, double *r, gs_call *call);

#endif
