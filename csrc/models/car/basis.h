/* Converting coefficients between a design's kept columns and its orthonormal basis. See
 * gs_car_design in state.h. */
#ifndef GS_MODELS_CAR_BASIS_H
#define GS_MODELS_CAR_BASIS_H

#include "models/car/state.h"

/* These two convert between two forms of one fit. `delta` is its coordinates on the basis, minus
 * those of the design's baseline. `kept` is the coefficients of the kept columns, in the user's
 * units. */
void gs_car_delta_to_kept(const gs_car_design *design, const double *delta, double *kept);
void gs_car_kept_to_delta(const gs_car_design *design, const double *kept, double *delta);

/* Multiplies the kept columns from `first` to `end` - 1 by their coefficients in `kept`, and adds
 * the result to `coordinates`, which are on the basis. */
void gs_car_add_fit(const gs_car_design *design, const double *kept, size_t first, size_t end,
                    double *coordinates);

#endif
