/* The posterior of a CAR model's precisions as shares of their sum, in the user's units. */
#ifndef GS_MODELS_CAR_SIMPLEX_H
#define GS_MODELS_CAR_SIMPLEX_H

#include "models/car/model.h"

/* A row of `shares` is tau_j / sum tau for the structures, and must lie strictly inside. */
void gs_car_log_density(gs_workspace *w, const gs_car *model, const double *shares, size_t count,
                        double *densities, double *rates);

#endif
