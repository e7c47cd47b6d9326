/* The axes of the data, each with the eigendecomposition of its structure matrix Q. state.h defines
 * cells, modes and the field. */
#ifndef GS_MODELS_CAR_AXES_H
#define GS_MODELS_CAR_AXES_H

#include "linalg/linalg.h"

/* GS_CAR_MAX_DENSE_LENGTH limits an axis whose eigenvectors are needed. */
enum { GS_CAR_MAX_AXES = 6, GS_CAR_MAX_AXIS_LENGTH = 1 << 22, GS_CAR_MAX_DENSE_LENGTH = 16384 };

/* GS_CAR_DEFINITE is a positive definite matrix that is too large to decompose. It is given as the
 * Laplacian of links, whose weights may be negative. A link from an area to itself adds to the
 * diagonal. */
typedef enum {
    GS_CAR_RW1,
    GS_CAR_RW2,
    GS_CAR_GRAPH,
    GS_CAR_MATRIX,
    GS_CAR_DEFINITE
} gs_car_structure_kind;

static inline bool gs_car_is_walk(gs_car_structure_kind kind) {
    return kind == GS_CAR_RW1 || kind == GS_CAR_RW2;
}

static inline bool gs_car_has_links(gs_car_structure_kind kind) {
    return kind == GS_CAR_GRAPH || kind == GS_CAR_DEFINITE;
}

/* The definition of one axis's Q, which must not be 0. */
typedef struct {
    gs_car_structure_kind kind;
    size_t length;
    size_t tau_index;       /* the index of the field precision that multiplies Q */
    const double *entries;  /* a symmetric matrix's, or the positive weights of a graph's links */
    double rounding;        /* a bound on the relative error of a matrix's entries */
    size_t links;           /* the number of links, each of which is listed once */
    const int32_t *ends;    /* two areas for each link */
    const double *spectrum; /* NULL, or the output of gs_car_write_spectrum for this Q */
} gs_car_structure;

typedef struct {
    gs_matrix vectors; /* the eigenvectors, as columns */
    double *values;    /* the eigenvalues, ascending; those of the null space are exactly 0 */
    double null_error; /* an estimate of the error in the null space's eigenvectors */
} gs_car_axis;

/* Finds the eigendecomposition of Q. Fails if Q is not positive semi-definite. */
gs_car_axis gs_car_decompose(gs_workspace *w, const gs_car_structure *structure);

/* How many of the ascending eigenvalues are 0. */
size_t gs_car_nullity(const double *values, size_t length);

/* Writes length + 2 rows of `length` numbers: the eigenvalues, then `null_error` padded with zeros,
 * and then the eigenvectors. A checkpoint stores these, because an eigensolver's rounding depends
 * on its number of threads. */
void gs_car_write_spectrum(gs_workspace *w, const gs_car_axis *axis, double *spectrum);

/* What gs_car_transform converts: cells to modes, modes to cells, or the variances of independent
 * modes to the variances of the cells. */
typedef enum { GS_CAR_TO_MODES, GS_CAR_TO_CELLS, GS_CAR_TO_VARIANCES } gs_car_direction;

/* Applies the Kronecker product of the eigenvectors, one axis at a time. `fields` has a row for
 * each field. It must be a contiguous matrix of the workspace, and is overwritten. The result has a
 * column for each field. */
gs_matrix gs_car_transform(gs_workspace *w, const gs_car_axis *axes, size_t count, gs_matrix fields,
                           gs_car_direction direction);

#endif
