/* The types of a Gaussian conditional autoregressive (CAR) model, and the steps that build one.
 *
 *     y = phi + X beta + noise
 *
 * The noise has precision tau_0. The precision matrix of the field phi is the Kronecker sum of
 * tau_j Q_j, and phi has a flat prior on the null space of that sum. Each tau has a gamma prior.
 * docs/internals/car-method.md derives the method.
 *
 * A cell is one entry of y, and a gap is a cell where y is missing. A mode is one eigenvector of
 * the Kronecker sum, and a null mode has the eigenvalue 0. The model works in the basis of the
 * modes, where the field's precision matrix is diagonal, unless it takes the sparse path, which
 * sparse/system.h describes.
 *
 * In the model's internal units, y is divided by a power of two and each Q_j by its mean
 * eigenvalue. The precisions are scaled to match. A model never changes after it is created. */
#ifndef GS_MODELS_CAR_STATE_H
#define GS_MODELS_CAR_STATE_H

#include "kernels/car/job.h"
#include "models/car/axes.h"
#include "models/car/span.h"

enum {
    GS_CAR_MAX_PRECISIONS = 1 + GS_CAR_MAX_FIELD_TAUS,
    GS_CAR_MAX_GAPS = 500, /* in the eigenbasis */
    GS_CAR_MAX_COLUMNS = 500,
    GS_CAR_MAX_CELLS = 1 << 30
};

/* The gamma prior of each precision, with the noise's first. */
typedef struct {
    double shape[GS_CAR_MAX_PRECISIONS], rate[GS_CAR_MAX_PRECISIONS];
} gs_car_prior;

/* The inputs of a model, in the user's units. */
typedef struct {
    gs_car_structure structures[GS_CAR_MAX_AXES];
    size_t axes;
    size_t field_taus; /* the number of precisions, not counting the noise's */
    bool is_leroux;    /* Leroux's model has an intercept instead of a null space */
    size_t identity;   /* in Leroux's model, the index of the field precision that multiplies I */
    const double *y;   /* NaN at a gap, and finite elsewhere */
    const double *x;   /* finite, with a row for each cell */
    size_t columns;    /* of x */
    const gs_car_prior *prior; /* NULL for the default */
    bool is_sparse;
    /* NULL, or for each cell the factor of the noise's precision. They need the sparse path. */
    const double *weights;
} gs_car_data;

/* The fixed effects. The candidate columns are an indicator for each gap, Leroux's intercept, and
 * the columns of X. A candidate is kept unless the null space and the earlier columns span it.
 *
 * A mode is absorbed if the kept columns span it. The fit is then exact in that mode, so the mode
 * says nothing about the precisions. The basis vectors that are not absorbed modes are called the
 * dense columns. */
typedef struct {
    size_t rank;      /* the number of kept columns */
    size_t kept_gaps; /* how many of them are indicators of gaps */
    /* A row for each mode. The first `rank` columns are a basis of the kept columns, with the
     * absorbed modes first. The basis is orthonormal outside the null space. The last column is z,
     * the residual of y after the baseline, which is a preliminary fit of the kept columns. */
    gs_matrix columns;
    size_t absorbed, *absorbed_modes; /* their number, and their indices */
    double *absorbed_spectrum;        /* GS_CAR_MAX_FIELD_TAUS eigenvalues for each absorbed mode */
    double *baseline; /* the coordinates, on the basis, of the fit subtracted from y */
    /* Row-major matrices that convert between coordinates on the basis and coefficients of the kept
     * columns. The coefficients are in the user's units. */
    double *to_kept, *to_basis;
    double log_volume;      /* half the log determinant of the kept columns' Gram matrix */
    size_t *kept_of_column; /* for each column of X, its index among the kept, or SIZE_MAX */
    double y_tolerance;     /* a residual of y with at most this norm is rounding error */
} gs_car_design;

/* The regression that gives coefficients to the columns of X that add only a null direction, which
 * is a direction in which the field's prior is flat. See null_directions.c. */
typedef struct {
    gs_span span;        /* of the null directions; its `basis` member is not set */
    size_t size;         /* the number of null coordinates */
    double *directions;  /* an orthonormal basis of the null directions, column-major */
    size_t *column;      /* for each basis vector, its column of X, or SIZE_MAX */
    double *combination; /* for each basis vector, its column regressed on the kept columns */
    size_t *null_modes;
    double *null_rows; /* design.columns at the null modes, column-major */
} gs_car_null_fit;

typedef struct gs_car_sparse gs_car_sparse;

