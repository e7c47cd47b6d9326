/* Converting coefficients between a design's kept columns and its orthonormal basis. */
#ifndef GS_MODELS_CAR_BASIS_H
#define GS_MODELS_CAR_BASIS_H

#include "models/car/state.h"

/* `delta` has coordinates on the basis, minus those of the design's baseline. `kept` has the
 * coefficients of the kept columns, in the user's units. */
void gs_car_delta_to_kept(const gs_car_design *design, const double *delta, double *kept);
void gs_car_kept_to_delta(const gs_car_design *design, const double *kept, double *delta);

/* Adds to `coordinates` the fit of the kept columns from `first` up to, but not including,
 * `end`. */
void gs_car_add_fit(const gs_car_design *design, const double *kept, size_t first, size_t end,
                    double *coordinates);

#endif
