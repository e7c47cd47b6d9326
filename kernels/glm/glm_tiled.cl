/* The value and gradient when a few rows fit in a whole work-group's registers. X is read once.
 *
 * The group takes GS_STEP_ROWS rows at a time. Item (slice, lane) holds every SLICES-th column of
 * row `lane`, and those columns' gradients for GS_BLOCKS blocks.
 *
 * Options: GS_COLUMNS (equal to `columns`), and those of glm_batch.h. */
#include "kernels/glm/batch.h"

#define OWNED (GS_COLUMNS ? (GS_COLUMNS + SLICES - 1) / SLICES : 1)

GS_KERNEL void glm_tiled(GLM_DATA, global total *restrict partials, uint chains,
                         global const real *restrict coefficients, uint columns) {
    local total scratch[GS_BLOCKS * GS_GROUP_SIZE];
    local real scores[GS_BLOCKS * GS_STEP_ROWS], predictors[PREDICTOR_ROOM];
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS, slice = item / GS_STEP_ROWS;
    group_share share = find_share(coefficients, partials, chains, GS_COLUMNS);
    global const real *beta = share.coefficients + 1 + slice;
    finisher own;
    start_finisher(&own, share);

    real gradient[OWNED][GS_BLOCKS] = {{0}};
    for (ulong first = (ulong)share.part * GS_STEP_ROWS; first < rows;
         first += (ulong)share.parts * GS_STEP_ROWS) {
        ulong row = min(first + lane, rows - 1);
        global const stored *source = x + gs_row_start(row, GS_COLUMNS) + slice * GS_TILE_ROWS;
        real entries[OWNED], sums[GS_BLOCKS] = {0};
        row_data data = LOAD_ROW(row, offset_place(row));
        data.weight = first + lane < rows ? data.weight : 0;
        GS_UNROLL
        for (int i = 0; i < OWNED; i++)
            entries[i] = i + 1 < OWNED || i * SLICES + slice < GS_COLUMNS
                             ? LOAD_STORED(source, i * SLICES * GS_TILE_ROWS)
                             : 0;
        GS_UNROLL
        for (int i = 0; i < OWNED; i++)
            if (i + 1 < OWNED || i * SLICES + slice < GS_COLUMNS) {
                GS_UNROLL
                for (int block = 0; block < GS_BLOCKS; block++)
                    sums[block] += entries[i] * beta[block * share.block_step + i * SLICES];
            }
        finish_rows(&own, sums, data, (local real *)scratch, predictors, scores);
        GS_UNROLL
        for (int block = 0; block < GS_BLOCKS; block++) {
            real score = scores[block * GS_STEP_ROWS + lane];
            GS_UNROLL
            for (int i = 0; i < OWNED; i++)
                gradient[i][block] += score * entries[i];
        }
    }

    store_running(&own, share, scratch);
    GS_UNROLL
    for (int i = 0; i < OWNED; i++) {
        GS_UNROLL
        for (int block = 0; block < GS_BLOCKS; block++)
            scratch[(lane * GS_BLOCKS + block) * SLICES + slice] = to_total(gradient[i][block]);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint block = item / SLICES, column = i * SLICES + item % SLICES;
        if (block < share.blocks && column < GS_COLUMNS)
            share.partials[block * share.total_step + GS_COLUMN_TOTALS + column] =
                sum_local(scratch + item, GS_STEP_ROWS, GS_BLOCKS * SLICES);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
