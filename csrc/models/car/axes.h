/* The axes of the data, each with the spectrum of the structure that acts along it. */
#ifndef GS_MODELS_CAR_AXES_H
#define GS_MODELS_CAR_AXES_H

#include "linalg/linalg.h"

enum { GS_CAR_MAX_AXES = 6, GS_CAR_MAX_AXIS_LENGTH = 16384 };

typedef enum { GS_CAR_RW1, GS_CAR_RW2, GS_CAR_GRAPH, GS_CAR_MATRIX } gs_car_structure_kind;

/* A matrix Q, which must not be 0. */
typedef struct {
    gs_car_structure_kind kind;
    size_t length;
    size_t ratio;          /* which of the structures' precisions multiplies it */
    const double *entries; /* a symmetric matrix's, or the positive weights of a graph's links */
    double rounding;     /* how far a matrix's entries may be from the intended ones, relatively */
    size_t links;        /* each is listed once */
    const int32_t *ends; /* two areas for each link */
    const double *spectrum; /* NULL, or what gs_car_write_spectrum gave for this Q */
} gs_car_structure;

typedef struct {
    gs_matrix vectors;
    double *values; /* they rise, and those of the null space are exactly 0 */
    double blur;    /* how far the null space may be from the true one, past ordinary rounding */
} gs_car_axis;

/* Refuses a matrix that is not positive semi-definite. */
gs_car_axis gs_car_decompose(gs_workspace *w, const gs_car_structure *structure);

/* Writes length + 2 rows of `length`: the eigenvalues, the blur and zeros, and the eigenvectors. An
 * eigensolver's bits depend on its threads, so a run that resumes needs these. */
void gs_car_write_spectrum(gs_workspace *w, const gs_car_axis *axis, double *spectrum);

/* To the modes, to the cells, or a variance in each mode to the variance in each cell. */
typedef enum { GS_CAR_TO_MODES, GS_CAR_TO_CELLS, GS_CAR_TO_VARIANCES } gs_car_direction;

/* Applies the Kronecker product of the eigenvectors, an axis at a time. `fields` is a whole matrix
 * of the workspace's, with a row for each field, and is used up. The result has a column for each.
 */
gs_matrix gs_car_transform(gs_workspace *w, const gs_car_axis *axes, size_t count, gs_matrix fields,
                           gs_car_direction direction);

#endif
