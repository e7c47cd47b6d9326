/* X'WX for a design that has terms. */
#ifndef GS_DESIGN_TERM_GRAM_H
#define GS_DESIGN_TERM_GRAM_H

#include "design/stored_terms.h"
#include "design/tiled_matrix.h"

/* Writes X'WX, with the constant as column 0. The rows of `matrix` are `step` apart. `dense_gram`
 * is that matrix for the constant and the dense columns alone. The weights must be 0 in inactive
 * rows. */
gs_status gs_term_gram(const gs_stored_terms *z, const gs_tiled_matrix *dense,
                       const gs_buffer *weights, const double *dense_gram, double *matrix,
                       size_t step, gs_call *call);

#endif
