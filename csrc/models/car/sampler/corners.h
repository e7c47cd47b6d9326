/* The corners of the envelope's boxes. Neighbours share them, so each is evaluated once. */
#ifndef GS_MODELS_CAR_SAMPLER_CORNERS_H
#define GS_MODELS_CAR_SAMPLER_CORNERS_H

#include "models/car/density.h"

/* It starts zeroed, and its memory is the workspace's. */
typedef struct {
    size_t count, evaluated, capacity;
    gs_car_point *points;
    gs_car_value *values;
    uint32_t *slots; /* twice the capacity, each 0 or a place + 1 */
} gs_car_corners;

/* Gives the point's place, which is new if it has none. */
uint32_t gs_car_find_corner(gs_workspace *w, gs_car_corners *corners, const gs_car_point *point);

void gs_car_evaluate_corners(gs_workspace *w, const gs_car *model, gs_car_corners *corners);

#endif
