/* A point is one value of a CAR model's precisions. The passes (see passes/passes.h) take many
 * points as a table. */
#ifndef GS_MODELS_CAR_POINT_H
#define GS_MODELS_CAR_POINT_H

#include "models/car/state.h"

/* The points in one task of a thread. Each point costs only a few logarithms. */
enum { GS_CAR_TASK_POINTS = 512 };

/* In the model's internal units, with the noise's precision first. */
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

/* The log of the common factor that the passes leave out of each e. See kernels/math/car.h. */
double gs_car_log_factor(const gs_car *model, const gs_car_point *point);

/* Writes the first GS_CAR_POINT_COLUMNS entries of one row of a table. They lie `step` apart. */
void gs_car_tabulate(const gs_car *model, const gs_car_point *point, bool with_gradient,
                     double *row, size_t step);

/* Makes a table on the device, with a row for each point. */
gs_matrix gs_car_point_table(gs_workspace *w, const gs_car *model, const gs_car_point *points,
                             size_t count, bool with_gradient);

#endif
