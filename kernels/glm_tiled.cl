/* The value and gradient when a few rows fit in a whole work-group's registers. X is read once.
 *
 * The group takes GS_STEP_ROWS rows at a time. Item (slice, lane) holds every SLICES-th column of
 * row `lane`, and those columns' gradients for GS_CHAINS chains.
 *
 * Options: GS_COLUMNS (equal to `columns`), GS_STEP_ROWS (it divides GS_TILE_ROWS), GS_CHAINS. */
#include "kernels/glm_batch.h"

#define SLICES (GS_GROUP_SIZE / GS_STEP_ROWS)
#define OWNED ((GS_COLUMNS + SLICES - 1) / SLICES)

GS_KERNEL void glm_tiled(GLM_DATA, global total *restrict partials, uint chains,
                         global const real *restrict coefficients, uint columns) {
    local real shares[GS_CHAINS * GS_GROUP_SIZE], scores[GS_CHAINS * GS_STEP_ROWS];
    local total scratch[GS_CHAINS * GS_GROUP_SIZE];
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS, slice = item / GS_STEP_ROWS;
    group_share share = find_share(coefficients, partials, chains, columns);
    global const real *beta = share.coefficients + 1 + slice;
    real constant_term = own_constant(share, GS_STEP_ROWS, columns);

    total running[GS_COLUMN_TOTALS] = {to_total(0), to_total(0)};
    real gradient[OWNED][GS_CHAINS] = {{0}};
    for (ulong first = (ulong)share.part * GS_STEP_ROWS; first < rows;
         first += (ulong)share.parts * GS_STEP_ROWS) {
        ulong row = first + lane;
        global const stored *source = x + gs_row_start(row, GS_COLUMNS) + slice * GS_TILE_ROWS;
        real entries[OWNED], sums[GS_CHAINS] = {0};
        real outcome = y[row], base = constant_term + load_offset(offset, row);
        GS_UNROLL
        for (int i = 0; i < OWNED; i++)
            entries[i] = i + 1 < OWNED || i * SLICES + slice < GS_COLUMNS
                             ? LOAD_STORED(source, i * SLICES * GS_TILE_ROWS)
                             : 0;
        GS_UNROLL
        for (int i = 0; i < OWNED; i++)
            if (i + 1 < OWNED || i * SLICES + slice < GS_COLUMNS) {
                GS_UNROLL
                for (int chain = 0; chain < GS_CHAINS; chain++)
                    sums[chain] += entries[i] * beta[chain * (GS_COLUMNS + 1) + i * SLICES];
            }
        finish_rows(sums, GS_STEP_ROWS, base, outcome, row < rows, shares, scores, running);
        GS_UNROLL
        for (int chain = 0; chain < GS_CHAINS; chain++) {
            real score = scores[chain * GS_STEP_ROWS + lane];
            GS_UNROLL
            for (int i = 0; i < OWNED; i++)
                gradient[i][chain] += score * entries[i];
        }
    }

    store_running(share, running, GS_STEP_ROWS, columns, scratch);
    GS_UNROLL
    for (int i = 0; i < OWNED; i++) {
        GS_UNROLL
        for (int chain = 0; chain < GS_CHAINS; chain++)
            scratch[(lane * GS_CHAINS + chain) * SLICES + slice] = to_total(gradient[i][chain]);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint chain = item / SLICES, column = i * SLICES + item % SLICES;
        if (chain < share.chains && column < GS_COLUMNS)
            share.partials[chain * (GS_COLUMNS + GS_COLUMN_TOTALS) + GS_COLUMN_TOTALS + column] =
                sum_local(scratch + item, GS_STEP_ROWS, GS_CHAINS * SLICES);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
