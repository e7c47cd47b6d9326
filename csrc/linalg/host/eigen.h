/* The eigendecomposition of a small symmetric matrix, on the host. */
#ifndef GS_LINALG_HOST_EIGEN_H
#define GS_LINALG_HOST_EIGEN_H

#include <stddef.h>

/* Destroys the full matrix `a`. The values are in descending order, and the vectors are the columns
 * of a row-major matrix. */
void gs_small_eigen(double *a, size_t n, double *values, double *vectors);

/* Computes the full matrix V diag(values) V'. */
void gs_from_eigen(const double *values, const double *vectors, size_t n, double *a);

#endif
