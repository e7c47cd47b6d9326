/* The priors of a CAR model's precisions. */
#ifndef GS_MODELS_CAR_PRIOR_H
#define GS_MODELS_CAR_PRIOR_H

#include "models/car/state.h"

/* Sets the user's prior or the default one, and `alpha`. Call it after the design is built. */
void gs_car_set_prior(gs_workspace *w, gs_car *model, const gs_car_setup *setup);

#endif
