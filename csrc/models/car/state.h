/* A Gaussian conditional autoregressive model, in the eigenvectors of its structures.
 *
 *     y = phi + X beta + noise
 *
 * The noise has precision tau_0, and phi has the Kronecker sum of tau_j Q_j, and is flat on that
 * sum's null space. Each tau has a gamma prior. docs/car-method.md derives all that follows.
 *
 * Inside, y is divided by a power of two and each Q_j by its mean eigenvalue, and the precisions
 * follow. A model never changes once it is made. */
#ifndef GS_MODELS_CAR_STATE_H
#define GS_MODELS_CAR_STATE_H

#include "kernels/car/job.h"
#include "models/car/axes.h"
#include "models/car/span.h"

enum {
    GS_CAR_MAX_PRECISIONS = 1 + GS_CAR_MAX_RATIOS,
    GS_CAR_MAX_GAPS = 500,
    GS_CAR_MAX_COLUMNS = 500,
    GS_CAR_MAX_CELLS = 1 << 30
};

typedef struct {
    double shape[GS_CAR_MAX_PRECISIONS], rate[GS_CAR_MAX_PRECISIONS];
} gs_car_prior;

typedef struct {
    gs_car_structure structures[GS_CAR_MAX_AXES];
    size_t axes, ratios; /* the second counts the structures' precisions: all but the noise's */
    bool is_leroux;      /* which adds an intercept */
    size_t identity;     /* the precision that then multiplies the identity */
    const double *y;     /* NaN at a gap, and finite elsewhere */
    const double *x;     /* finite, with a row for each cell */
    size_t columns;
    const gs_car_prior *prior; /* NULL for the default */
} gs_car_data;

/* What is fitted beside the field. The kept columns are an indicator for each gap, Leroux's
 * intercept, and X's, less any that the null space and the earlier columns explain. */
typedef struct {
    size_t rank, kept_gaps;
    /* An orthonormal basis of them, outside the null space, and then what they leave of y. The
     * first vectors of the basis are single modes, which thus tell nothing of the precisions. */
    gs_matrix columns;
    size_t absorbed, *absorbed_modes;
    double *absorbed_spectrum; /* GS_CAR_MAX_RATIOS eigenvalues for each */
    double *start;             /* the coordinates of the fit that was taken off y */
    double *to_kept,
        *to_basis;          /* by rows; the kept columns' coefficients are in the user's units */
    double log_volume;      /* half the log determinant of their cross-products */
    size_t *kept_of_column; /* for each column of X: its place among them, or SIZE_MAX */
    double flat_length;     /* a residual of y that is no longer than this is rounding */
} gs_car_design;

/* Columns of X that add only a direction in which the field is flat; see levels.c. */
typedef struct {
    gs_span span;        /* of those directions; its basis is not kept */
    size_t size;         /* how many flat coordinates there are */
    double *directions;  /* the basis, one vector after another */
    size_t *column;      /* of X, for each vector of the basis, or SIZE_MAX */
    double *combination; /* for each vector: its column's coefficients on the kept ones */
    size_t *null_modes;
    double *null_rows; /* of the design's columns, one column after another */
} gs_car_levels;

typedef struct {
    gs_workspace store; /* owns all the rest */
    gs_car_axis axis[GS_CAR_MAX_AXES];
    size_t axes, cells, ratios, x_columns;
    bool is_leroux;
    double y_unit;
    double log_unit[GS_CAR_MAX_PRECISIONS]; /* log tau inside, less the user's */
    gs_car_prior prior, user_prior;
    /* The variances that the default prior is scaled to, in the user's units, or else 0. */
    double prior_scale[GS_CAR_MAX_PRECISIONS];
    double alpha;       /* the shape of tau's common factor, given the proportions */
    size_t freedom;     /* the modes outside the null space, less the rank of the design */
    double *y;          /* in the user's units, with 0 at the gaps */
    bool *is_unknown;   /* for each cell: whether the data leave the field free there */
    gs_matrix spectrum; /* a row for each mode */
    gs_matrix records;  /* a column for each mode that is neither null nor absorbed */
    gs_car_design design;
    gs_car_levels levels;
} gs_car;

/* Every function of a model takes a workspace like this one, on the model's device. */
static inline gs_workspace gs_car_workspace(gs_device *device, gs_call *call) {
    return (gs_workspace){device, GS_FLOAT64, call, .is_repeatable = true};
}

/* The columns of the basis that are not absorbed. */
static inline size_t gs_car_dense_rank(const gs_car *model) {
    return model->design.rank - model->design.absorbed;
}

/* --- While a model is made: memory that lasts as long as it does --- */

typedef struct {
    const gs_car_data *data;
    size_t gaps;
    const double *spectrum; /* the host's copy */
    double *informs;        /* 0 for each null mode, else 1; the absorbed modes are then set to 0 */
} gs_car_sources;

gs_matrix gs_car_keep(gs_workspace *w, gs_car *model, gs_matrix a);

/* A copy of `source`, or zeros if that is NULL. */
void *gs_car_keep_host(gs_workspace *w, gs_car *model, const void *source, size_t count,
                       size_t size);

#endif
