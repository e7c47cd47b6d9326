/* Making a CAR model's design, and moving coefficients to and from its basis. */
#ifndef GS_MODELS_CAR_DESIGN_H
#define GS_MODELS_CAR_DESIGN_H

#include "models/car/state.h"

/* Sets the model's design and levels, and says which cells are unknown. */
void gs_car_make_design(gs_workspace *w, gs_car *model, const gs_car_sources *sources);

#endif
