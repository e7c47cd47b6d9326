/* The priors of a CAR model's precisions. */
#ifndef GS_MODELS_CAR_PRIOR_H
#define GS_MODELS_CAR_PRIOR_H

#include "models/car/model.h"

/* `given` is in the user's units, or NULL for the default. `records` is the host's copy. */
void gs_car_set_prior(gs_workspace *w, gs_car *model, const gs_car_prior *given,
                      const double *records);

#endif
