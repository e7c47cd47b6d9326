/* The table of linear algebra operations that each back end supplies.
 *
 * An operation is called only if the workspace has not failed and the matrices are not empty. Any
 * matrix that it overwrites is a temporary of the workspace, and is column-major unless stated
 * otherwise.
 */
#ifndef GS_LINALG_OPS_H
#define GS_LINALG_OPS_H

#include "linalg/types.h"
#include "linalg/workspace.h"

typedef struct {
    /* The copy that gs_arrange (entries.h) describes. A NULL `source` is read as zeros. */
    gs_status (*arrange)(const gs_arrange_job *job, const gs_storage *target,
                         const gs_storage *source, const gs_storage *order, gs_call *call);
    /* Like BLAS's gemm. The inner dimension may be 0. */
    void (*multiply)(gs_workspace *w, const gs_product *product);
    /* Like BLAS's trsm. Overwrites `rhs`, which may be row-major. */
    void (*substitute)(gs_workspace *w, gs_triangle triangle, gs_matrix rhs);
    /* Like BLAS's trmm, into a new matrix that may be row-major. `b` may have any dtype. The zeros
     * outside the triangle do not count as terms, so a NaN or an infinity in `b` affects only the
     * sums that contain it. */
    void (*multiply_triangle)(gs_workspace *w, gs_matrix target, gs_triangle triangle, gs_matrix b);

    /* Like LAPACK's potrf, on a lower triangle with zeros above it. On failure, the first diagonal
     * entry that is not positive marks the failed pivot. */
    void (*cholesky)(gs_workspace *w, gs_matrix a);
    /* Replaces L by the lower triangle of the inverse of L L'. */
    void (*invert_cholesky)(gs_workspace *w, gs_matrix factor);
    /* Like LAPACK's getrf. On entry, `lu.order` is the identity permutation. */
    void (*lu)(gs_workspace *w, gs_lu_factors lu);
    /* Returns the inverse of L U, which may overwrite the factors. */
    gs_matrix (*invert_lu)(gs_workspace *w, gs_matrix factors);

    /* These destroy `a`. For qr, `order` is NULL for no pivoting. eigh reads the lower triangle.
     * For svd, `a` has at least as many rows as columns, and `left_columns` is the number of left
     * singular vectors, or 0 for the values alone. lstsq also destroys `b`, which has enough rows
     * to hold the solution. */
    gs_qr_factors (*qr)(gs_workspace *w, gs_matrix a, size_t q_columns, const gs_matrix *order);
    gs_spectrum (*eigh)(gs_workspace *w, gs_matrix a, bool wants_vectors);
    gs_spectrum (*svd)(gs_workspace *w, gs_matrix a, size_t left_columns);
    gs_least_squares (*lstsq)(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff);
} gs_linalg_ops;

extern const gs_linalg_ops gs_cpu_linalg, gs_opencl_linalg;

static inline const gs_linalg_ops *gs_ops(const gs_workspace *w) {
    return w->device->opencl ? &gs_opencl_linalg : &gs_cpu_linalg;
}

/* Whether an operation of the table may be called on this matrix. */
static inline bool gs_has_work(const gs_workspace *w, gs_matrix a) {
    return gs_workspace_ok(w) && !gs_is_empty(a);
}

#endif
