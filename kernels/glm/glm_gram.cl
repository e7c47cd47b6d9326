/* X'WX, or X'V if there are `vectors`. A work-group computes one block of it over one part of the
 * tiles, and each work-item GS_REACH by GS_REACH entries of the block.
 *
 * A launch covers tiles `first_tile` to `end_tile` and adds to what earlier launches left, so the
 * host can cut long work into slices. Slices start at multiples of the number of parts, and then
 * the result does not depend on them.
 *
 * Options: GS_REACH. */
#include "kernels/glm/storage.h"

#define SIDE 16 /* the group is SIDE by SIDE items, and stages SIDE rows at a time */
#define BLOCK (SIDE * GS_REACH)
#define PADDED (BLOCK + 1) /* against bank conflicts */

GS_INLINE real vector_entry(global const real *row, uint column, uint count) {
    return column < count ? row[column * GS_TILE_ROWS] : 0;
}

GS_KERNEL void glm_gram(global const stored *restrict x, global const real *restrict weights,
                        global const real *restrict vectors, uint vector_count, uint columns,
                        uint blocks, ulong first_tile, ulong end_tile,
                        global total *restrict partials) {
    local real left[SIDE * PADDED], right[SIDE * PADDED];
    uint down = get_local_id(0) / SIDE, across = get_local_id(0) % SIDE;
    uint part = get_group_id(0) / blocks, parts = get_num_groups(0) / blocks;
    gs_block_place place = gs_locate_block(get_group_id(0) % blocks, BLOCK, vector_count);
    global total *result = partials + (get_group_id(0) * (ulong)BLOCK + down) * BLOCK + across;

    total sums[GS_REACH * GS_REACH];
    GS_UNROLL
    for (int e = 0; e < GS_REACH * GS_REACH; e++)
        sums[e] = first_tile ? result[(e / GS_REACH * BLOCK + e % GS_REACH) * SIDE] : to_total(0);

    for (ulong tile = first_tile + part; tile < end_tile; tile += parts)
        for (uint step = 0; step < GS_TILE_ROWS; step += SIDE) {
            ulong row = tile * GS_TILE_ROWS + step + across;
            global const stored *source = x + gs_row_start(row, columns);
            real weight = vectors ? 1 : weights[row];
            GS_UNROLL
            for (int i = 0; i < GS_REACH; i++) {
                uint column = i * SIDE + down;
                left[across * PADDED + column] =
                    weight * design_entry(source, place.row * BLOCK + column, columns);
                right[across * PADDED + column] =
                    !vectors ? design_entry(source, place.column * BLOCK + column, columns)
                             : vector_entry(vectors + gs_row_start(row, vector_count),
                                            place.column * BLOCK + column, vector_count);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            real products[GS_REACH * GS_REACH] = {0};
#pragma unroll 4
            for (int r = 0; r < SIDE; r++) {
                GS_UNROLL
                for (int e = 0; e < GS_REACH * GS_REACH; e++)
                    products[e] += left[r * PADDED + e / GS_REACH * SIDE + down] *
                                   right[r * PADDED + e % GS_REACH * SIDE + across];
            }
            GS_UNROLL
            for (int e = 0; e < GS_REACH * GS_REACH; e++)
                sums[e] = add_real(sums[e], products[e]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }

    GS_UNROLL
    for (int e = 0; e < GS_REACH * GS_REACH; e++)
        result[(e / GS_REACH * BLOCK + e % GS_REACH) * SIDE] = sums[e];
}
