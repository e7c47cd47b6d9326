/* The value and gradient for thousands of columns, with X read once.
 *
 * The group takes GS_STEP_ROWS rows at a time, as glm_tiled does. But here an item holds all those
 * rows of every GS_GROUP_SIZE-th column, so no column's gradient takes registers in two items.
 *
 * Options: GS_COLUMNS (equal to `columns`), and those of glm_batch.h, with 2 or 4 rows. */
#include "kernels/glm/batch.h"

#define OWNED ((GS_COLUMNS + GS_GROUP_SIZE - 1) / GS_GROUP_SIZE)
#define PADDED (GS_GROUP_SIZE + GS_TILE_ROWS / GS_STEP_ROWS) /* against bank conflicts */
#define IS_OWNED(i) ((i) + 1 < OWNED || (i)*GS_GROUP_SIZE + get_local_id(0) < GS_COLUMNS)

GS_KERNEL void glm_broad(GLM_DATA, global total *restrict partials, uint chains,
                         global const real *restrict coefficients, uint columns) {
    local total scratch[GS_BLOCKS * GS_GROUP_SIZE];
    local real by_item[GS_BLOCKS * GS_STEP_ROWS * PADDED];
    local real scores[GS_BLOCKS * GS_STEP_ROWS], predictors[PREDICTOR_ROOM];
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS, slice = item / GS_STEP_ROWS;
    group_share share = find_share(coefficients, partials, chains, GS_COLUMNS);
    global const real *beta = share.coefficients + 1 + item;
    finisher own;
    start_finisher(&own, share);

    real gradient[OWNED][GS_BLOCKS] = {{0}};
    for (ulong first = (ulong)share.part * GS_STEP_ROWS; first < rows;
         first += (ulong)share.parts * GS_STEP_ROWS) {
        global const stored *source = x + gs_row_start(first, GS_COLUMNS) + item * GS_TILE_ROWS;
        real entries[OWNED][GS_STEP_ROWS] = {{0}}, sums[GS_BLOCKS] = {0};
        row_data data = LOAD_ROW(first + lane, offset_place(first + lane));
        GS_UNROLL
        for (int i = 0; i < OWNED; i++)
            if (IS_OWNED(i))
                LOAD_RUN(GS_STEP_ROWS, entries[i], source + i * GS_GROUP_SIZE * GS_TILE_ROWS);
        GS_UNROLL
        for (int block = 0; block < GS_BLOCKS; block++) {
            real products[GS_STEP_ROWS] = {0};
            GS_UNROLL
            for (int i = 0; i < OWNED; i++) {
                real factor = IS_OWNED(i) ? beta[block * share.block_step + i * GS_GROUP_SIZE] : 0;
                GS_UNROLL
                for (int r = 0; r < GS_STEP_ROWS; r++)
                    products[r] += entries[i][r] * factor;
            }
            GS_UNROLL
            for (int r = 0; r < GS_STEP_ROWS; r++)
                by_item[(block * GS_STEP_ROWS + r) * PADDED + item] = products[r];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        GS_UNROLL
        for (int k = 0; k < GS_BLOCKS * GS_STEP_ROWS; k++)
            sums[k % GS_BLOCKS] += by_item[(k % GS_BLOCKS * GS_STEP_ROWS + lane) * PADDED +
                                           k / GS_BLOCKS * SLICES + slice];
        finish_rows(&own, sums, data, (local real *)scratch, predictors, scores);
        GS_UNROLL
        for (int k = 0; k < GS_BLOCKS * GS_STEP_ROWS; k++) {
            real score = scores[k];
            GS_UNROLL
            for (int i = 0; i < OWNED; i++)
                gradient[i][k / GS_STEP_ROWS] += score * entries[i][k % GS_STEP_ROWS];
        }
    }

    store_running(&own, share, scratch);
    GS_UNROLL
    for (int k = 0; k < GS_BLOCKS * OWNED; k++)
        if (k / OWNED < share.blocks && IS_OWNED(k % OWNED))
            share.partials[k / OWNED * share.total_step + GS_COLUMN_TOTALS +
                           k % OWNED * GS_GROUP_SIZE + item] =
                to_total(gradient[k % OWNED][k / OWNED]);
}
