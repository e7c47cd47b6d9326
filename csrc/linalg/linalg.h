/* Linear algebra on stacks of matrices, on any device.
 *
 * Operands are on the workspace's device, have shapes that fit and any type, and are not changed.
 * Results are of the working type, and belong to the workspace. */
#ifndef GS_LINALG_LINALG_H
#define GS_LINALG_LINALG_H

#include "linalg/entries.h"

/* The length of a stack that is made from two others. */
static inline size_t gs_joint_count(gs_matrix a, gs_matrix b) {
    return a.count == 1 ? b.count : a.count;
}

/* --- product.c --- */

/* target = alpha left right + beta target. The operands have one type, and the target's is computed
 * as that is. Its rows or its columns are contiguous. Outside `part` it may be left with anything.
 */
typedef struct {
    gs_matrix target, left, right;
    double alpha, beta;
    gs_part part;
} gs_product;

static inline gs_product gs_transposed_product(const gs_product *p) {
    return (gs_product){gs_transposed(p->target),
                        gs_transposed(p->right),
                        gs_transposed(p->left),
                        p->alpha,
                        p->beta,
                        gs_transposed_part(p->part)};
}

void gs_run_product(gs_workspace *w, const gs_product *product);

static inline void gs_set_product(gs_workspace *w, gs_matrix target, gs_matrix a, gs_matrix b) {
    gs_run_product(w, &(gs_product){target, a, b, 1, 0, GS_WHOLE});
}

static inline void gs_subtract_product(gs_workspace *w, gs_matrix target, gs_matrix a,
                                       gs_matrix b) {
    gs_run_product(w, &(gs_product){target, a, b, -1, 1, GS_WHOLE});
}

static inline gs_matrix gs_product_of(gs_workspace *w, gs_matrix a, gs_matrix b) {
    gs_matrix target = gs_new(w, gs_joint_count(a, b), a.rows, b.columns);
    gs_set_product(w, target, a, b);
    return target;
}

/* alpha a b + beta c, by rows. The working type may be any, and `c` may be NULL. A matrix times its
 * own transpose comes out exactly symmetric. */
gs_matrix gs_gemm(gs_workspace *w, double alpha, gs_matrix a, gs_matrix b, double beta,
                  const gs_matrix *c);

/* --- triangular.c --- */

typedef struct {
    gs_matrix entries;
    gs_part part;
    gs_diagonal diagonal; /* only an OpenCL device takes it halved */
} gs_triangle;

static inline gs_triangle gs_transposed_triangle(gs_triangle t) {
    return (gs_triangle){gs_transposed(t.entries), gs_transposed_part(t.part), t.diagonal};
}

/* Solves in place, in the working type, and checks nothing. */
void gs_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix sides);

/* On the right of x, the triangle meets b's columns. */
typedef struct {
    bool is_transposed, is_on_right;
} gs_position;

gs_matrix gs_solve_triangular(gs_workspace *w, gs_triangle triangle, gs_position position,
                              gs_matrix b);
gs_matrix gs_multiply_triangular(gs_workspace *w, gs_triangle triangle, gs_position position,
                                 gs_matrix b);

/* These read one triangle. The factor is L, where a = L L', or its transpose. */
gs_matrix gs_cholesky_factor(gs_workspace *w, gs_matrix a, gs_part part);
gs_matrix gs_solve_cholesky(gs_workspace *w, gs_matrix factor, gs_part part, gs_matrix b);
gs_matrix gs_invert_cholesky(gs_workspace *w, gs_matrix factor, gs_part part);

/* --- lu.c --- */

/* The rows of `a`, taken in `order`, are L U. L's diagonal of ones is not stored. */
typedef struct {
    gs_matrix factors, order;
} gs_lu_factors;

/* The first overwrites a matrix of the workspace's own. Neither minds a singular one. */
gs_lu_factors gs_lu_in_place(gs_workspace *w, gs_matrix a);
gs_lu_factors gs_lu(gs_workspace *w, gs_matrix a);

/* Solves in place with L U. */
void gs_substitute_lu(gs_workspace *w, gs_matrix factors, gs_matrix sides);

gs_matrix gs_inverse_order(gs_workspace *w, gs_matrix order);
gs_matrix gs_solve_system(gs_workspace *w, gs_matrix a, gs_matrix b);
gs_matrix gs_inverse(gs_workspace *w, gs_matrix a);

/* A column for each matrix: the determinant, its sign, and the log of its size. */
gs_matrix gs_determinants(gs_workspace *w, gs_matrix a);

/* --- singular.c --- */

/* The number, counted over the stack, of the first pivot that is 0 or no more than rounding error,
 * or SIZE_MAX. The factors are of `a`, or of a multiple whose largest entries are `sizes`.
 * `pivots` is their diagonal, on the host. */
size_t gs_find_lost_pivot(gs_workspace *w, gs_matrix a, gs_matrix factors, const double *pivots,
                          const double *sizes);

/* --- refine.c --- */

/* Solves in float64 with factors in float32. False if refinement stalls. */
bool gs_solve_refined(gs_workspace *w, gs_matrix a, gs_matrix b, gs_matrix *x);

/* --- condition.c --- */

/* An estimate of 1 / (|a| |a^-1|) in the 1-norm, which is never too small. */
gs_matrix gs_reciprocal_condition(gs_workspace *w, gs_matrix a);

/* --- orthogonal.c --- */

typedef struct {
    gs_matrix q;
    gs_matrix r; /* as many rows as the shorter side, or as Q has columns if that is more */
} gs_qr_factors;

/* With an `order` to set, it pivots. */
gs_qr_factors gs_qr(gs_workspace *w, gs_matrix a, size_t q_columns, gs_matrix *order);

/* a = left diag(values) right'. For eigh there is only `left`. */
typedef struct {
    gs_matrix values, left, right;
} gs_spectrum;

typedef enum { GS_NO_VECTORS, GS_REDUCED_VECTORS, GS_FULL_VECTORS } gs_vectors;

/* Refuses a matrix whose eigenvectors, or singular vectors, the device cannot find. `side` is its
 * shorter one. */
gs_status gs_check_vectors(const gs_device *device, size_t side, bool is_singular, gs_call *call);

gs_spectrum gs_eigh(gs_workspace *w, gs_matrix a, gs_part part, bool wants_vectors);
gs_spectrum gs_svd(gs_workspace *w, gs_matrix a, gs_vectors vectors);

typedef struct {
    gs_matrix x, singular_values;
    size_t rank;
} gs_least_squares;

/* For one matrix. Singular values up to `cutoff` times the largest count as 0. */
gs_least_squares gs_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff);

#endif
