/* The fixed effects of a mixed model, in the order of its grouping.
 *
 * The fit moves the coefficients away from their start, in *working* coordinates. The first are
 * *sparse*: each is one stored column of a large factor. The others are *dense*: each is a
 * combination of columns, whose values are kept for every row. A column that nearly depends on the
 * others is replaced by its residual, so the cross products lose few digits. */
#ifndef GS_MODELS_GLMM_FIXED_H
#define GS_MODELS_GLMM_FIXED_H

#include "design/groups/grouping.h"
#include "design/levels/row_matrix.h"
#include "models/glm/coordinates.h"

typedef struct {
    const gs_term *term;
    gs_row_factor factor;
    gs_cells cells;
} gs_fixed_factor;

/* A zeroed struct may be released. */
typedef struct {
    const gs_glm *model;
    const gs_grouping *z;
    gs_store store, dense_store;
    gs_coordinates coordinates; /* with any cutpoints, but with no other auxiliary parameter */
    size_t count, sparse, dense;

    size_t *sparse_columns; /* each sparse coordinate's column of X */
    size_t *sparse_places;  /* each column's sparse coordinate, or GS_NO_INDEX */
    size_t factor_count;
    gs_fixed_factor *factors;

    double *directions; /* a row for each dense coordinate, in optimizer coordinates */
    gs_row_matrix x;

    double *standardized; /* the start */
    gs_buffer start;      /* its linear predictor, with the offset */
} gs_fixed;

/* `start` is a user vector, and the coefficients that the options leave out stay there. Release the
 * struct even if this fails. */
gs_status gs_fixed_init(gs_fixed *fixed, const gs_glm *model, const gs_grouping *z,
                        const double *start, gs_coordinate_options options, gs_call *call);
void gs_fixed_release(gs_fixed *fixed);

/* Fills `x`, for the working coordinates as they are. At first each is one optimizer coordinate. */
gs_status gs_store_dense_columns(gs_fixed *fixed, gs_call *call);

/* Settles the working coordinates. Until then, `change` must be NULL below. `weights` is as the
 * `working` of pass.h, here and below. `gram` receives X'WX. */
gs_status gs_condition_fixed(gs_fixed *fixed, gs_buffer weights, double *gram, gs_call *call);

/* Writes the linear predictor after a change of the coefficients, which may be NULL. */
gs_status gs_fixed_predictor(const gs_fixed *fixed, const double *change, gs_buffer predictor,
                             gs_call *call);

/* Compute X'v and X'WX, in working coordinates. */
gs_status gs_project_fixed(const gs_fixed *fixed, gs_buffer v, double *sums, gs_call *call);
gs_status gs_fixed_gram(const gs_fixed *fixed, gs_buffer weights, double *gram, gs_call *call);

/* Converts a change of the coefficients, and of any cutpoints after them, to that of a user vector.
 * `scratch` has room for one. */
void gs_fixed_to_user(const gs_fixed *fixed, const double *change, double *user, double *scratch);

/* The log of that map's determinant, for the free coefficients. */
double gs_fixed_log_jacobian(const gs_fixed *fixed);

static inline gs_row_columns gs_dense_columns(const gs_fixed *fixed) {
    return (gs_row_columns){fixed->x.buffer, fixed->dense, 0, fixed->dense};
}

/* The place of a column of X in a user vector. */
static inline size_t gs_user_index(const gs_fixed *fixed, size_t column) {
    return column + fixed->model->intercept;
}

/* The place of a column of X in an optimizer vector, or GS_NO_INDEX. */
static inline size_t gs_column_position(const gs_fixed *fixed, size_t column) {
    return fixed->coordinates.position[gs_user_index(fixed, column)];
}

#endif
