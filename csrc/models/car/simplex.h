/* The posterior of a CAR model's precisions as proportions of their sum, in the user's units. */
#ifndef GS_MODELS_CAR_SIMPLEX_H
#define GS_MODELS_CAR_SIMPLEX_H

#include "models/car/model.h"

/* A row of `proportions` has tau_j / sum tau for each field precision, and must lie strictly inside
 * the simplex. Writes each row's log density, up to a constant, and the rate of the gamma
 * distribution of sum tau given that row. */
void gs_car_log_density(gs_workspace *w, const gs_car *model, const double *proportions,
                        size_t count, double *densities, double *rates);

#endif
