/* How glm_tiled, glm_broad and glm_wide share out a batch. A work-group serves GS_BLOCKS blocks of
 * coefficients and one part of the rows. The blocks are those of as many vectors, or all those of
 * one multinomial vector. Groups with the same part are neighbours, so they meet in the cache.
 *
 * Options: GS_BLOCKS, and GS_STEP_ROWS, the rows that a group works on at a time. Their product is
 * at most the group's size. */
#ifndef GS_KERNELS_GLM_BATCH_H
#define GS_KERNELS_GLM_BATCH_H

#include "kernels/glm/family.h"

#define SLICES (GS_GROUP_SIZE / GS_STEP_ROWS)

#ifdef GS_FAMILY_ROW
#define PREDICTORS 1
#define PREDICTOR_ROOM 1
#else
#define PREDICTORS GS_BLOCKS
#define PREDICTOR_ROOM (GS_BLOCKS * GS_STEP_ROWS)
#endif
#define VECTORS (GS_BLOCKS / PREDICTORS)

typedef struct {
    uint part, parts, columns;
    uint blocks;                     /* that this group reports */
    uint block_step, total_step;     /* from one block's coefficients and totals to the next's */
    global const real *coefficients; /* of GS_BLOCKS blocks: the host pads the batch */
    global total *partials;
} group_share;

GS_INLINE group_share find_share(global const real *coefficients, global total *partials,
                                 uint chains, uint columns) {
    uint sets = (chains + VECTORS - 1) / VECTORS, first = get_group_id(0) % sets * VECTORS;
    uint reals = PREDICTORS * (columns + 1) + SETTINGS;
    uint totals = GS_CONSTANT_TOTAL + PREDICTORS * (columns + 1) + GS_EXTRAS;
    group_share share;
    share.part = get_group_id(0) / sets;
    share.parts = get_num_groups(0) / sets;
    share.columns = columns;
    share.blocks = min(chains - first, (uint)VECTORS) * PREDICTORS;
    share.block_step = PREDICTORS > 1 ? columns + 1 : reals;
    share.total_step = PREDICTORS > 1 ? columns + 1 : totals;
    share.coefficients = coefficients + first * reals;
    share.partials = partials + ((ulong)share.part * chains + first) * totals;
    return share;
}

/* Item (block, lane) finishes row `lane` for that block. */
GS_INLINE uint own_block(void) {
    return get_local_id(0) / GS_STEP_ROWS % GS_BLOCKS;
}

GS_INLINE ulong offset_place(ulong row) {
    return gs_row_start(row, PREDICTORS) + own_block() % PREDICTORS * GS_TILE_ROWS;
}

typedef struct {
    real constant_term;
    global const real *settings;
    total running[GS_COLUMN_TOTALS + GS_EXTRAS]; /* the value, the constant's, the extras' */
} finisher;

GS_INLINE void start_finisher(finisher *own, group_share share) {
    global const real *block = share.coefficients + own_block() * share.block_step;
    own->constant_term = block[0];
    own->settings = block + share.columns + 1;
    for (int which = 0; which < GS_COLUMN_TOTALS + GS_EXTRAS; which++)
        own->running[which] = to_total(0);
}

GS_INLINE void add_running(finisher *own, uint which, real term) {
    own->running[which] = add_real(own->running[which], term);
}

#ifdef GS_FAMILY_ROW
GS_INLINE real add_terms(finisher *own, row_data data, real eta, local const real *predictors) {
    gs_row terms = ROW_TERMS(data, eta, own->settings);
    add_running(own, GS_VALUE_TOTAL, terms.value);
    uint extra = GS_CUTS ? (uint)data.y : 0;
    if (extra < GS_EXTRAS)
        add_running(own, GS_COLUMN_TOTALS + extra, terms.extra_score);
    if (extra > 0)
        add_running(own, GS_COLUMN_TOTALS + extra - 1, lower_cut_score(terms));
    return terms.score;
}
#else
GS_INLINE real add_terms(finisher *own, row_data data, real eta, local const real *predictors) {
    gs_softmax all = gs_softmax_start();
    GS_UNROLL
    for (int block = 0; block < GS_BLOCKS; block++)
        all = gs_softmax_add(all, predictors[block * GS_STEP_ROWS], data.y == block + 1);
    if (own_block() == 0)
        add_running(own, GS_VALUE_TOTAL, gs_times(data.weight, gs_softmax_value(all)));
    return gs_times(data.weight,
                    gs_softmax_score(all, eta + data.offset, data.y == own_block() + 1));
}
#endif

/* Item (slice, lane) has summed some columns of row `lane` into `sums`, one per block. Each row's
 * finisher adds its terms to the running totals, and leaves its score in
 * scores[block * GS_STEP_ROWS + lane] for all to read. */
GS_INLINE void finish_rows(finisher *own, const real *sums, row_data data, local real *shares,
                           local real *predictors, local real *scores) {
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS;
    bool finishes = item < GS_BLOCKS * GS_STEP_ROWS;
    GS_UNROLL
    for (int block = 0; block < GS_BLOCKS; block++)
        shares[block * GS_GROUP_SIZE + item] = sums[block];
    barrier(CLK_LOCAL_MEM_FENCE);
    real even = own->constant_term, odd = 0;
    if (finishes) {
        local const real *share = shares + own_block() * GS_GROUP_SIZE + lane;
        for (uint at = 0; at < GS_GROUP_SIZE; at += 2 * GS_STEP_ROWS) {
            even += share[at];
            odd += share[at + GS_STEP_ROWS];
        }
    }
#ifndef GS_FAMILY_ROW
    if (finishes)
        predictors[item] = even + odd + data.offset;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (finishes) {
        real score = add_terms(own, data, even + odd, predictors + lane);
        add_running(own, GS_CONSTANT_TOTAL, score);
        scores[item] = score;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* `scratch` holds GS_GROUP_SIZE totals. */
GS_INLINE void store_running(const finisher *own, group_share share, local total *scratch) {
    uint item = get_local_id(0);
    for (uint which = 0; which < GS_COLUMN_TOTALS + GS_EXTRAS; which++) {
        scratch[item] = own->running[which];
        barrier(CLK_LOCAL_MEM_FENCE);
        uint place = which < GS_COLUMN_TOTALS ? which : share.columns + which;
        if (item < (which == GS_VALUE_TOTAL ? share.blocks / PREDICTORS : share.blocks))
            share.partials[item * share.total_step + place] =
                sum_local(scratch + item * GS_STEP_ROWS, GS_STEP_ROWS, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif
