/* Copying, rearranging and combining the entries of matrices. */
#ifndef GS_LINALG_ENTRIES_H
#define GS_LINALG_ENTRIES_H

#include "kernels/math/statistics.h"
#include "linalg/workspace.h"

/* Both spread their operands over the target, and convert. The second computes in x's type. */
void gs_copy(gs_workspace *w, gs_matrix target, gs_matrix source);
void gs_combine(gs_workspace *w, gs_matrix target, gs_matrix x, gs_operation operation,
                gs_matrix y);

/* `a` itself if it has that type, and otherwise a copy. */
gs_matrix gs_as_type(gs_workspace *w, gs_matrix a, gs_dtype dtype);

/* What is taken from a floating matrix. Entries outside `part` are not read, and become 0. */
typedef struct {
    gs_part part;
    bool mirrors;           /* they are taken from across the diagonal instead */
    bool unit;              /* the diagonal becomes 1 */
    const gs_matrix *order; /* an int32 column: the source's row for each of the target's */
} gs_arrangement;

/* The source may be the target, if there is no order. */
void gs_arrange(gs_workspace *w, gs_matrix target, gs_matrix source, gs_arrangement how);

/* New matrices of the working type. */
gs_matrix gs_arranged(gs_workspace *w, gs_matrix source, gs_arrangement how);
gs_matrix gs_zeros(gs_workspace *w, size_t count, size_t rows, size_t columns);
gs_matrix gs_identity(gs_workspace *w, size_t count, size_t rows, size_t columns);

static inline gs_matrix gs_part_of(gs_workspace *w, gs_matrix source, gs_part part) {
    return gs_arranged(w, source, (gs_arrangement){.part = part});
}

/* Int32 columns that count from 0. */
gs_matrix gs_natural_order(gs_workspace *w, size_t count, size_t length);

/* Entries on the host go matrix by matrix, and in each column by column. */
double *gs_fetch(gs_workspace *w, gs_matrix a);
void gs_store(gs_workspace *w, gs_matrix target, const double *entries);
gs_matrix gs_send(gs_workspace *w, const double *entries, gs_dtype dtype, size_t count, size_t rows,
                  size_t columns);

/* A copy on another device, with contiguous columns. */
gs_matrix gs_moved(gs_workspace *w, gs_matrix a, gs_device *device);

/* A statistic of each column, or of each matrix, on the host. */
double *gs_measure_columns(gs_workspace *w, gs_matrix a, gs_statistic statistic);
double *gs_measure(gs_workspace *w, gs_matrix a, gs_statistic statistic);

/* The largest sum of the sizes in a column, for each matrix. */
double *gs_one_norms(gs_workspace *w, gs_matrix a);

#endif
