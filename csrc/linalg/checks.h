/* Checks for NaN and infinity, and scaling by powers of two to prevent overflow and underflow. */
#ifndef GS_LINALG_CHECKS_H
#define GS_LINALG_CHECKS_H

#include "linalg/entries.h"

/* A name for messages, such as "a" or "matrix 3 of a". */
typedef struct {
    char text[64];
} gs_matrix_name;

gs_matrix_name gs_name_matrix(gs_matrix a, size_t matrix, const char *name);

/* The index of the first host value that is not finite, or `count` if all are. */
size_t gs_find_non_finite(const gs_workspace *w, const double *values, size_t count);

/* Fails, naming the first entry that is NaN or infinite. Returns max |entry| of each matrix, on the
 * host. */
double *gs_check_finite(gs_workspace *w, gs_matrix a, const char *name);

/* Like gs_check_finite for one triangle. It makes a temporary copy. */
void gs_check_finite_triangle(gs_workspace *w, gs_matrix a, gs_arrangement triangle,
                              const char *name);

bool gs_is_finite(gs_workspace *w, gs_matrix a);

/* Fails with a message about overflow if a result, computed from finite operands, is not finite. */
void gs_check_no_overflow(gs_workspace *w, gs_matrix result);

/* The power of two that scales a finite magnitude to about 1. It is limited to the range of the
 * working type, w->dtype. */
double gs_scale_for(const gs_workspace *w, double magnitude);

/* Multiplies each column of a finite matrix by the power of two that scales its largest entry to
 * about 1. Returns those scales as a row. */
gs_matrix gs_equilibrate_columns(gs_workspace *w, gs_matrix a);

typedef enum { GS_SCALE_MATRIX, GS_SCALE_COLUMNS } gs_scaling_mode;

/* Checks that a temporary matrix is finite, and scales it in place by powers of two if its squares
 * would overflow or underflow. Returns the scales, which have NULL storage if no scaling was
 * needed. */
gs_matrix gs_scale_into_range(gs_workspace *w, gs_matrix a, gs_scaling_mode scaling,
                              const char *name);

/* Multiplies or divides a result by the scales from gs_scale_into_range, and fails if that
 * overflows. It does nothing if there are no scales. */
void gs_rescale(gs_workspace *w, gs_matrix result, gs_operation operation, gs_matrix scales);

#endif
