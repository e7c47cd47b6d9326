/* Proving a bound on the posterior over one box, from its values at the corners and the centre. */
#ifndef GS_MODELS_CAR_SAMPLER_BOUND_H
#define GS_MODELS_CAR_SAMPLER_BOUND_H

#include "models/car/density.h"
#include "models/car/sampler/box.h"

typedef struct {
    gs_car_piece piece;
    double log_true_mass; /* an estimate, which errs on the low side */
    size_t axis;          /* where a cut should gain most */
    uint32_t corner[GS_CAR_MAX_CORNERS];
} gs_car_box;

/* The piece comes with a bound, which may be infinite, and keeps it if that is the lightest. The
 * corners are places in `corners`, which has plain slopes. The centre has true ones. */
void gs_car_bound_box(const gs_car *model, gs_car_box *box, const gs_car_value *corners,
                      const gs_car_value *centre);

#endif
