/* The null space of the field's precision matrix, in the cells.
 *
 * It is the Kronecker product of the axes' null spaces. A *block* is a set of cells that has one
 * connected component of each graph, and the null space has `width` orthonormal vectors within each
 * block. A field's *null coordinates* are its coefficients on those vectors. */
#ifndef GS_MODELS_CAR_SPARSE_NULL_SPACE_H
#define GS_MODELS_CAR_SPARSE_NULL_SPACE_H

#include "models/car/state.h"

typedef struct {
    size_t cells, blocks, width; /* `width` is 0 if there is no null space */
    uint32_t *block_of;
    double *vectors;  /* `width` entries for each cell */
    double *inverses; /* for each block, the pseudo-inverse of the observed cells' Gram matrix */
    /* A pin is a gap at which the field is held fixed. There is one for each null direction that
     * no observation determines. */
    size_t pin_count, *pins;
} gs_car_null_space;

/* `weights` is 0 at the gaps. Marks the cells that the data leave undetermined. The arrays
 * belong to the workspace. */
gs_car_null_space gs_car_find_null_space(gs_workspace *w, const gs_car *model,
                                         const gs_car_data *data, const double *weights,
                                         bool *is_unidentified);

/* `column` has a value for each cell, which is 0 at the gaps, and then null coordinates. Moves the
 * observed cells' least-squares fit by the null space into those coordinates. */
void gs_car_remove_null(gs_workspace *w, const gs_car_null_space *null, const double *weights,
                        double *column);

/* Adds the field that has these null coordinates to `field`, whose entries are `step` apart. */
void gs_car_add_null(const gs_car_null_space *null, const double *coordinates, double *field,
                     size_t step);

#endif
