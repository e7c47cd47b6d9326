/* How glm_tiled and glm_wide share out a batch. A work-group serves GS_CHAINS coefficient vectors
 * and one part of the rows. Groups with the same part are neighbours, so they meet in the cache. */
#ifndef GS_KERNELS_GLM_BATCH_H
#define GS_KERNELS_GLM_BATCH_H

#include "kernels/glm_common.h"

typedef struct {
    uint part, parts;
    uint chains;                     /* this group's, at most GS_CHAINS */
    global const real *coefficients; /* GS_CHAINS vectors: the host pads the batch */
    global total *partials;
} group_share;

GS_INLINE group_share find_share(global const real *coefficients, global total *partials,
                                 uint chains, uint columns) {
    uint sets = (chains + GS_CHAINS - 1) / GS_CHAINS, first = get_group_id(0) % sets * GS_CHAINS;
    group_share share;
    share.part = get_group_id(0) / sets;
    share.parts = get_num_groups(0) / sets;
    share.chains = min(chains - first, (uint)GS_CHAINS);
    share.coefficients = coefficients + first * (columns + 1);
    share.partials = partials + ((ulong)share.part * chains + first) * (columns + GS_COLUMN_TOTALS);
    return share;
}

/* The group works on `step_rows` rows at a time. Item (slice, lane) has summed some columns of row
 * `lane` into `sums`, one per chain. Item (chain, lane) then finishes that row: it adds the row's
 * terms to `running`, and leaves its score in scores[chain * step_rows + lane] for all to read.
 * `base` is that item's constant plus offset. */
GS_INLINE void finish_rows(const real *sums, uint step_rows, real base, real outcome, bool is_data,
                           local real *shares, local real *scores, total *running) {
    uint item = get_local_id(0);
    GS_UNROLL
    for (int chain = 0; chain < GS_CHAINS; chain++)
        shares[chain * GS_GROUP_SIZE + item] = sums[chain];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < GS_CHAINS * step_rows) {
        local const real *share = shares + item / step_rows * GS_GROUP_SIZE + item % step_rows;
        real even = base, odd = 0;
        for (uint at = 0; at < GS_GROUP_SIZE; at += 2 * step_rows) {
            even += share[at];
            odd += share[at + step_rows];
        }
        gs_row terms = row_terms(outcome, even + odd, is_data);
        running[GS_VALUE_TOTAL] = add_real(running[GS_VALUE_TOTAL], terms.value);
        running[GS_CONSTANT_TOTAL] = add_real(running[GS_CONSTANT_TOTAL], terms.score);
        scores[item] = terms.score;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* The constant of the chain whose rows this item finishes. */
GS_INLINE real own_constant(group_share share, uint step_rows, uint columns) {
    return share.coefficients[get_local_id(0) / step_rows % GS_CHAINS * (columns + 1)];
}

/* Writes the totals that finish_rows kept. `scratch` holds GS_GROUP_SIZE totals. */
GS_INLINE void store_running(group_share share, const total *running, uint step_rows, uint columns,
                             local total *scratch) {
    uint item = get_local_id(0);
    GS_UNROLL
    for (int which = 0; which < GS_COLUMN_TOTALS; which++) {
        scratch[item] = running[which];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < share.chains)
            share.partials[item * (columns + GS_COLUMN_TOTALS) + which] =
                sum_local(scratch + item * step_rows, step_rows, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif
