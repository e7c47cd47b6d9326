/* An orthonormal basis of some columns, taken in order, by Gram and Schmidt's method done twice. */
#ifndef GS_MODELS_CAR_SPAN_H
#define GS_MODELS_CAR_SPAN_H

#include "linalg/linalg.h"

typedef struct {
    size_t count, rank;
    gs_matrix basis;     /* it has room for `count` columns */
    size_t *kept;        /* the column that brought each vector of the basis */
    double *coordinates; /* `count` for each column, on the basis */
    double *lengths;     /* of what the earlier columns leave of each */
} gs_span;

/* A column joins the basis if the length that is left of it exceeds its `least`. Each is replaced
 * by what is left of it. With a `mask` of zeros and ones, rows that have 0 are carried along, but
 * do not count in lengths or angles. */
gs_span gs_find_span(gs_workspace *w, gs_matrix columns, const gs_matrix *mask,
                     const double *least);

bool gs_span_keeps(const gs_span *span, size_t column);

/* Replaces coordinates on the basis by the coefficients of the kept columns. */
void gs_span_solve(const gs_span *span, double *coordinates);

#endif
