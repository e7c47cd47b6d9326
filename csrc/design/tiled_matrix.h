/* A design matrix in a buffer, in the layout of kernels/design/tiles.h. */
#ifndef GS_DESIGN_TILED_MATRIX_H
#define GS_DESIGN_TILED_MATRIX_H

#include "array/dtype.h"
#include "backend/buffer.h"
#include "base/size.h"
#include "kernels/design/tiles.h"

/* The struct does not own its buffer. */
typedef struct {
    gs_dtype storage;
    size_t columns, tiles;
    gs_buffer buffer;
} gs_tiled_matrix;

static inline size_t gs_tile_bytes(const gs_tiled_matrix *x) {
    return GS_TILE_ROWS * x->columns * gs_dtypes[x->storage].size;
}

/* The largest value stored for an inactive row (table.h). Products of stored values must be finite
 * too, or the row's weight of 0 would not cancel them. */
static inline double gs_max_stored_value(gs_dtype storage) {
    return storage == GS_FLOAT16 ? 65504 : storage == GS_FLOAT32 ? 1e15 : 1e150;
}

#endif
