/* Sandwich covariances of a fit with absorbed effects. With the effects absorbed from X, the
 * slopes' block of the full sandwich is the sandwich of that X alone. */
#ifndef GS_MODELS_GLM_ABSORB_SANDWICH_H
#define GS_MODELS_GLM_ABSORB_SANDWICH_H

#include "models/glm/absorb/sorted_rows.h"

/* What a fit leaves behind. It never changes, and keeps no pointer into the model. A zeroed struct
 * may be released. */
typedef struct {
    gs_sorted_rows rows; /* a row's scores are its entry of `scores` times its row of X */
    size_t size;         /* of a user vector */
    /* U, for which U U' is the inverse of the information of the sorted X. */
    double *root;
    /* `size` rows: U in user coordinates, scaled to go with the stored y and weights. */
    double *user_root;
} gs_absorbed_scores;

/* Writes a square C in user coordinates, for which C C' is the sandwich with no small-sample
 * correction. `clusters` is NULL to make each row a cluster. Its codes are in the model's order,
 * and are checked as in design/levels/codes.h. */
gs_status gs_absorbed_sandwich(const gs_absorbed_scores *scores, const gs_coded *clusters,
                               double *root, gs_call *call);

/* The same, with the levels of one of the absorbed factors as the clusters. */
gs_status gs_absorbed_factor_sandwich(const gs_absorbed_scores *scores, size_t factor, double *root,
                                      gs_call *call);

#endif
