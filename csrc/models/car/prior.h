/* The priors of a CAR model's precisions. */
#ifndef GS_MODELS_CAR_PRIOR_H
#define GS_MODELS_CAR_PRIOR_H

#include "models/car/state.h"

void gs_car_set_prior(gs_workspace *w, gs_car *model, const gs_car_sources *sources);

#endif
