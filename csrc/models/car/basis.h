/* Converting coefficients between a design's kept columns and its orthonormal basis. */
#ifndef GS_MODELS_CAR_BASIS_H
#define GS_MODELS_CAR_BASIS_H

#include "models/car/state.h"

/* `departure` is on the basis, and is measured from the design's start. `kept` is for the kept
 * columns, in the user's units. */
void gs_car_to_kept(const gs_car_design *design, const double *departure, double *kept);
void gs_car_to_departure(const gs_car_design *design, const double *kept, double *departure);

/* The coordinates of what the kept columns from `first` to `end` fit. They are added. */
void gs_car_add_fit(const gs_car_design *design, const double *kept, size_t first, size_t end,
                    double *coordinates);

#endif
