/* The merge step of divide and conquer: combines the decompositions of two halves that are coupled
 * by a vector z. */
#ifndef GS_LINALG_OPENCL_MERGE_H
#define GS_LINALG_OPENCL_MERGE_H

#include "linalg/workspace.h"

/* In the basis of the halves' eigenvectors or singular vectors, the matrix is diag(values) + z z'.
 * For an SVD it is diag(values) with z as row `split_row`, and values[split_row] is 0. The matrix's
 * norm is about 1. */
typedef struct {
    double *values, *z; /* on the host; `values` is overwritten, unsorted, and z is destroyed */
    bool is_symmetric;
    size_t split_row; /* the second half starts after this row */
    /* The vectors, which are block diagonal on entry and are overwritten. `right` may have one more
     * row and column, and z then has one more entry. For a symmetric matrix, `left` and `right` are
     * the same matrix. */
    gs_matrix left, right;
} gs_merge_problem;

void gs_cl_merge(gs_workspace *w, const gs_merge_problem *problem);

typedef struct {
    double value;
    size_t index;
} gs_indexed_value;

/* A stable sort into increasing order. Returns the values with their original indices. */
gs_indexed_value *gs_sort_values(gs_workspace *w, const double *values, size_t count);

#endif
