/* The value and gradient when a whole row fits in registers.
 *
 * A work-group is GS_TEAMS teams of GS_TILE_ROWS items, one item a row. `sharing` teams, a power of
 * two, take the same tile, each for its own chain, so only the first to ask waits for memory. The
 * coefficients come by value, which saves an upload on every step.
 *
 * Options: GS_COLUMNS, GS_PREDICTORS, and GS_CHAINS, the vectors that the argument has room for. */
#include "kernels/glm/family.h"

#define COEFFICIENTS (GS_COLUMNS + 1)
#define ALL_BLOCKS (GS_PREDICTORS * COEFFICIENTS)
#define VECTOR (ALL_BLOCKS + SETTINGS)
#define TOTALS (GS_CONSTANT_TOTAL + ALL_BLOCKS + GS_EXTRAS)
#define ROUND 8                   /* totals that local memory reduces at once */
#define PADDED (GS_TILE_ROWS + 1) /* against bank conflicts */

typedef struct {
    real values[GS_CHAINS * VECTOR];
} coefficient_block;

/* Turns a row's linear predictors into their scores, adds to the extras' gradient, and gives the
 * row's value. */
GS_INLINE real find_scores(row_data data, global const real *offset, ulong row,
                           local const real *settings, real *etas, real *extras) {
#ifdef GS_FAMILY_ROW
    gs_row terms = ROW_TERMS(data, etas[0], settings);
    etas[0] = terms.score;
    GS_UNROLL
    for (int j = 0; j < GS_EXTRAS; j++)
        extras[j] += !GS_CUTS || data.y == j ? terms.extra_score
                     : data.y == j + 1       ? lower_cut_score(terms)
                                             : 0;
    return terms.value;
#else
    gs_softmax all = gs_softmax_start();
    GS_UNROLL
    for (int block = 0; block < GS_PREDICTORS; block++) {
        etas[block] += offset ? offset[gs_row_start(row, GS_PREDICTORS) + block * GS_TILE_ROWS] : 0;
        all = gs_softmax_add(all, etas[block], data.y == block + 1);
    }
    GS_UNROLL
    for (int block = 0; block < GS_PREDICTORS; block++)
        etas[block] =
            gs_times(data.weight, gs_softmax_score(all, etas[block], data.y == block + 1));
    return gs_times(data.weight, gs_softmax_value(all));
#endif
}

GS_KERNEL void glm_narrow(GLM_DATA, global total *restrict partials, uint chains, uint sharing,
                          const coefficient_block block) {
    local real coefficients[GS_CHAINS * VECTOR];
    local total by_item[ROUND * GS_TEAMS * PADDED], by_team[TOTALS * GS_TEAMS];
    uint item = get_local_id(0), lane = item % GS_TILE_ROWS, team = item / GS_TILE_ROWS;
    uint chain = team % sharing, streams = GS_TEAMS / sharing;

    for (uint i = item; i < chains * VECTOR; i += GS_GROUP_SIZE)
        coefficients[i] = block.values[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    total value = to_total(0);
    real gradient[ALL_BLOCKS + GS_EXTRAS];
    GS_UNROLL
    for (int j = 0; j < ALL_BLOCKS + GS_EXTRAS; j++)
        gradient[j] = 0;

    /* volatile keeps them out of registers, which lets twice as many groups run at once. */
    volatile local const real *beta = coefficients + chain * VECTOR;
    local const real *settings = coefficients + chain * VECTOR + ALL_BLOCKS;
    ulong first = (get_group_id(0) * streams + team / sharing) * (ulong)GS_TILE_ROWS + lane;
    ulong stride = get_num_groups(0) * streams * (ulong)GS_TILE_ROWS;
    for (ulong row = chain < chains ? first : rows; row < rows; row += stride) {
        global const stored *source = x + gs_row_start(row, GS_COLUMNS);
        row_data data = LOAD_ROW(row, row);
        real entries[COEFFICIENTS] = {1}, etas[GS_PREDICTORS];
        GS_UNROLL
        for (int j = 1; j < COEFFICIENTS; j++)
            entries[j] = LOAD_STORED(source, (j - 1) * GS_TILE_ROWS);
        GS_UNROLL
        for (int block = 0; block < GS_PREDICTORS; block++)
            etas[block] = beta[block * COEFFICIENTS];
        GS_UNROLL
        for (int j = 1; j < COEFFICIENTS; j++) {
            GS_UNROLL
            for (int block = 0; block < GS_PREDICTORS; block++)
                etas[block] += entries[j] * beta[block * COEFFICIENTS + j];
        }
        value =
            add_real(value, find_scores(data, offset, row, settings, etas, gradient + ALL_BLOCKS));
        GS_UNROLL
        for (int j = 0; j < ALL_BLOCKS; j++)
            gradient[j] += etas[j / COEFFICIENTS] * entries[j % COEFFICIENTS];
    }

    GS_UNROLL
    for (int start = 0; start < TOTALS; start += ROUND) {
        GS_UNROLL
        for (int i = 0; i < ROUND; i++)
            if (start + i < TOTALS)
                by_item[(i * GS_TEAMS + team) * PADDED + lane] =
                    start + i == GS_VALUE_TOTAL ? value
                                                : to_total(gradient[start + i - GS_CONSTANT_TOTAL]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < min(ROUND, TOTALS - start) * GS_TEAMS)
            by_team[start * GS_TEAMS + item] = sum_local(by_item + item * PADDED, GS_TILE_ROWS, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (uint i = item; i < chains * TOTALS; i += GS_GROUP_SIZE)
        partials[get_group_id(0) * chains * TOTALS + i] =
            sum_local(by_team + i % TOTALS * GS_TEAMS + i / TOTALS, streams, sharing);
}
