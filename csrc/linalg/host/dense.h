/* Dense linear algebra on the host for the models' own solves. Matrices are row-major doubles, with
 * up to thousands of rows.
 *
 * The functions that take a gs_call use the thread pool, yet give the same bits at any thread
 * count. The exception is work that is large enough for blas.h.
 */
#ifndef GS_LINALG_HOST_DENSE_H
#define GS_LINALG_HOST_DENSE_H

#include <stddef.h>

#include "linalg/host/blas.h"

double gs_dot(const double *a, const double *b, size_t n);

/* As gs_dot, but with several partial sums, which is faster for long vectors. */
double gs_fast_dot(const double *a, const double *b, size_t n);

/* y += multiple x */
void gs_add_multiple(double *y, double multiple, const double *x, size_t n);

/* The Euclidean norm, without intermediate overflow or underflow. */
double gs_norm(const double *a, size_t n);

/* Transposes an n by n matrix in place. */
void gs_transpose(double *a, size_t n);

/* Copies the lower triangle of an n by n matrix to the upper. */
void gs_mirror_lower(double *a, size_t n);

/* As gs_add_product for doubles, on all the threads. With `lower_only`, B must be A. */
gs_status gs_add_large_product(gs_host_product product, gs_call *call);

/* C = A B', for A of `rows` by n and B of n by n. */
gs_status gs_multiply_transposed(double *c, const double *a, size_t rows, const double *b, size_t n,
                                 gs_call *call);

/* Replaces a symmetric A by the lower triangular L with A = L L'.
 *
 * A column is dropped if its pivot is at most `tolerance` times its diagonal entry, meaning that it
 * nearly depends on earlier columns. Its column of L is then zero, and gs_cholesky_solve and
 * gs_inverse_root treat it as absent.
 */
gs_status gs_cholesky(double *a, size_t n, double tolerance, gs_call *call);

/* As gs_cholesky, but column j is dropped unless its pivot is above min_pivots[j]. */
gs_status gs_cholesky_above(double *a, size_t n, const double *min_pivots, gs_call *call);

/* As gs_cholesky_above and gs_solve_rows, for parts of larger matrices, and never with BLAS. The
 * entries above the factor's diagonal are left undefined. */
gs_status gs_factor_block(gs_host_block a, const double *min_pivots, gs_call *call);
gs_status gs_solve_block_rows(gs_host_block rows, gs_host_block l, gs_call *call);

static inline bool gs_is_dropped(const double *l, size_t n, size_t column) {
    return l[column * n + column] == 0;
}

/* Replaces b by the solution of L L' x = b. */
void gs_cholesky_solve(const double *l, size_t n, double *b);

/* Replaces each of `count` rows b by the solution of L x = b. */
gs_status gs_solve_rows(double *rows, size_t count, const double *l, size_t n, gs_call *call);

/* Computes the upper triangular U = inverse(L)', so that inverse(A) = U U'. */
gs_status gs_inverse_root(double *u, const double *l, size_t n, gs_call *call);

/* Inverts a positive definite matrix in place. `scratch` is n by n. */
gs_status gs_invert(double *a, size_t n, double *scratch, gs_call *call);

#endif
