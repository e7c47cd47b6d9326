/* Sandwich standard errors, which do not rely on the family's variance function. Here each row is
 * on its own; for clusters, see cluster_sandwich.h. */
#ifndef GS_MODELS_GLM_FIT_SANDWICH_H
#define GS_MODELS_GLM_FIT_SANDWICH_H

#include "models/glm/fit/objective.h"
#include "models/glm/query.h"

typedef struct {
    /* Each row's squared score is divided by this power of 1 - leverage: 1 for HC2, 2 for HC3. */
    int leverage_power;
    bool skips_exact_rows; /* as in gs_query */
} gs_sandwich;

/* On entry, `u` is a matrix U for which U U' is the inverse of the information at
 * `objective->standardized`. U is replaced by C, where C C' is the sandwich covariance with no
 * small-sample correction. `hat` holds the coefficient blocks of a gs_hat. `min_ratio` receives
 * roughly the least ratio, over all directions, of the sandwich variance to the model-based
 * variance. */
gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *options,
                          const double *hat, double *u, double *min_ratio, gs_call *call);

#endif
