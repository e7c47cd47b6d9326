/* The field of a CAR model, given draws of its precisions and coefficients. Results are in the
 * user's units, with NaN in the cells that the data leave free. */
#ifndef GS_MODELS_CAR_FIELD_H
#define GS_MODELS_CAR_FIELD_H

#include "models/car/model.h"
#include "models/car/point.h"

/* Both include the field's level, and any trend in the null space. */
typedef enum {
    GS_CAR_PHI,
    GS_CAR_FITTED /* phi + X beta */
} gs_car_surface;

/* The mean and the standard deviation of each cell. Memory does not grow with the draws. */
void gs_car_summarise(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                      gs_car_surface surface, double *mean, double *deviation);

/* One surface after another, for each of the draws. */
void gs_car_draw_surfaces(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                          gs_car_surface surface, gs_car_scatter_kind scatter, double *surfaces);

#endif
