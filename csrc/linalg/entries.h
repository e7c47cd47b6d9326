/* Copying, rearranging and combining the entries of matrices. */
#ifndef GS_LINALG_ENTRIES_H
#define GS_LINALG_ENTRIES_H

#include "kernels/math/statistics.h"
#include "linalg/workspace.h"

/* gs_copy and gs_elementwise broadcast their operands to the target's shape, and convert the result
 * to the target's dtype. gs_elementwise computes in the dtype of x. */
void gs_copy(gs_workspace *w, gs_matrix target, gs_matrix source);
void gs_elementwise(gs_workspace *w, gs_matrix target, gs_matrix x, gs_operation operation,
                    gs_matrix y);

/* Returns `a` if it already has that dtype, and otherwise a converted copy. */
gs_matrix gs_as_type(gs_workspace *w, gs_matrix a, gs_dtype dtype);

/* Options for copying a floating matrix. Entries outside the triangle `uplo` are not read, and
 * become 0. */
typedef struct {
    gs_uplo uplo;
    bool mirrors; /* fill those entries from their mirror images, making the copy symmetric */
    bool unit;    /* set the diagonal to 1 */
    const gs_matrix *order; /* an int32 column: for each row of the target, the source's row */
} gs_arrangement;

/* Copies `source` to `target` with those options. The two may be the same matrix if `order` is
 * NULL. */
void gs_arrange(gs_workspace *w, gs_matrix target, gs_matrix source, gs_arrangement how);

/* These create new matrices of the working type, w->dtype. */
gs_matrix gs_arranged(gs_workspace *w, gs_matrix source, gs_arrangement how);
gs_matrix gs_zeros(gs_workspace *w, size_t count, size_t rows, size_t columns);
gs_matrix gs_identity(gs_workspace *w, size_t count, size_t rows, size_t columns);

/* Copies a matrix, or one triangle of it with zeros elsewhere. */
static inline gs_matrix gs_new_copy(gs_workspace *w, gs_matrix source, gs_uplo uplo) {
    return gs_arranged(w, source, (gs_arrangement){.uplo = uplo});
}

/* A stack of int32 columns, each holding 0, 1, ..., length - 1. */
gs_matrix gs_identity_permutation(gs_workspace *w, size_t count, size_t length);

/* Transfers between a stack and host doubles. The host array holds the matrices one after another,
 * each in column-major order. */
double *gs_download(gs_workspace *w, gs_matrix a);
void gs_upload(gs_workspace *w, gs_matrix target, const double *entries);
gs_matrix gs_new_from_host(gs_workspace *w, const double *entries, gs_dtype dtype, size_t count,
                           size_t rows, size_t columns);

/* A column-major copy on another device. */
gs_matrix gs_copy_to_device(gs_workspace *w, gs_matrix a, gs_device *device);

/* Compute a statistic of each column, or of each matrix, and return it on the host. */
double *gs_reduce_columns(gs_workspace *w, gs_matrix a, gs_statistic statistic);
double *gs_reduce_matrices(gs_workspace *w, gs_matrix a, gs_statistic statistic);

/* The 1-norm of each matrix: its largest column sum of absolute values. */
double *gs_one_norms(gs_workspace *w, gs_matrix a);

#endif
