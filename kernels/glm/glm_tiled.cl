/* Minus half the deviance, and its gradient, when a few rows fit in the registers of a whole
 * work-group. X is read once.
 *
 * The work-group takes GS_STEP_ROWS rows at a time. Work-item (slice, lane), as batch.h defines
 * those, holds every SLICES-th column of row `lane`, and the gradients of those columns for
 * GS_COEF_BLOCKS coefficient blocks.
 *
 * Options: GS_COLUMNS (equal to `columns`), and those of batch.h. */
#include "kernels/glm/batch.h"

#define ITEM_COLUMNS (GS_COLUMNS ? (GS_COLUMNS + SLICES - 1) / SLICES : 1)

GS_KERNEL void glm_tiled(GLM_DATA, global total *restrict partials, uint chains,
                         global const real *restrict coefficients, uint columns LEVEL_DATA) {
    local total scratch[GS_COEF_BLOCKS * GS_GROUP_SIZE];
    local real scores[GS_COEF_BLOCKS * GS_STEP_ROWS], predictors[PREDICTOR_SLOTS];
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS, slice = item / GS_STEP_ROWS;
    assignment work = find_assignment(coefficients, partials, chains, GS_COLUMNS);
    global const real *beta = work.coefficients + 1 + slice;
    row_totals state;
    start_row_totals(&state, work, LEVELS, rows);

    real gradient[ITEM_COLUMNS][GS_COEF_BLOCKS] = {{0}};
    for (ulong first = (ulong)work.segment * GS_STEP_ROWS; first < rows;
         first += (ulong)work.segments * GS_STEP_ROWS) {
        ulong row = min(first + lane, rows - 1);
        global const stored *source = x + gs_row_start(row, GS_COLUMNS) + slice * GS_TILE_ROWS;
        real entries[ITEM_COLUMNS], sums[GS_COEF_BLOCKS] = {0};
        row_values data = LOAD_ROW(row, offset_index(row), state.subset);
        data.weight = first + lane < rows ? data.weight : 0;
        GS_UNROLL
        for (int i = 0; i < ITEM_COLUMNS; i++)
            entries[i] = i + 1 < ITEM_COLUMNS || i * SLICES + slice < GS_COLUMNS
                             ? LOAD_STORED(source, i * SLICES * GS_TILE_ROWS)
                             : 0;
        GS_UNROLL
        for (int i = 0; i < ITEM_COLUMNS; i++)
            if (i + 1 < ITEM_COLUMNS || i * SLICES + slice < GS_COLUMNS) {
                GS_UNROLL
                for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++)
                    sums[coef_block] +=
                        entries[i] * beta[coef_block * work.block_step + i * SLICES];
            }
        finish_rows(&state, sums, first + lane, data, (local real *)scratch, predictors, scores);
        GS_UNROLL
        for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++) {
            real score = scores[coef_block * GS_STEP_ROWS + lane];
            GS_UNROLL
            for (int i = 0; i < ITEM_COLUMNS; i++)
                gradient[i][coef_block] += score * entries[i];
        }
    }

    store_running(&state, work, scratch);
    GS_UNROLL
    for (int i = 0; i < ITEM_COLUMNS; i++) {
        GS_UNROLL
        for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++)
            scratch[(lane * GS_COEF_BLOCKS + coef_block) * SLICES + slice] =
                to_total(gradient[i][coef_block]);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint coef_block = item / SLICES, column = i * SLICES + item % SLICES;
        if (coef_block < work.coef_blocks && column < GS_COLUMNS)
            work.partials[coef_block * work.total_step + GS_COLUMN_TOTALS + column] =
                sum_local(scratch + item, GS_STEP_ROWS, GS_COEF_BLOCKS * SLICES);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
