/* Columns that add only a null direction, which is a direction in which the field's prior is flat.
 * Examples are an intercept, a trend under a second-order walk, the last of a full set of dummies,
 * and the last gap of a component that has no data. */
#ifndef GS_MODELS_CAR_NULL_DIRECTIONS_H
#define GS_MODELS_CAR_NULL_DIRECTIONS_H

#include "models/car/columns.h"
#include "models/car/point.h"

/* Sets the model's `null_fit` and `is_unidentified`. Call it before the design is built, while
 * `is_informative` is 0 only for the null modes. */
void gs_car_find_null_directions(gs_workspace *w, gs_car *model, const gs_car_columns *columns,
                                 const double *is_informative);

/* Copies the design's entries in the null modes. Call it after the design is built. */
void gs_car_copy_null_rows(gs_workspace *w, gs_car *model);

/* Whether a column of X adds only a null direction. */
bool gs_car_is_null_direction(const gs_car *model, size_t column);

/* Writes a row for each draw, with a coefficient for each column of X. An aliased column gets
 * NaN. */
void gs_car_coefficients(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                         double *coefficients);

#endif
