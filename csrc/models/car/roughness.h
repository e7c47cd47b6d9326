/* How rough the part of y that the design leaves is, along each structure of a CAR model. */
#ifndef GS_MODELS_CAR_ROUGHNESS_H
#define GS_MODELS_CAR_ROUGHNESS_H

#include "models/car/state.h"

/* Over the modes that inform. A structure's local variance is y'Qy / trace Q, which for white noise
 * is its variance. Unlike y's own variance it does not grow with a smooth trend. A field of
 * precision tau Q has a mean variance of reach / tau, where the reach is the mean of 1 / d. */
typedef struct {
    double squares;
    double local[GS_CAR_MAX_RATIOS], reach[GS_CAR_MAX_RATIOS];
    size_t terms[GS_CAR_MAX_RATIOS]; /* the modes that each structure penalises */
} gs_car_roughness;

gs_car_roughness gs_car_measure_roughness(gs_workspace *w, const gs_car *model,
                                          const gs_car_sources *sources);

/* Takes off y the fit of the dense columns that leaves it smoothest, and adds it to the start. */
void gs_car_take_off_smoothest_fit(gs_workspace *w, gs_car *model, const gs_car_sources *sources);

#endif
