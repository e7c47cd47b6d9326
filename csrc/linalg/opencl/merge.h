/* One step of divide and conquer: the spectrum of two solved halves that are joined by a vector z.
 */
#ifndef GS_LINALG_OPENCL_MERGE_H
#define GS_LINALG_OPENCL_MERGE_H

#include "linalg/workspace.h"

/* In the halves' own vectors the matrix is diag(values) + z z', or for singular values it is
 * diag(values) with z for its row `joint`, whose value is 0. It has a norm of about 1. */
typedef struct {
    double *values, *z; /* on the host. The values are replaced, in no order, and z is used up. */
    bool is_symmetric;
    size_t joint; /* the second half starts after this */
    /* Block diagonal, and replaced. `right` may have one more row and column, and z with it. It is
     * the only one of a symmetric matrix. */
    gs_matrix left, right;
} gs_halves;

void gs_cl_merge(gs_workspace *w, const gs_halves *halves);

typedef struct {
    double value;
    size_t place;
} gs_ranked;

/* The values in rising order, with their places. Equal ones keep their order. */
gs_ranked *gs_rank_values(gs_workspace *w, const double *values, size_t count);

#endif
