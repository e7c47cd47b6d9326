/* The parameters that a path's searches move, and the maps from them.
 *
 * A search vector starts with the constants: each predictor's intercept, or the cutpoints. Then
 * each column of X has a standardized coefficient for each class. With a predictor for each class
 * the reference class comes last, as the penalty treats all alike (fit/penalty.h). Otherwise there
 * is one class.
 *
 * If there are constants, the columns are centred on their means, so that few are correlated with
 * the constants. An unpenalised dummy is not: if its level has no events, its curvature must be
 * free to vanish. */
#ifndef GS_MODELS_GLM_PATH_LAYOUT_H
#define GS_MODELS_GLM_PATH_LAYOUT_H

#include "models/glm/fit/objective.h"

typedef struct {
    const gs_glm *model;
    gs_objective objective; /* for its coordinates */
    size_t constants, classes, size;
    double *shifts;   /* the search's column is the stored column plus its shift */
    gs_target target; /* of search vectors; its functions are not to be called */
    gs_sparse to_standardized;
    double row_weight; /* the working weight of an average row */
    double *max_moves; /* as in gs_newton_options */
} gs_path_layout;

/* `means` are those of the stored columns. `weights` are the penalty's, or NULL. */
gs_status gs_path_layout_init(gs_path_layout *layout, const gs_glm *model, const double *means,
                              const double *weights, gs_arena *arena, gs_call *call);

/* The position of a column's first coefficient. */
static inline size_t gs_path_position(const gs_path_layout *layout, size_t column) {
    return layout->constants + column * layout->classes;
}

/* The map to standardized vectors, if both have only the selected columns. */
gs_status gs_path_map(const gs_path_layout *layout, gs_selection selection, gs_sparse *map,
                      gs_arena *arena, gs_call *call);

/* Writes the constants that fit y without X. `standardized` is scratch. */
void gs_path_start(const gs_path_layout *layout, double *standardized, double *point);

/* `aux` is the scalar auxiliary parameter, if the family has one. */
void gs_path_standardize(const gs_path_layout *layout, const double *point, double aux,
                         double *standardized);

/* Converts a standardized vector to a user vector. `optimizer` is scratch of the same size. */
void gs_path_to_user(const gs_path_layout *layout, const double *standardized, double *optimizer,
                     double *user_vector);

#endif
