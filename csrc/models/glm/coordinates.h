/* The three coordinate systems for a GLM's parameters, and the maps between them.
 *
 *   user          the coefficients of the user's columns, as in model.h
 *   standardized  what the passes take: a constant, then a coefficient for each stored column
 *   optimizer     what the optimiser and the sampler move: one for each free user parameter,
 *                 and as well conditioned as the standardized ones
 *
 * With an intercept, optimizer coordinates are the standardized ones. Without an intercept, the
 * standardized constant is not free: it equals the sum of centre * coefficient. Optimizer
 * coordinates then put that constant first, and drop the coefficient of the pivot: the column whose
 * centre is furthest from 0, relative to its spread. An intercept counts as a pivot. So a user's
 * own column of ones works just as an intercept does. In a model with cutpoints, the cutpoints
 * absorb the constant. */
#ifndef GS_MODELS_GLM_COORDINATES_H
#define GS_MODELS_GLM_COORDINATES_H

#include "models/glm/model.h"

#define GS_NO_INDEX SIZE_MAX

typedef struct {
    /* NULL, or for each parameter of a user's coefficient block, whether it is fixed at 0. */
    const bool *left_out;
    bool with_aux;
    /* Makes each optimizer parameter a multiple of one user parameter, however bad that is for the
     * conditioning. There is then no pivot. */
    bool is_separable;
} gs_coordinate_options;

typedef struct {
    size_t size, block_size; /* of an optimizer vector, and of one of its coefficient blocks */
    gs_sparse to_standardized, to_user;
    size_t *position; /* of each user parameter in an optimizer vector, or GS_NO_INDEX */
    /* The index of the user parameter that acts as the first predictor's intercept, or GS_NO_INDEX.
     * `intercept_step` is how far a unit of its optimizer parameter moves the linear predictor. */
    size_t intercept;
    double intercept_step;
    size_t pivot; /* the pivot's index in a user's coefficient block, or GS_NO_INDEX */
} gs_coordinates;

gs_status gs_coordinates_init(gs_coordinates *coordinates, const gs_glm *model,
                              gs_coordinate_options options, gs_arena *arena, gs_call *call);

/* Changes `point` to the optimizer vector that corresponds to a user vector. Parameters that are
 * left out are ignored. */
gs_status gs_coordinates_from_user(const gs_coordinates *coordinates, const double *user_vector,
                                   double *point, gs_call *call);

/* The index of the intercept, or else of the first non-zero constant column, or else
 * GS_NO_INDEX. */
size_t gs_glm_intercept_index(const gs_glm *model);

/* A column's mean and spread on the user's scale. The spread is the standard deviation. For a
 * constant column it is the absolute value, or 1 if that is 0. */
double gs_column_mean(const gs_scaling *column);
double gs_column_spread(const gs_scaling *column);

#endif
