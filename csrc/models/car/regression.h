/* Weighted least squares of y's residual z on the design's dense columns, at many values of the
 * precisions. state.h defines z and the dense columns. The weights are the e of kernels/math/car.h,
 * and G is the weighted Gram matrix of the columns. */
#ifndef GS_MODELS_CAR_REGRESSION_H
#define GS_MODELS_CAR_REGRESSION_H

#include "models/car/point.h"

typedef struct {
    double log_determinant;                          /* of G */
    double d_log_determinant[GS_CAR_MAX_PRECISIONS]; /* its derivatives in log tau */
    double squares;                                  /* the weighted residual sum of squares */
    bool is_singular;                                /* G is singular to working precision */
} gs_car_fit;

typedef struct {
    gs_matrix table; /* a row for each point */
    bool with_gradient;
    gs_car_fit *fits;  /* output: one for each point */
    double *estimates; /* output: a row of coefficients for each point, or NULL */
    double *errors;    /* output: a draw from N(0, inverse of G) for each point, or NULL */
    uint64_t seed, first_candidate; /* these choose the random streams of `errors` */
} gs_car_regression_request;

void gs_car_regress(gs_workspace *w, const gs_car *model, const gs_car_regression_request *request);

/* The most points that one call should have. */
size_t gs_car_regression_batch_size(const gs_car *model, bool with_gradient);

#endif