typedef struct {
    gs_workspace memory; /* owns every array of the model */
    gs_car_axis axis[GS_CAR_MAX_AXES];
    size_t axes, cells, field_taus, x_columns;
    bool is_leroux;
    double y_unit;                          /* the power of two that y is divided by */
    double log_unit[GS_CAR_MAX_PRECISIONS]; /* internal log tau minus the user's log tau */
    gs_car_prior prior, user_prior;         /* in internal units, and in the user's */
    /* The variances that the default prior is scaled to, in the user's units. They are 0 if the
     * user gave a prior. */
    double prior_scale[GS_CAR_MAX_PRECISIONS];
    double alpha;          /* the gamma shape of tau's common factor, given the proportions */
    size_t residual_df;    /* the number of modes that are not null, minus design.rank */
    double *y;             /* in the user's units, with 0 at the gaps */
    bool *is_unidentified; /* for each cell, whether the data leave the field undetermined */
    /* eigenvalues: a row for each mode, and a column for each field precision */
    gs_matrix spectrum;
    /* A column for each informative mode, which is one that is neither null nor absorbed. It holds
     * z^2 and then the mode's eigenvalues. */
    gs_matrix records;
    gs_car_design design;
    gs_car_null_fit null_fit;
    size_t kept_width; /* the values in a draw's `kept`; see point.h */
    gs_car_sparse
        *sparse; /* NULL in the eigenbasis; otherwise `spectrum` and `records` are unset */
} gs_car;

/* Makes the workspace that every CAR function takes. `device` must be the model's. */
static inline gs_workspace gs_car_workspace(gs_device *device, gs_call *call) {
    return (gs_workspace){device, GS_FLOAT64, call, .is_repeatable = true};
}

/* The number of dense columns. */
static inline size_t gs_car_dense_rank(const gs_car *model) {
    return model->design.rank - model->design.absorbed;
}

/* --- For the modules that create a model --- */

/* Facts about the structures' eigenvalues, in internal units. */
typedef struct {
    size_t modes;                            /* how many are not null */
    size_t penalised[GS_CAR_MAX_FIELD_TAUS]; /* how many have an eigenvalue d > 0 in a structure */
    double mean_inverse[GS_CAR_MAX_FIELD_TAUS]; /* the mean of 1 / d over those */
} gs_car_mode_counts;

/* In the model's internal units, with the noise's precision first. */
typedef struct {
    double log_tau[GS_CAR_MAX_PRECISIONS];
} gs_car_point;

/* What the steps of gs_car_create share. Each path supplies the two functions. */
typedef struct gs_car_setup {
    const gs_car_data *data;
    gs_car_mode_counts counts;
    /* Writes z'z, and then z'Qz for each structure. */
    void (*measure)(gs_workspace *w, const gs_car *model, const struct gs_car_setup *setup,
                    double *forms);
    /* Subtracts from z its weighted least-squares fit at a point. */
    void (*subtract_fit)(gs_workspace *w, gs_car *model, const struct gs_car_setup *setup,
                         const gs_car_point *point);

    /* On the sparse path */
    void *context;
    size_t light_cells; /* observed cells that the roughness takes as gaps */

    /* In the eigenbasis */
    size_t gaps;
    const double *spectrum; /* the host's copy of the model's spectrum */
    /* For each mode, 0 if it is null and otherwise 1. gs_car_make_design then sets the absorbed
     * modes to 0. */
    double *is_informative;
} gs_car_setup;

/* Sets `log_unit`, from the mean eigenvalue of each field precision's Q. */
void gs_car_set_units(gs_workspace *w, gs_car *model, const double *mean_eigenvalues);

/* Returns the eigenvalues of every mode in internal units, for one field precision after another.
 * The modes leave out the axis `skipped`, if there is one. */
double *gs_car_sum_spectra(gs_workspace *w, const gs_car *model, const gs_car_data *data,
                           const double *mean_eigenvalues, size_t skipped);

/* The first sets all but `mean_inverse`, which costs a division for each mode. */
gs_car_mode_counts gs_car_count_spectrum(const double *spectrum, size_t field_taus, size_t modes);
void gs_car_set_mean_inverses(gs_car_mode_counts *counts, const double *spectrum, size_t field_taus,
                              size_t modes);

/* Sets `residual_df` to `values` - `fitted`, which must be positive. */
void gs_car_set_residual_df(gs_workspace *w, gs_car *model, size_t values, size_t fitted);

/* Makes `a` live as long as the model, and returns it. */
gs_matrix gs_car_retain(gs_workspace *w, gs_car *model, gs_matrix a);

/* Allocates host memory that lives as long as the model. It holds a copy of `source`, or zeros if
 * that is NULL. */
void *gs_car_copy_host(gs_workspace *w, gs_car *model, const void *source, size_t count,
                       size_t size);

#endif
