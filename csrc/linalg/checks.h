/* Refusing entries that are not finite, and keeping the rest within range. */
#ifndef GS_LINALG_CHECKS_H
#define GS_LINALG_CHECKS_H

#include "linalg/entries.h"

/* "a", or "matrix 3 of a", for messages. */
typedef struct {
    char text[64];
} gs_matrix_name;

gs_matrix_name gs_name_matrix(gs_matrix a, size_t matrix, const char *name);

/* The place of the first value on the host that is not finite, or else `count`. */
size_t gs_find_non_finite(const gs_workspace *w, const double *values, size_t count);

/* Fails, naming the first entry that is NaN or infinite. Gives each matrix's largest size. */
double *gs_check_finite(gs_workspace *w, gs_matrix a, const char *name);

/* The same for a triangle, at the cost of a copy. */
void gs_check_finite_part(gs_workspace *w, gs_matrix a, gs_arrangement part, const char *name);

bool gs_is_finite(gs_workspace *w, gs_matrix a);

/* For a result of finite operands. */
void gs_check_no_overflow(gs_workspace *w, gs_matrix result);

/* The power of two that brings a finite size near 1, as far as the working type can hold it. */
double gs_scale_for(const gs_workspace *w, double size);

/* Multiplies each column of a finite matrix by such a power, and gives those as a row. */
gs_matrix gs_level_columns(gs_workspace *w, gs_matrix a);

typedef enum { GS_AS_A_WHOLE, GS_BY_COLUMNS } gs_scaling;

/* Checks a matrix of the workspace's own, and multiplies it by powers of two if its squares would
 * overflow or vanish. Gives those powers, which have no storage if none was needed. */
gs_matrix gs_bring_into_range(gs_workspace *w, gs_matrix a, gs_scaling scaling, const char *name);

/* Multiplies or divides a result by such powers. */
void gs_rescale(gs_workspace *w, gs_matrix result, gs_operation operation, gs_matrix scales);

#endif
