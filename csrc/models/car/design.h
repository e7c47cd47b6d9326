/* Making a CAR model's design, and moving coefficients to and from its basis. */
#ifndef GS_MODELS_CAR_DESIGN_H
#define GS_MODELS_CAR_DESIGN_H

#include "models/car/model.h"

typedef struct {
    const gs_car_data *data;
    size_t gaps;
    const double *spectrum; /* the host's copy */
    double *informs;        /* 0 for each null mode, else 1; the absorbed modes are then set to 0 */
} gs_car_sources;

/* Sets the model's design and levels, and says which cells are unknown. */
void gs_car_make_design(gs_workspace *w, gs_car *model, const gs_car_sources *sources);

/* `departure` is on the basis, and is measured from the design's start. `kept` is for the kept
 * columns, in the user's units. */
void gs_car_to_kept(const gs_car_design *design, const double *departure, double *kept);
void gs_car_to_departure(const gs_car_design *design, const double *kept, double *departure);

/* The coordinates of what the kept columns from `first` to `end` fit. They are added. */
void gs_car_add_fit(const gs_car_design *design, const double *kept, size_t first, size_t end,
                    double *coordinates);

#endif
