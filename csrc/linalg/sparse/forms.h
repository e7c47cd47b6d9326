/* Quadratic forms in the inverse of a sparse matrix with a border, such as the variances of
 * predictions. */
#ifndef GS_LINALG_SPARSE_FORMS_H
#define GS_LINALG_SPARSE_FORMS_H

#include "linalg/sparse/cholesky.h"

/* Row i has the indices and values from starts[i] up to starts[i + 1]. */
typedef struct {
    size_t count;
    const int64_t *starts;
    const uint32_t *indices;
    const double *values;
} gs_sparse_rows;

/* Writes v' Z v for each row v, where Z is the inverse of gs_selected_inverse, with the border's
 * covariance in its corner. `values` are those of the pattern's entries. The indices must be less
 * than the order plus the border. It fails if a row has indices in two leading blocks, or if the
 * matrix is not positive definite. */
gs_status gs_inverse_forms(const gs_analysis_input *input, const double *values,
                           const double *border_covariance, gs_sparse_rows rows, double *forms,
                           gs_call *call);

#endif
