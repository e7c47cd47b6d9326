/* The precisions of a CAR model, as the passes take them. */
#ifndef GS_MODELS_CAR_POINT_H
#define GS_MODELS_CAR_POINT_H

#include "models/car/state.h"

/* How many points a thread takes at once, for a few logarithms each. */
enum { GS_CAR_TASK_POINTS = 512 };

/* In the model's units, with the noise first. */
typedef struct {
    double log_tau[GS_CAR_MAX_PRECISIONS];
} gs_car_point;

/* Posterior draws, in the user's units, with a row for each. */
typedef struct {
    size_t count;
    uint64_t seed;
    double *log_tau;
    double *kept; /* the coefficients of the design's kept columns */
} gs_car_draws;

/* The log of the factor that the passes leave out of each e; see kernels/math/car.h. */
double gs_car_log_factor(const gs_car *model, const gs_car_point *point);

/* Sets a table's first GS_CAR_POINT_COLUMNS entries of one row, which lie `step` apart. */
void gs_car_tabulate(const gs_car *model, const gs_car_point *point, bool with_slopes, double *row,
                     size_t step);

gs_matrix gs_car_table_of(gs_workspace *w, const gs_car *model, const gs_car_point *points,
                          size_t count, bool with_slopes);

#endif
