/* A model's own solves, on the host: row-major matrices of double, up to thousands of rows.
 *
 * They use the thread pool, yet give the same bits at any thread count, which threaded LAPACK does
 * not. They fail only when interrupted. */
#ifndef GS_LINALG_HOST_DENSE_H
#define GS_LINALG_HOST_DENSE_H

#include <stddef.h>

#include "base/call.h"

double gs_dot(const double *a, const double *b, size_t n);

/* The Euclidean norm, without overflow or underflow on the way. */
double gs_norm(const double *a, size_t n);

void gs_transpose(double *a, size_t n);

/* C = A B', for A of `rows` by n and B of n by n. */
gs_status gs_multiply_transposed(double *c, const double *a, size_t rows, const double *b, size_t n,
                                 gs_call *call);

/* Replaces a symmetric A by the lower triangular L with A = L L'.
 *
 * A column is dropped when the columns before it explain all but `tolerance` of its diagonal entry.
 * Its column of L is then zero, and the two functions below act as if it were not there. */
gs_status gs_cholesky(double *a, size_t n, double tolerance, gs_call *call);

static inline bool gs_is_dropped(const double *l, size_t n, size_t column) {
    return l[column * n + column] == 0;
}

/* Replaces b by the solution of L L' x = b. */
void gs_cholesky_solve(const double *l, size_t n, double *b);

/* The upper triangular U = inverse(L)', so that inverse(A) = U U'. */
gs_status gs_inverse_root(double *u, const double *l, size_t n, gs_call *call);

/* How many times the inverse of L L' magnifies relative errors in its entries, roughly: the square
 * of the condition number, with the columns scaled. Infinite if a column was dropped. U is the
 * inverse root. */
double gs_error_amplification(const double *l, const double *u, size_t n);

/* Inverts a positive definite matrix in place. `scratch` is n by n. */
gs_status gs_invert(double *a, size_t n, double *scratch, gs_call *call);

#endif
