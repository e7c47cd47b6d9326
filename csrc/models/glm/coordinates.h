/* The three ways of writing a GLM's parameters, and the maps between them.
 *
 *   natural  the user's: see model.h
 *   stored   the passes': a constant, then one coefficient per centred and scaled column
 *   working  the optimiser's and sampler's: natural ones, but as well conditioned as stored
 *
 * With an intercept, a working block is a stored one. Without one the stored constant is not free:
 * it is the sum of centre times coefficient. It then takes the place of the most off-centre column,
 * the pivot, and comes first. So a user's own column of ones serves just as an intercept does. An
 * ordinal model's working cutpoints take up the constant. */
#ifndef GS_MODELS_GLM_COORDINATES_H
#define GS_MODELS_GLM_COORDINATES_H

#include "models/glm/model.h"

#define GS_NO_INDEX SIZE_MAX

typedef struct {
    const bool *left_out; /* NULL, or for each parameter of a natural block: it is held at 0 */
    bool with_aux;
    /* Each working parameter is a multiple of one natural one, whatever that does to conditioning.
     */
    bool is_separable;
} gs_coordinate_options;

typedef struct {
    size_t size, block_size; /* of working vectors */
    gs_sparse to_standardized, to_user;
    size_t *position; /* of each natural parameter in a working vector, or GS_NO_INDEX */
    /* The natural parameter that moves all of the first predictor's rows alike, or GS_NO_INDEX, and
     * how far a unit of its working parameter moves them. */
    size_t intercept;
    double intercept_step;
    size_t pivot; /* in the first natural block, or GS_NO_INDEX */
} gs_coordinates;

gs_status gs_coordinates_init(gs_coordinates *coordinates, const gs_glm *model,
                              gs_coordinate_options options, gs_arena *arena, gs_call *call);

/* Moves a working vector to the one for a natural vector, but for the parameters left out. */
gs_status gs_coordinates_from_user(const gs_coordinates *coordinates, const double *user_vector,
                                   double *point, gs_call *call);

/* The intercept, or else the first constant column that is not 0, or else GS_NO_INDEX. */
size_t gs_glm_intercept_index(const gs_glm *model);

/* A column's mean. Its standard deviation, or the size of a constant, or 1 for zeros. */
double gs_column_mean(const gs_scaling *column);
double gs_column_spread(const gs_scaling *column);

#endif
