/* Products of row-major matrices of any shape on the host, on all threads, with sums in a fixed
 * order. They suit tall matrices, which have a row for each of a million effects. */
#ifndef GS_LINALG_HOST_TALL_H
#define GS_LINALG_HOST_TALL_H

#include "linalg/host/blas.h"

/* The dot product of two long vectors. */
gs_status gs_long_dot(const double *x, const double *y, size_t count, double *dot, gs_call *call);

/* sum = x + multiple y. `sum` may be `x`. */
gs_status gs_long_sum(const double *x, double multiple, const double *y, size_t count, double *sum,
                      gs_call *call);

/* C = A B, where A has the given steps between its rows and between its columns. B and C have
 * `width` columns, and C's rows are consecutive. */
gs_status gs_multiply_tall(const double *a, size_t rows, size_t row_step, size_t column_step,
                           gs_host_rows b, size_t width, double *c, gs_call *call);

/* C = A' B, where A and B have `rows` consecutive rows, of the given widths. */
gs_status gs_cross_tall(const double *a, size_t a_width, const double *b, size_t b_width,
                        size_t rows, double *c, gs_call *call);

#endif
