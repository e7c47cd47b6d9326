/* How a design matrix lies in memory, on both back ends.
 *
 * X is cut into tiles of GS_TILE_ROWS rows, and each tile is stored column by column. A column of a
 * tile is then a few SIMD loads or one coalesced read, and a whole tile is contiguous. The last
 * tile is padded with rows of zeros. */
#ifndef GS_KERNELS_DESIGN_TILES_H
#define GS_KERNELS_DESIGN_TILES_H

#include "kernels/math/real.h"

#define GS_TILE_ROWS 32

/* The index of a row's first column. Each further column is GS_TILE_ROWS elements on. */
GS_INLINE uint64_t gs_row_start(uint64_t row, uint64_t columns) {
    return row / GS_TILE_ROWS * GS_TILE_ROWS * columns + row % GS_TILE_ROWS;
}

#endif
