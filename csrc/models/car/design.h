/* Building the design of a CAR model: its fixed effects, as an orthonormal basis in the modes. */
#ifndef GS_MODELS_CAR_DESIGN_H
#define GS_MODELS_CAR_DESIGN_H

#include "models/car/state.h"

/* Sets the model's `design`, `null_fit` and `is_unidentified`. */
void gs_car_make_design(gs_workspace *w, gs_car *model, const gs_car_setup *setup);

#endif
