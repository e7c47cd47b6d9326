/* Placing a GLM's priors, which are for user parameters, on optimizer coordinates. */
#ifndef GS_MODELS_GLM_PRIOR_MAP_H
#define GS_MODELS_GLM_PRIOR_MAP_H

#include "models/glm/coordinates.h"
#include "models/glm/priors.h"

/* Each array has an entry for each user parameter. If any cutpoint's prior is for positive values,
 * the first cutpoint's must be too. A cutpoint has no beta prior. Only a coefficient can be a
 * member of the horseshoe, and the horseshoe follows sigma only if there is one. */
typedef struct {
    const gs_prior *priors;
    /* True for an intercept or cutpoint whose prior is for the value that it would have if X were
     * centred at its means, as a default prior is. */
    const bool *at_means;
    const gs_horseshoe_prior *horseshoe; /* NULL unless some prior is GS_PRIOR_HORSESHOE */
} gs_glm_priors;

/* How many numbers a draw has: the user parameters, and then any horseshoe's tau and c. */
static inline size_t gs_glm_draw_size(const gs_glm *model, gs_glm_priors priors) {
    return gs_glm_size(model) + (priors.horseshoe ? GS_SHARED_SCALES : 0);
}

/* It points into itself, so it must not be moved. */
typedef struct {
    gs_coordinate_options options;
    gs_coordinates coordinates;
    gs_sparse quantities; /* from optimizer coordinates to what each prior is for */
    gs_priors priors;     /* for gs_posterior_target, with a likelihood over `coordinates` */
} gs_prior_map;

/* `priors` must outlive the map, which lives in `arena`. */
gs_status gs_prior_map_init(gs_prior_map *map, const gs_glm *model, gs_glm_priors priors,
                            gs_arena *arena, gs_call *call);

#endif
