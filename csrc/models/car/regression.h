/* Weighted least squares of y on the design's dense columns, at many points. The weights are the e
 * of kernels/math/car.h, and G is the columns' weighted cross-products. */
#ifndef GS_MODELS_CAR_REGRESSION_H
#define GS_MODELS_CAR_REGRESSION_H

#include "models/car/point.h"

typedef struct {
    double log_determinant;              /* of G */
    double slope[GS_CAR_MAX_PRECISIONS]; /* its derivatives in log tau */
    double squares;                      /* the weighted sum of the residuals' */
    bool is_lost;                        /* G is singular to working precision */
} gs_car_fit;

typedef struct {
    gs_matrix table;
    bool with_slopes;
    gs_car_fit *fits;
    double *estimates; /* a row for each point, or NULL */
    double *errors;    /* likewise, and normal with the inverse of G for their covariance */
    uint64_t seed, first_candidate;
} gs_car_regressions;

void gs_car_regress(gs_workspace *w, const gs_car *model, const gs_car_regressions *wanted);

/* How many points one call should have at most. */
size_t gs_car_regression_batch(const gs_car *model, bool with_slopes);

#endif
