/* Sandwich standard errors, which do not rely on the family's variance function. Here each row is
 * on its own; for clusters, see cluster_sandwich.h. */
#ifndef GS_MODELS_GLM_FIT_SANDWICH_H
#define GS_MODELS_GLM_FIT_SANDWICH_H

#include "models/glm/factor.h"

typedef struct {
    /* Each row's squared score is divided by this power of 1 - leverage: 1 for HC2, 2 for HC3. */
    int leverage_power;
    bool skips_exact_rows; /* as in gs_query */
} gs_sandwich;

/* `scores` is GS_SCORE_PRODUCTS at the estimates, and `information` is factored there. This makes a
 * root C in `arena`, where C C' is the sandwich covariance with no small-sample correction.
 * `min_ratio` receives roughly the least ratio, over all directions, of the sandwich variance to
 * the model-based variance. */
gs_status gs_glm_sandwich(gs_information_matrix scores, const gs_sandwich *options, gs_hat hat,
                          const gs_factorisation *information, gs_root *root, double *min_ratio,
                          gs_arena *arena, gs_call *call);

#endif
