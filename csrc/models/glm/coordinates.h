/* The three ways of writing a GLM's coefficients, and the maps between them.
 *
 *   natural  the user's: the intercept, if any, then one per column of X
 *   stored   the passes': a constant, then one per centred and scaled column
 *   working  the optimiser's and sampler's: as many as natural, and as well conditioned as stored
 *
 * With an intercept, working is stored. Without one the stored constant is not free: it is the sum
 * of centre times coefficient. It then takes the place of the most off-centre column, the pivot,
 * and comes first. So a user's own column of ones serves just as an intercept does. */
#ifndef GS_MODELS_GLM_COORDINATES_H
#define GS_MODELS_GLM_COORDINATES_H

#include "linalg/map.h"
#include "models/glm/scaling.h"

typedef struct {
    size_t size; /* of natural and working vectors */
    gs_map natural_to_stored, working_to_stored, working_to_natural;
    size_t *place;  /* of each natural parameter in a working vector */
    bool has_level; /* the pivot is the intercept or a constant column */
} gs_coordinates;

/* The natural parameter that the pivot is, or `size` if no column is off centre. */
static inline size_t gs_pivot(const gs_coordinates *coordinates) {
    return coordinates->working_to_natural.dense;
}

gs_status gs_coordinates_init(gs_coordinates *coordinates, const gs_scaling *scaling,
                              size_t columns, bool intercept, gs_arena *arena, gs_call *call);

#endif
