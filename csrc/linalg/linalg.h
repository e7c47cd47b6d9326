/* Linear algebra on stacks (batches) of matrices, on any device.
 *
 * Operands must be on the workspace's device and have compatible shapes. They may have any dtype,
 * and are not modified. Results have the workspace's dtype, the working type, and belong to the
 * workspace.
 */
#ifndef GS_LINALG_LINALG_H
#define GS_LINALG_LINALG_H

#include "linalg/entries.h"
#include "linalg/types.h"

/* The number of matrices in the result when two stacks are broadcast together. */
static inline size_t gs_broadcast_count(gs_matrix a, gs_matrix b) {
    return a.count == 1 ? b.count : a.count;
}

/* --- product.c --- */

/* Computes a product on the workspace's device. The next three functions are special cases. */
void gs_run_product(gs_workspace *w, const gs_product *product);

static inline void gs_set_product(gs_workspace *w, gs_matrix target, gs_matrix a, gs_matrix b) {
    gs_run_product(w, &(gs_product){target, a, b, 1, 0, GS_FULL});
}

static inline void gs_subtract_product(gs_workspace *w, gs_matrix target, gs_matrix a,
                                       gs_matrix b) {
    gs_run_product(w, &(gs_product){target, a, b, -1, 1, GS_FULL});
}

static inline gs_matrix gs_product_of(gs_workspace *w, gs_matrix a, gs_matrix b) {
    gs_matrix target = gs_new(w, gs_broadcast_count(a, b), a.rows, b.columns);
    gs_set_product(w, target, a, b);
    return target;
}

/* Returns alpha a b + beta c, row-major. The working type may be any dtype, and `c` may be NULL. A
 * matrix times its own transpose is exactly symmetric. */
gs_matrix gs_gemm(gs_workspace *w, double alpha, gs_matrix a, gs_matrix b, double beta,
                  const gs_matrix *c);

/* --- triangular.c --- */

/* Solves a triangular system in place, in the working type, without any checks. */
void gs_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix rhs);

/* BLAS's TRANS and SIDE: whether the triangle T is transposed, and whether it is on the right, as
 * in x T = b. */
typedef struct {
    bool is_transposed, is_on_right;
} gs_triangle_side;

gs_matrix gs_solve_triangular(gs_workspace *w, gs_triangle triangle, gs_triangle_side side,
                              gs_matrix b);
gs_matrix gs_multiply_triangular(gs_workspace *w, gs_triangle triangle, gs_triangle_side side,
                                 gs_matrix b);

/* These read only the triangle `uplo`. With a = L L', the factor is L for GS_LOWER, and L' for
 * GS_UPPER. */
gs_matrix gs_cholesky_factor(gs_workspace *w, gs_matrix a, gs_uplo uplo);
gs_matrix gs_solve_cholesky(gs_workspace *w, gs_matrix factor, gs_uplo uplo, gs_matrix b);
gs_matrix gs_invert_cholesky(gs_workspace *w, gs_matrix factor, gs_uplo uplo);

/* --- lu.c --- */

/* LU factorisations, which accept a singular matrix. gs_lu_in_place checks nothing and overwrites
 * `a`, which must be a column-major temporary of the working type. */
gs_lu_factors gs_lu_in_place(gs_workspace *w, gs_matrix a);
gs_lu_factors gs_lu(gs_workspace *w, gs_matrix a);

/* Solves L U x = rhs in place. */
void gs_substitute_lu(gs_workspace *w, gs_matrix factors, gs_matrix rhs);

gs_matrix gs_inverse_permutation(gs_workspace *w, gs_matrix order);
gs_matrix gs_solve_system(gs_workspace *w, gs_matrix a, gs_matrix b);
gs_matrix gs_inverse(gs_workspace *w, gs_matrix a);

/* Returns a column of three numbers for each matrix: the determinant, its sign, and the log of its
 * absolute value. */
gs_matrix gs_determinants(gs_workspace *w, gs_matrix a);

/* --- singularity.c --- */

/* Returns the index, counted over the whole stack, of the first pivot that is 0 to within rounding,
 * or SIZE_MAX if there is none. `factors` is the LU of `a` or of a multiple of it, and `max_abs`
 * has the largest absolute entry of each matrix that was factored. `pivots` is the diagonal of
 * `factors`, on the host. */
size_t gs_find_negligible_pivot(gs_workspace *w, gs_matrix a, gs_matrix factors,
                                const double *pivots, const double *max_abs);

/* --- refine.c --- */

/* Solves a x = b to float64 accuracy with float32 factors. The working type must be float64.
 * Returns false if the refinement stalls. */
bool gs_solve_refined(gs_workspace *w, gs_matrix a, gs_matrix b, gs_matrix *x);

/* --- condition.c --- */

/* Estimates 1 / (|a| |a^-1|) in the 1-norm. The estimate is never below the true value. */
gs_matrix gs_reciprocal_condition(gs_workspace *w, gs_matrix a);

/* --- orthogonal.c --- */

/* QR, with the first `q_columns` columns of Q. If `order` is not NULL, the columns of `a` are
 * pivoted, and `*order` receives their permutation. */
gs_qr_factors gs_qr(gs_workspace *w, gs_matrix a, size_t q_columns, gs_matrix *order);

typedef enum { GS_NO_VECTORS, GS_REDUCED_VECTORS, GS_FULL_VECTORS } gs_vector_mode;

/* On the CPU, fails if LAPACK's integers cannot index the scratch that a matrix's eigenvectors
 * need, or its singular vectors if `is_svd`. `dim` is the smaller dimension of the matrix. */
gs_status gs_check_vector_workspace(const gs_device *device, size_t dim, bool is_svd,
                                    gs_call *call);

gs_spectrum gs_eigh(gs_workspace *w, gs_matrix a, gs_uplo uplo, bool wants_vectors);
gs_spectrum gs_svd(gs_workspace *w, gs_matrix a, gs_vector_mode vectors);

/* Takes a single matrix. Singular values up to `cutoff` times the largest are treated as 0. */
gs_least_squares gs_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff);

#endif
