/* Every column that a CAR model might fit, in the modes: an indicator for each gap, a constant, X's
 * columns, and then y. */
#ifndef GS_MODELS_CAR_COLUMNS_H
#define GS_MODELS_CAR_COLUMNS_H

#include "models/car/state.h"

typedef struct {
    size_t gaps, *gap_cells;
    size_t constant, first_x, outcome; /* their places */
    gs_matrix residuals;               /* what the earlier kept columns leave of each */
    double *least;                     /* a shorter part of a column is taken for rounding */
    gs_span span;                      /* outside the null space */
} gs_car_columns;

gs_car_columns gs_car_sift_columns(gs_workspace *w, const gs_car *model,
                                   const gs_car_sources *sources, gs_matrix mask);

#endif
