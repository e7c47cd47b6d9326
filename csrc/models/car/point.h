/* A point is one value of a CAR model's precisions. The passes (see passes/passes.h) take many
 * points as a table. */
#ifndef GS_MODELS_CAR_POINT_H
#define GS_MODELS_CAR_POINT_H

#include "models/car/state.h"

/* The points in one task of a thread. Each point costs only a few logarithms. */
enum { GS_CAR_TASK_POINTS = 512 };

/* Posterior draws, in the user's units, with a row for each. */
typedef struct {
    size_t count;
    uint64_t seed;
    double *log_tau;
    /* The coefficients of the design's kept columns, and on the sparse path the readings of
     * sparse/system.h. A row has the model's `kept_width` values. */
    double *kept;
} gs_car_draws;

/* A surface is the field, with or without the covariates' effect. Both kinds include the field's
 * overall mean, and any trend in its null space. */
typedef enum {
    GS_CAR_PHI,
    GS_CAR_FITTED /* phi + X beta */
} gs_car_surface;

/* Converts a row of a table of log precisions, which is in the user's units. */
gs_car_point gs_car_point_of_draw(const gs_car *model, const double *log_tau, size_t draw);

/* The log of the common factor that the passes leave out of each e. See kernels/math/car.h. */
double gs_car_log_factor(const gs_car *model, const gs_car_point *point);

/* Writes the first GS_CAR_POINT_COLUMNS entries of one row of a table. They lie `step` apart. */
void gs_car_tabulate(const gs_car *model, const gs_car_point *point, bool with_gradient,
                     double *row, size_t step);

/* Makes a table on the device, with a row for each point. */
gs_matrix gs_car_point_table(gs_workspace *w, const gs_car *model, const gs_car_point *points,
                             size_t count, bool with_gradient);

#endif
