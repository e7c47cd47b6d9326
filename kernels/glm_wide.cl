/* The value and gradient for any number of columns. A work-group reads each of its tiles twice:
 * across, for the linear predictors, then down, one item a column, for the gradient, which it keeps
 * in `partials`. Every part must have at least one tile.
 *
 * Options: GS_CHAINS. */
#include "kernels/glm_batch.h"

#define SLICES (GS_GROUP_SIZE / GS_TILE_ROWS)
#define QUADS (GS_TILE_ROWS / 4)

#if GS_SINGLE
typedef float4 real4;
#else
typedef double4 real4;
#endif

#if GS_HALF
#define LOAD_FOUR_STORED(pointer, index) vloada_half4(index, pointer)
#else
#define LOAD_FOUR_STORED(pointer, index) ((global const real4 *)(pointer))[index]
#endif

GS_INLINE void add_columns(group_share share, global const stored *tile, uint columns,
                           local const real *scores, bool is_first) {
    for (uint column = get_local_id(0); column < columns; column += GS_GROUP_SIZE) {
        real sums[GS_CHAINS] = {0};
        real4 entries[QUADS];
        GS_UNROLL
        for (int quad = 0; quad < QUADS; quad++)
            entries[quad] = LOAD_FOUR_STORED(tile, column * QUADS + quad);
        GS_UNROLL
        for (int quad = 0; quad < QUADS; quad++) {
            GS_UNROLL
            for (int chain = 0; chain < GS_CHAINS; chain++)
                sums[chain] += dot(entries[quad], vload4(chain * QUADS + quad, scores));
        }
        GS_UNROLL
        for (uint chain = 0; chain < GS_CHAINS; chain++)
            if (chain < share.chains) {
                global total *sum = share.partials + chain * (columns + GS_COLUMN_TOTALS) +
                                    GS_COLUMN_TOTALS + column;
                *sum = add_real(is_first ? to_total(0) : *sum, sums[chain]);
            }
    }
}

GS_KERNEL void glm_wide(GLM_DATA, global total *restrict partials, uint chains,
                        global const real *restrict coefficients, uint columns) {
    local real shares[GS_CHAINS * GS_GROUP_SIZE], scores[GS_CHAINS * GS_TILE_ROWS];
    local total scratch[GS_GROUP_SIZE];
    uint item = get_local_id(0), lane = item % GS_TILE_ROWS;
    group_share share = find_share(coefficients, partials, chains, columns);
    real constant_term = own_constant(share, GS_TILE_ROWS, columns);

    total running[GS_COLUMN_TOTALS] = {to_total(0), to_total(0)};
    ulong start = (ulong)share.part * GS_TILE_ROWS;
    for (ulong first = start; first < rows; first += (ulong)share.parts * GS_TILE_ROWS) {
        global const stored *tile = x + gs_row_start(first, columns);
        ulong row = first + lane;
        real sums[GS_CHAINS] = {0};
        add_predictors(tile + lane, item / GS_TILE_ROWS, SLICES, columns, share.coefficients,
                       GS_CHAINS, sums);
        finish_rows(sums, GS_TILE_ROWS, constant_term + load_offset(offset, row), y[row],
                    row < rows, shares, scores, running);
        add_columns(share, tile, columns, scores, first == start);
    }
    store_running(share, running, GS_TILE_ROWS, columns, scratch);
}
