/* Columns that add nothing outside the null space: a level, a trend, the last of a set of dummies,
 * or the last gap of a component that has no data. */
#ifndef GS_MODELS_CAR_NULL_DIRECTIONS_H
#define GS_MODELS_CAR_NULL_DIRECTIONS_H

#include "models/car/columns.h"
#include "models/car/point.h"

/* Before the design is made. `informs` is 0 for the null modes. */
void gs_car_find_levels(gs_workspace *w, gs_car *model, const gs_car_columns *columns,
                        const double *informs);

/* After the design is made: keeps its columns' entries in the null modes. */
void gs_car_keep_null_rows(gs_workspace *w, gs_car *model);

/* Whether a column of X is one of these. */
bool gs_car_is_level(const gs_car *model, size_t column);

/* A row for each draw, of a coefficient for each column of X. An aliased column has NaN. */
void gs_car_coefficients(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                         double *coefficients);

#endif
