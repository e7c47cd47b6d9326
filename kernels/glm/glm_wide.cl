/* Minus half the deviance, and its gradient, for any number of columns. A work-group reads each of
 * its tiles twice. The first read goes along the rows, for the linear predictors. The second has
 * one work-item for each column, and adds to the gradient in `partials`. Every segment must have at
 * least one tile.
 *
 * Options: those of batch.h, with GS_STEP_ROWS a whole tile. */
#include "kernels/glm/batch.h"

#define QUADS (GS_TILE_ROWS / 4)

GS_INLINE void add_columns(assignment work, global const stored *tile, local const real *scores,
                           bool is_first) {
    for (uint column = get_local_id(0); column < work.columns; column += GS_GROUP_SIZE) {
        real sums[GS_COEF_BLOCKS] = {0};
        REALS(4) entries[QUADS];
        GS_UNROLL
        for (int quad = 0; quad < QUADS; quad++)
            entries[quad] = LOAD_ROWS(4, tile + (column * QUADS + quad) * 4);
        GS_UNROLL
        for (int quad = 0; quad < QUADS; quad++) {
            GS_UNROLL
            for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++)
                sums[coef_block] += dot(entries[quad], vload4(coef_block * QUADS + quad, scores));
        }
        GS_UNROLL
        for (uint coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++)
            if (coef_block < work.coef_blocks) {
                global total *sum =
                    work.partials + coef_block * work.total_step + GS_COLUMN_TOTALS + column;
                *sum = add_real(is_first ? to_total(0) : *sum, sums[coef_block]);
            }
    }
}

GS_KERNEL void glm_wide(GLM_DATA, global total *restrict partials, uint chains,
                        global const real *restrict coefficients, uint columns LEVEL_DATA) {
    local total scratch[GS_COEF_BLOCKS * GS_GROUP_SIZE];
    local real scores[GS_COEF_BLOCKS * GS_TILE_ROWS], predictors[PREDICTOR_SLOTS];
    uint item = get_local_id(0), lane = item % GS_TILE_ROWS;
    assignment work = find_assignment(coefficients, partials, chains, columns);
    row_totals state;
    start_row_totals(&state, work, LEVELS, rows);

    ulong start = (ulong)work.segment * GS_TILE_ROWS;
    for (ulong first = start; first < rows; first += (ulong)work.segments * GS_TILE_ROWS) {
        global const stored *tile = x + gs_row_start(first, columns);
        ulong row = first + lane;
        real sums[GS_COEF_BLOCKS] = {0};
        add_predictors(tile + lane, item / GS_TILE_ROWS, SLICES, columns, work.coefficients,
                       work.block_step, GS_COEF_BLOCKS, sums);
        finish_rows(&state, sums, row, LOAD_ROW(row, offset_index(row), state.subset),
                    (local real *)scratch, predictors, scores);
        add_columns(work, tile, scores, first == start);
    }
    store_running(&state, work, scratch);
}
