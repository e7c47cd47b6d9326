/* Reading a tiled matrix on the host, a piece at a time. */
#ifndef GS_DESIGN_UNPACK_H
#define GS_DESIGN_UNPACK_H

#include "design/scaling.h"
#include "design/tiled_matrix.h"

/* `count` tiles of X from tile `first` on, in host memory and in the storage type. */
typedef struct {
    const gs_tiled_matrix *x;
    const char *data;
    size_t first, count;
} gs_stored_tiles;

typedef gs_status gs_tiles_visitor(void *context, const gs_stored_tiles *tiles, gs_call *call);

/* Visits `count` tiles in order, starting at tile `first`. */
gs_status gs_visit_stored(const gs_tiled_matrix *x, size_t first, size_t count,
                          gs_tiles_visitor *visit, void *context, gs_call *call);

/* Reads `count` stored values of a row, starting at column `first`. `row` counts from the start of
 * X, and must lie in these tiles. */
void gs_read_stored(const gs_stored_tiles *tiles, size_t row, size_t first, size_t count,
                    double *values);

/* Writes rows of X on the user's scale, in C order. Packing them again would store the same
 * values. */
gs_status gs_unpack_columns(const gs_tiled_matrix *x, const gs_scaling *scaling, size_t first,
                            size_t count, double *values, gs_call *call);

#endif
