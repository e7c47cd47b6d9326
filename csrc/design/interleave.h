/* Turning some columns of a tiled matrix into short contiguous rows. Sums by level or by cluster
 * (segments.h) fetch rows in a scattered order, and then use all of each memory transaction. */
#ifndef GS_DESIGN_INTERLEAVE_H
#define GS_DESIGN_INTERLEAVE_H

#include "design/tiled_matrix.h"

/* More columns at once would gain little, and would take more temporary memory. */
enum { GS_INTERLEAVED_COLUMNS = 16 };

/* Some columns of the matrix W [1 X], where column 0 is the constant. */
typedef struct {
    gs_tiled_matrix x;
    gs_buffer weights;   /* the diagonal of W, in X's compute type; empty for the identity */
    size_t first, count; /* `count` is at most GS_INTERLEAVED_COLUMNS */
    bool is_squared;     /* each entry of X is squared before it is weighted */
} gs_weighted_columns;

/* Allocates `rows`, and fills it with the columns in row-major order and in X's compute type. The
 * padding rows are included. The caller releases `rows`, whatever the status. */
gs_status gs_interleave(const gs_weighted_columns *columns, gs_device *device, gs_buffer *rows,
                        gs_call *call);

/* The same for one tile that is in host memory, in float64. The rows of `rows` are `step` apart. */
void gs_interleave_tile(const gs_weighted_columns *columns, size_t tile, double *rows, size_t step);

#endif
