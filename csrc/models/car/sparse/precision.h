/* The field's precision matrix K = sum tau_j Q_j over all the cells, in the model's internal units,
 * and the sparse factor of K plus a diagonal. */
#ifndef GS_MODELS_CAR_SPARSE_PRECISION_H
#define GS_MODELS_CAR_SPARSE_PRECISION_H

#include "linalg/sparse/cholesky.h"
#include "models/car/sparse/links.h"
#include "models/car/state.h"

/* The cost of a cell, an entry or a mode, in a loop of backend/cpu/ranges.h. */
enum { GS_CAR_CELL_COST = 8 };

typedef struct {
    gs_car_links links;
    size_t tau_index;
    size_t stride;     /* between cells that are consecutive along this axis */
    size_t first, end; /* its entries of the pattern */
} gs_car_term;

/* The pattern has the diagonal first, and then the links of one axis after another. */
typedef struct {
    size_t cells, axes, field_taus, entries;
    size_t identity; /* the index of the precision that multiplies I, or SIZE_MAX */
    gs_car_term term[GS_CAR_MAX_AXES];
    double unit[GS_CAR_MAX_FIELD_TAUS]; /* the mean eigenvalue, which Q_j is divided by */
    double *coefficients;               /* for each entry below the diagonal, Q_j there */
    double *diagonals;                  /* of one Q_j after another */
    gs_symbolic *symbolic;
} gs_car_precision;

/* Lists the links, and sets the sizes and units. Its arrays belong to the workspace. */
gs_car_precision gs_car_precision_of(gs_workspace *w, const gs_car_data *data);

/* Analyses the pattern, for a factor whose large fronts are on `device`. It refuses one that will
 * not fit. The caller must release `symbolic`, even if this fails. */
void gs_car_analyse(gs_workspace *w, gs_car_precision *k, gs_device *device);

/* Sets `product` to (sum tau_j Q_j) x. Both have a row of `width` values for each cell. */
void gs_car_multiply(gs_workspace *w, const gs_car_precision *k, const double *tau, size_t width,
                     const double *x, double *product);

/* It must start zeroed, and its arrays belong to the workspace of gs_car_new_factor. */
typedef struct {
    const gs_car_precision *k;
    gs_numeric *numeric;
    double *values, *inverse; /* at each entry of the pattern */
} gs_car_factor;

gs_car_factor gs_car_new_factor(gs_workspace *w, const gs_car_precision *k);
void gs_car_release_factor(gs_car_factor *factor);

/* Factors K + diag(added), and returns its log determinant. That is NaN if the matrix is not
 * positive definite. */
double gs_car_refactor(gs_workspace *w, gs_car_factor *factor, const double *tau,
                       const double *added);

/* Of the inverse Z of the factored matrix H. */
typedef struct {
    double of_structure[GS_CAR_MAX_FIELD_TAUS]; /* trace(Z Q_j) */
    /* sum Z_ii H_ii. Rounding changes the log determinant by about this many epsilons. */
    double sensitivity;
} gs_car_traces;

/* Sets the factor's `inverse`. */
gs_car_traces gs_car_invert(gs_workspace *w, gs_car_factor *factor);

#endif
