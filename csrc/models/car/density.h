/* The posterior of a CAR model's precisions, with the field, the coefficients and the precisions'
 * common factor integrated out. Over log tau, its logarithm is
 *
 *     f = sum a_i log tau_i + gain - alpha log rate,
 *
 * which a common factor does not change. The rate is b'tau plus half the weighted sum of squares,
 * and the gain is half the log determinant of the precision of what the design leaves of y. */
#ifndef GS_MODELS_CAR_DENSITY_H
#define GS_MODELS_CAR_DENSITY_H

#include "models/car/point.h"

typedef struct {
    double gain, log_rate;
    double slope[GS_CAR_MAX_PRECISIONS];       /* of the gain, in log tau */
    double plain_slope[GS_CAR_MAX_PRECISIONS]; /* the same if there were no dense columns */
    bool is_lost;                              /* rounding has spoiled the gain */
} gs_car_value;

/* The plain gain's slopes cost far less, if there are dense columns. */
typedef enum { GS_CAR_NO_SLOPES, GS_CAR_PLAIN_SLOPES, GS_CAR_TRUE_SLOPES } gs_car_detail;

typedef struct {
    size_t count;
    const gs_car_point *points;
    gs_car_detail detail;
    gs_car_value *values;
    double *estimates, *errors; /* as in regression.h, or NULL */
    uint64_t seed, first_candidate;
} gs_car_evaluation;

void gs_car_evaluate(gs_workspace *w, const gs_car *model, const gs_car_evaluation *e);

/* How many points one step of the device takes. */
size_t gs_car_batch(const gs_car *model, gs_car_detail detail);

/* The f of the formula above. */
double gs_car_height(const gs_car *model, const gs_car_point *point, const gs_car_value *value);

#endif
