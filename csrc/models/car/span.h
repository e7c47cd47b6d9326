/* An orthonormal basis of a matrix's columns, by Gram-Schmidt with reorthogonalisation. */
#ifndef GS_MODELS_CAR_SPAN_H
#define GS_MODELS_CAR_SPAN_H

#include "linalg/linalg.h"

typedef struct {
    size_t count, rank;  /* the numbers of columns and of basis vectors */
    gs_matrix basis;     /* it has room for `count` columns */
    size_t *kept;        /* for each basis vector, the column that it came from */
    double *coordinates; /* the R of QR: `count` coordinates on the basis for each column */
    double *lengths;     /* the norm of each column's residual on the earlier columns */
} gs_span;

/* Takes the columns in order, and replaces each by its residual on the basis so far. Column j adds
 * a basis vector if the norm of that residual exceeds min_length[j].
 *
 * `mask` is NULL, or a column of zeros and ones. Rows where it is 0 are updated like the others,
 * but do not count in norms or inner products. */
gs_span gs_find_span(gs_workspace *w, gs_matrix columns, const gs_matrix *mask,
                     const double *min_length);

bool gs_span_keeps(const gs_span *span, size_t column);

/* Converts coordinates on the basis to coefficients of the kept columns, in place. */
void gs_span_solve(const gs_span *span, double *coordinates);

#endif
