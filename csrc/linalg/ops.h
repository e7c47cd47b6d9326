/* What each back end supplies. A form is called only while the work is going, with matrices that
 * are not empty. Those that it overwrites are the workspace's own, with contiguous columns unless
 * it says otherwise. */
#ifndef GS_LINALG_OPS_H
#define GS_LINALG_OPS_H

#include "linalg/linalg.h"

typedef struct {
    gs_status (*arrange)(const gs_arrange_job *job, const gs_storage *target,
                         const gs_storage *source, const gs_storage *order, gs_call *call);
    /* The depth may be 0. */
    void (*multiply)(gs_workspace *w, const gs_product *product);
    /* Overwrites `sides`, which may lie by rows. */
    void (*substitute)(gs_workspace *w, gs_triangle triangle, gs_matrix sides);
    /* Sets a new matrix, which may too. `b` has any type. A NaN or an infinity in it reaches only
     * the entries whose sums hold it: the zeros beside the triangle are no terms. */
    void (*multiply_triangle)(gs_workspace *w, gs_matrix target, gs_triangle triangle, gs_matrix b);

    /* Takes and leaves a lower triangle above which is 0. The first entry of the diagonal that is
     * not positive marks a failure. */
    void (*cholesky)(gs_workspace *w, gs_matrix a);
    /* Replaces L by the lower triangle of the inverse of L L'. */
    void (*invert_cholesky)(gs_workspace *w, gs_matrix factor);
    /* The order is the natural one at first. */
    void (*lu)(gs_workspace *w, gs_lu_factors lu);
    /* Gives the inverse of L U, which may be in place of the factors. */
    gs_matrix (*invert_lu)(gs_workspace *w, gs_matrix factors);

    /* These use `a` up. `order` is NULL for no pivoting, and for svd `a` is not wide. */
    gs_qr_factors (*qr)(gs_workspace *w, gs_matrix a, size_t q_columns, const gs_matrix *order);
    gs_spectrum (*eigh)(gs_workspace *w, gs_matrix a, bool wants_vectors);
    gs_spectrum (*svd)(gs_workspace *w, gs_matrix a, size_t left_columns);
    gs_least_squares (*lstsq)(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff);
} gs_linalg_forms;

extern const gs_linalg_forms gs_cpu_linalg, gs_opencl_linalg;

static inline const gs_linalg_forms *gs_forms(const gs_workspace *w) {
    return w->device->opencl ? &gs_opencl_linalg : &gs_cpu_linalg;
}

/* Whether a form may be called for this matrix. */
static inline bool gs_has_work(const gs_workspace *w, gs_matrix a) {
    return gs_workspace_ok(w) && !gs_is_empty(a);
}

#endif
