/* Minus half the deviance, and its gradient, for thousands of columns. X is read once.
 *
 * The work-group takes GS_STEP_ROWS rows at a time, as in glm_tiled. But here a work-item holds all
 * those rows of every GS_GROUP_SIZE-th column. So each column's gradient takes registers in only
 * one work-item.
 *
 * Options: GS_COLUMNS (equal to `columns`), and those of batch.h, with GS_STEP_ROWS 2 or 4. */
#include "kernels/glm/batch.h"

#define ITEM_COLUMNS ((GS_COLUMNS + GS_GROUP_SIZE - 1) / GS_GROUP_SIZE)
#define PADDED (GS_GROUP_SIZE + GS_TILE_ROWS / GS_STEP_ROWS) /* avoids bank conflicts */
#define HAS_COLUMN(i) ((i) + 1 < ITEM_COLUMNS || (i)*GS_GROUP_SIZE + get_local_id(0) < GS_COLUMNS)

GS_KERNEL void glm_broad(GLM_DATA, global total *restrict partials, uint chains,
                         global const real *restrict coefficients, uint columns LEVEL_DATA) {
    local total scratch[GS_COEF_BLOCKS * GS_GROUP_SIZE];
    local real by_item[GS_COEF_BLOCKS * GS_STEP_ROWS * PADDED];
    local real scores[GS_COEF_BLOCKS * GS_STEP_ROWS], predictors[PREDICTOR_SLOTS];
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS, slice = item / GS_STEP_ROWS;
    assignment work = find_assignment(coefficients, partials, chains, GS_COLUMNS);
    global const real *beta = work.coefficients + 1 + item;
    row_totals state;
    start_row_totals(&state, work, LEVELS, rows);

    real gradient[ITEM_COLUMNS][GS_COEF_BLOCKS] = {{0}};
    for (ulong first = (ulong)work.segment * GS_STEP_ROWS; first < rows;
         first += (ulong)work.segments * GS_STEP_ROWS) {
        global const stored *source = x + gs_row_start(first, GS_COLUMNS) + item * GS_TILE_ROWS;
        real entries[ITEM_COLUMNS][GS_STEP_ROWS] = {{0}}, sums[GS_COEF_BLOCKS] = {0};
        row_values data = LOAD_ROW(first + lane, offset_index(first + lane), state.subset);
        GS_UNROLL
        for (int i = 0; i < ITEM_COLUMNS; i++)
            if (HAS_COLUMN(i))
                LOAD_RUN(GS_STEP_ROWS, entries[i], source + i * GS_GROUP_SIZE * GS_TILE_ROWS);
        GS_UNROLL
        for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++) {
            real products[GS_STEP_ROWS] = {0};
            GS_UNROLL
            for (int i = 0; i < ITEM_COLUMNS; i++) {
                real factor =
                    HAS_COLUMN(i) ? beta[coef_block * work.block_step + i * GS_GROUP_SIZE] : 0;
                GS_UNROLL
                for (int r = 0; r < GS_STEP_ROWS; r++)
                    products[r] += entries[i][r] * factor;
            }
            GS_UNROLL
            for (int r = 0; r < GS_STEP_ROWS; r++)
                by_item[(coef_block * GS_STEP_ROWS + r) * PADDED + item] = products[r];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        GS_UNROLL
        for (int k = 0; k < GS_COEF_BLOCKS * GS_STEP_ROWS; k++)
            sums[k % GS_COEF_BLOCKS] +=
                by_item[(k % GS_COEF_BLOCKS * GS_STEP_ROWS + lane) * PADDED +
                        k / GS_COEF_BLOCKS * SLICES + slice];
        finish_rows(&state, sums, first + lane, data, (local real *)scratch, predictors, scores);
        GS_UNROLL
        for (int k = 0; k < GS_COEF_BLOCKS * GS_STEP_ROWS; k++) {
            real score = scores[k];
            GS_UNROLL
            for (int i = 0; i < ITEM_COLUMNS; i++)
                gradient[i][k / GS_STEP_ROWS] += score * entries[i][k % GS_STEP_ROWS];
        }
    }

    store_running(&state, work, scratch);
    GS_UNROLL
    for (int k = 0; k < GS_COEF_BLOCKS * ITEM_COLUMNS; k++)
        if (k / ITEM_COLUMNS < work.coef_blocks && HAS_COLUMN(k % ITEM_COLUMNS))
            work.partials[k / ITEM_COLUMNS * work.total_step + GS_COLUMN_TOTALS +
                          k % ITEM_COLUMNS * GS_GROUP_SIZE + item] =
                to_total(gradient[k % ITEM_COLUMNS][k / ITEM_COLUMNS]);
}
