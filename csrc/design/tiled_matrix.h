/* A design matrix in a buffer, in the layout of kernels/design/tiles.h. */
#ifndef GS_DESIGN_TILED_MATRIX_H
#define GS_DESIGN_TILED_MATRIX_H

#include "array/dtype.h"
#include "backend/buffer.h"
#include "base/size.h"
#include "kernels/design/packing.h"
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

#endif
