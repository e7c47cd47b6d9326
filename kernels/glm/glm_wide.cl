/* The value and gradient for any number of columns. A work-group reads each of its tiles twice:
 * across, for the linear predictors, then down, one item a column, for the gradient, which it keeps
 * in `partials`. Every part must have at least one tile.
 *
 * Options: those of glm_batch.h, with GS_STEP_ROWS a whole tile. */
#include "kernels/glm/batch.h"

#define QUADS (GS_TILE_ROWS / 4)

GS_INLINE void add_columns(group_share share, global const stored *tile, local const real *scores,
                           bool is_first) {
    for (uint column = get_local_id(0); column < share.columns; column += GS_GROUP_SIZE) {
        real sums[GS_BLOCKS] = {0};
        REALS(4) entries[QUADS];
        GS_UNROLL
        for (int quad = 0; quad < QUADS; quad++)
            entries[quad] = LOAD_ROWS(4, tile + (column * QUADS + quad) * 4);
        GS_UNROLL
        for (int quad = 0; quad < QUADS; quad++) {
            GS_UNROLL
            for (int block = 0; block < GS_BLOCKS; block++)
                sums[block] += dot(entries[quad], vload4(block * QUADS + quad, scores));
        }
        GS_UNROLL
        for (uint block = 0; block < GS_BLOCKS; block++)
            if (block < share.blocks) {
                global total *sum =
                    share.partials + block * share.total_step + GS_COLUMN_TOTALS + column;
                *sum = add_real(is_first ? to_total(0) : *sum, sums[block]);
            }
    }
}

GS_KERNEL void glm_wide(GLM_DATA, global total *restrict partials, uint chains,
                        global const real *restrict coefficients, uint columns) {
    local total scratch[GS_BLOCKS * GS_GROUP_SIZE];
    local real scores[GS_BLOCKS * GS_TILE_ROWS], predictors[PREDICTOR_ROOM];
    uint item = get_local_id(0), lane = item % GS_TILE_ROWS;
    group_share share = find_share(coefficients, partials, chains, columns);
    finisher own;
    start_finisher(&own, share);

    ulong start = (ulong)share.part * GS_TILE_ROWS;
    for (ulong first = start; first < rows; first += (ulong)share.parts * GS_TILE_ROWS) {
        global const stored *tile = x + gs_row_start(first, columns);
        ulong row = first + lane;
        real sums[GS_BLOCKS] = {0};
        add_predictors(tile + lane, item / GS_TILE_ROWS, SLICES, columns, share.coefficients,
                       share.block_step, GS_BLOCKS, sums);
        finish_rows(&own, sums, LOAD_ROW(row, offset_place(row)), (local real *)scratch, predictors,
                    scores);
        add_columns(share, tile, scores, first == start);
    }
    store_running(&own, share, scratch);
}
