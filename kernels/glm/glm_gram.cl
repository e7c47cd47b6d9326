/* Computes X'WX, or X'V if `vectors` is not null. V is then `vectors`: `vector_count` columns,
 * tiled as X is. A work-group computes one submatrix over one segment of the tiles. Each work-item
 * computes GS_ITEM_DIM by GS_ITEM_DIM of its entries.
 *
 * A launch covers the tiles from `first_tile` to `end_tile`, and adds to the results of earlier
 * launches. So the host can cut long work into slices. If the slices start at multiples of the
 * number of segments, the result does not depend on where they start.
 *
 * Options: GS_ITEM_DIM. */
#include "kernels/glm/storage.h"

/* A work-group is GROUP_DIM by GROUP_DIM work-items, and copies GROUP_DIM rows at a time to local
 * memory. */
#define GROUP_DIM 16
#define SUBMATRIX_DIM (GROUP_DIM * GS_ITEM_DIM)
#define PADDED (SUBMATRIX_DIM + 1) /* avoids bank conflicts */

GS_INLINE real vector_entry(global const real *row, uint column, uint count) {
    return column < count ? row[column * GS_TILE_ROWS] : 0;
}

GS_KERNEL void glm_gram(global const stored *restrict x, global const real *restrict weights,
                        global const real *restrict vectors, uint vector_count, uint columns,
                        uint submatrices, ulong first_tile, ulong end_tile,
                        global total *restrict partials) {
    local real left[GROUP_DIM * PADDED], right[GROUP_DIM * PADDED];
    uint item_row = get_local_id(0) / GROUP_DIM, item_column = get_local_id(0) % GROUP_DIM;
    uint segment = get_group_id(0) / submatrices, segments = get_num_groups(0) / submatrices;
    gs_submatrix_position position =
        gs_locate_submatrix(get_group_id(0) % submatrices, SUBMATRIX_DIM, vector_count);
    global total *result = partials +
                           (get_group_id(0) * (ulong)SUBMATRIX_DIM + item_row) * SUBMATRIX_DIM +
                           item_column;

    total sums[GS_ITEM_DIM * GS_ITEM_DIM];
    GS_UNROLL
    for (int e = 0; e < GS_ITEM_DIM * GS_ITEM_DIM; e++)
        sums[e] = first_tile
                      ? result[(e / GS_ITEM_DIM * SUBMATRIX_DIM + e % GS_ITEM_DIM) * GROUP_DIM]
                      : to_total(0);

    for (ulong tile = first_tile + segment; tile < end_tile; tile += segments)
        for (uint step = 0; step < GS_TILE_ROWS; step += GROUP_DIM) {
            ulong row = tile * GS_TILE_ROWS + step + item_column;
            global const stored *source = x + gs_row_start(row, columns);
            real weight = vectors ? 1 : weights[row];
            GS_UNROLL
            for (int i = 0; i < GS_ITEM_DIM; i++) {
                uint column = i * GROUP_DIM + item_row;
                left[item_column * PADDED + column] =
                    weight * design_entry(source, position.row * SUBMATRIX_DIM + column, columns);
                right[item_column * PADDED + column] =
                    !vectors
                        ? design_entry(source, position.column * SUBMATRIX_DIM + column, columns)
                        : vector_entry(vectors + gs_row_start(row, vector_count),
                                       position.column * SUBMATRIX_DIM + column, vector_count);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            real products[GS_ITEM_DIM * GS_ITEM_DIM] = {0};
#pragma unroll 4
            for (int r = 0; r < GROUP_DIM; r++) {
                GS_UNROLL
                for (int e = 0; e < GS_ITEM_DIM * GS_ITEM_DIM; e++)
                    products[e] += left[r * PADDED + e / GS_ITEM_DIM * GROUP_DIM + item_row] *
                                   right[r * PADDED + e % GS_ITEM_DIM * GROUP_DIM + item_column];
            }
            GS_UNROLL
            for (int e = 0; e < GS_ITEM_DIM * GS_ITEM_DIM; e++)
                sums[e] = add_real(sums[e], products[e]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }

    GS_UNROLL
    for (int e = 0; e < GS_ITEM_DIM * GS_ITEM_DIM; e++)
        result[(e / GS_ITEM_DIM * SUBMATRIX_DIM + e % GS_ITEM_DIM) * GROUP_DIM] = sums[e];
}
