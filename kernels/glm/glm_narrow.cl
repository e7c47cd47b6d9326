/* Minus half the deviance (the value) and its gradient, when a whole row fits in one work-item's
 * registers.
 *
 * A work-group is GS_TILE_SUBGROUPS subgroups of GS_TILE_ROWS work-items, with one work-item for
 * each row. `subgroups_per_tile` of them, a power of two, take the same tile. Each evaluates it for
 * its own parameter vector (chain), so only the first one waits for memory. The coefficients are
 * passed by value, which saves an upload in every pass. A launch takes `chains` of the pass's
 * vectors, from `first_chain` on.
 *
 * Options: GS_COLUMNS, GS_PREDICTORS, and GS_CHAINS, the number of vectors that the argument can
 * hold. */
#include "kernels/glm/family.h"

#define COEFFICIENTS (GS_COLUMNS + 1)
#define ALL_BLOCKS (GS_PREDICTORS * COEFFICIENTS)
#define VECTOR (ALL_BLOCKS + ROW_PARAMETERS)
#define TOTALS (GS_CONSTANT_TOTAL + ALL_BLOCKS + GS_AUX_COUNT)
#define REDUCED_AT_ONCE 8         /* totals that are reduced together in local memory */
#define PADDED (GS_TILE_ROWS + 1) /* avoids bank conflicts */

typedef struct {
    real values[GS_CHAINS * VECTOR];
} vector_batch;

/* Replaces a row's linear predictors by their scores, adds to the auxiliary parameters' gradient,
 * and returns the row's value. */
GS_INLINE real find_scores(row_values data, global const real *offset, ulong row,
                           local const real *row_parameters, real *etas, real *aux_gradient) {
#ifdef GS_FAMILY_ROW
    gs_row terms = ROW_TERMS(data, etas[0], row_parameters);
    etas[0] = terms.score;
    GS_UNROLL
    for (int j = 0; j < GS_AUX_COUNT; j++)
        aux_gradient[j] += !GS_CUTPOINTS || data.y == j ? terms.aux_score
                           : data.y == j + 1            ? lower_cutpoint_score(terms)
                                                        : 0;
    return terms.value;
#else
    gs_softmax softmax = gs_softmax_start();
    GS_UNROLL
    for (int coef_block = 0; coef_block < GS_PREDICTORS; coef_block++) {
        etas[coef_block] +=
            offset ? offset[gs_row_start(row, GS_PREDICTORS) + coef_block * GS_TILE_ROWS] : 0;
        softmax = gs_softmax_add(softmax, etas[coef_block], data.y == coef_block + 1);
    }
    GS_UNROLL
    for (int coef_block = 0; coef_block < GS_PREDICTORS; coef_block++)
        etas[coef_block] = gs_times(
            data.weight, gs_softmax_score(softmax, etas[coef_block], data.y == coef_block + 1));
    return gs_times(data.weight, gs_softmax_value(softmax));
#endif
}

GS_KERNEL void glm_narrow(GLM_DATA, global total *restrict partials, uint first_chain, uint chains,
                          uint all_chains, uint subgroups_per_tile,
                          const vector_batch batch LEVEL_DATA) {
    local real coefficients[GS_CHAINS * VECTOR];
    local total by_item[REDUCED_AT_ONCE * GS_TILE_SUBGROUPS * PADDED],
        by_subgroup[TOTALS * GS_TILE_SUBGROUPS];
    uint item = get_local_id(0), lane = item % GS_TILE_ROWS, subgroup = item / GS_TILE_ROWS;
    uint chain = subgroup % subgroups_per_tile, streams = GS_TILE_SUBGROUPS / subgroups_per_tile;

    for (uint i = item; i < chains * VECTOR; i += GS_GROUP_SIZE)
        coefficients[i] = batch.values[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    total value = to_total(0);
    real gradient[ALL_BLOCKS + GS_AUX_COUNT];
    GS_UNROLL
    for (int j = 0; j < ALL_BLOCKS + GS_AUX_COUNT; j++)
        gradient[j] = 0;

    /* `volatile` keeps the coefficients out of registers, which lets twice as many work-groups run
     * at once. */
    volatile local const real *beta = coefficients + chain * VECTOR;
    local const real *row_parameters = coefficients + chain * VECTOR + ALL_BLOCKS;
    ulong first =
        (get_group_id(0) * streams + subgroup / subgroups_per_tile) * (ulong)GS_TILE_ROWS + lane;
    ulong stride = get_num_groups(0) * streams * (ulong)GS_TILE_ROWS;
    for (ulong row = chain < chains ? first : rows; row < rows; row += stride) {
        global const stored *source = x + gs_row_start(row, GS_COLUMNS);
        row_values data = LOAD_ROW(row, row, SUBSET(row_parameters));
        real entries[COEFFICIENTS] = {1}, etas[GS_PREDICTORS];
        GS_UNROLL
        for (int j = 1; j < COEFFICIENTS; j++)
            entries[j] = LOAD_STORED(source, (j - 1) * GS_TILE_ROWS);
        GS_UNROLL
        for (int coef_block = 0; coef_block < GS_PREDICTORS; coef_block++)
            etas[coef_block] = beta[coef_block * COEFFICIENTS];
        GS_UNROLL
        for (int coef_block = 0; GS_TERMS && coef_block < GS_PREDICTORS; coef_block++)
            etas[coef_block] += row_effect(LEVELS, row, chain * GS_PREDICTORS + coef_block);
        GS_UNROLL
        for (int j = 1; j < COEFFICIENTS; j++) {
            GS_UNROLL
            for (int coef_block = 0; coef_block < GS_PREDICTORS; coef_block++)
                etas[coef_block] += entries[j] * beta[coef_block * COEFFICIENTS + j];
        }
        value = add_real(
            value, find_scores(data, offset, row, row_parameters, etas, gradient + ALL_BLOCKS));
        GS_UNROLL
        for (int coef_block = 0; coef_block < GS_PREDICTORS; coef_block++)
            keep_score(LEVELS, row, chain * GS_PREDICTORS + coef_block, etas[coef_block]);
        GS_UNROLL
        for (int j = 0; j < ALL_BLOCKS; j++)
            gradient[j] += etas[j / COEFFICIENTS] * entries[j % COEFFICIENTS];
    }

    GS_UNROLL
    for (int start = 0; start < TOTALS; start += REDUCED_AT_ONCE) {
        GS_UNROLL
        for (int i = 0; i < REDUCED_AT_ONCE; i++)
            if (start + i < TOTALS)
                by_item[(i * GS_TILE_SUBGROUPS + subgroup) * PADDED + lane] =
                    start + i == GS_VALUE_TOTAL ? value
                                                : to_total(gradient[start + i - GS_CONSTANT_TOTAL]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < min(REDUCED_AT_ONCE, TOTALS - start) * GS_TILE_SUBGROUPS)
            by_subgroup[start * GS_TILE_SUBGROUPS + item] =
                sum_local(by_item + item * PADDED, GS_TILE_ROWS, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (uint i = item; i < chains * TOTALS; i += GS_GROUP_SIZE)
        partials[(get_group_id(0) * all_chains + first_chain) * TOTALS + i] = sum_local(
            by_subgroup + i % TOTALS * GS_TILE_SUBGROUPS + i / TOTALS, streams, subgroups_per_tile);
}
