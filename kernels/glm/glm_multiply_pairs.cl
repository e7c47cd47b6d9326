/* Multiplies `count` pairs of the columns of a tiled matrix. The products are tiled too. Each
 * work-group takes one tile. */
#include "kernels/glm/storage.h"

GS_KERNEL void glm_multiply_pairs(global const real *restrict matrix, uint columns,
                                  global const uint2 *restrict pairs, uint count,
                                  global real *restrict products) {
    ulong row = get_group_id(0) * (ulong)GS_TILE_ROWS + get_local_id(0) % GS_TILE_ROWS;
    global const real *values = matrix + gs_row_start(row, columns);
    for (uint k = get_local_id(0) / GS_TILE_ROWS; k < count; k += GS_GROUP_SIZE / GS_TILE_ROWS)
        products[gs_row_start(row, count) + k * GS_TILE_ROWS] =
            values[pairs[k].x * GS_TILE_ROWS] * values[pairs[k].y * GS_TILE_ROWS];
}
