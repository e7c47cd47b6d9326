/* The search of a lasso or elastic-net fit that forms no matrix (matrix_free.h). */
#ifndef GS_MODELS_GLM_FIT_LASSO_SEARCH_H
#define GS_MODELS_GLM_FIT_LASSO_SEARCH_H

#include "models/glm/fit/penalty.h"
#include "models/glm/fit/search.h"

/* Whether a lasso fit of this model is quicker without a matrix. */
bool gs_prefers_matrix_free(const gs_glm *model);

typedef struct {
    gs_penalty_options penalty;
    const double *start; /* NULL, or a user vector near the maximum */
    bool searches_aux;
} gs_lasso_search_options;

/* The search needs its objective and its options. This sets its maximum, its outcome and its
 * `own_factor`, of which only the diagonals can be used afterwards. They are allocated in
 * `arena`. */
gs_status gs_search_matrix_free(gs_glm_search *search, gs_lasso_search_options options, double *edf,
                                gs_arena *arena, gs_call *call);

#endif
