/* The arguments and results that the routines of linalg.h share with the back ends of ops.h. */
#ifndef GS_LINALG_TYPES_H
#define GS_LINALG_TYPES_H

#include "linalg/matrix.h"

/* target = alpha left right + beta target. The operands have one dtype, and the target's dtype must
 * have the same compute type (gs_compute_dtype) as theirs. The target is row-major or column-major.
 * The target's entries outside `uplo` are undefined afterwards. */
typedef struct {
    gs_matrix target, left, right;
    double alpha, beta;
    gs_uplo uplo;
} gs_product;

static inline gs_product gs_transposed_product(const gs_product *p) {
    return (gs_product){gs_transposed(p->target),
                        gs_transposed(p->right),
                        gs_transposed(p->left),
                        p->alpha,
                        p->beta,
                        gs_transposed_uplo(p->uplo)};
}

/* A triangular matrix. Entries outside `uplo` are not read. */
typedef struct {
    gs_matrix entries;
    gs_uplo uplo;
    gs_diagonal diagonal; /* only OpenCL devices support GS_HALVED */
} gs_triangle;

static inline gs_triangle gs_transposed_triangle(gs_triangle t) {
    return (gs_triangle){gs_transposed(t.entries), gs_transposed_uplo(t.uplo), t.diagonal};
}

/* `factors` holds L below the diagonal, and U on and above it. Row i of L U is row order[i] of the
 * original matrix. L's unit diagonal is not stored. */
typedef struct {
    gs_matrix factors, order;
} gs_lu_factors;

typedef struct {
    gs_matrix q;
    gs_matrix r; /* has max(min(rows, columns), columns of Q) rows */
} gs_qr_factors;

/* An SVD, a = left diag(values) right', or an eigendecomposition, which sets only `values` and
 * `left`. */
typedef struct {
    gs_matrix values, left, right;
} gs_spectrum;

typedef struct {
    gs_matrix x, singular_values;
    size_t rank;
} gs_least_squares;

#endif
