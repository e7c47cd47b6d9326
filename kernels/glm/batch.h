/* How glm_tiled, glm_broad and glm_wide divide a batch of parameter vectors among work-groups.
 *
 * A work-group takes GS_COEF_BLOCKS coefficient blocks and one segment of the rows. Each block
 * belongs to a different vector, except that in a softmax family all belong to one vector. `chains`
 * is the number of vectors in the batch. layout.h defines blocks, vectors and totals. Work-groups
 * with the same segment have consecutive numbers, so that they share its rows in the cache.
 *
 * Options: GS_COEF_BLOCKS, and GS_STEP_ROWS, the rows that a work-group takes at a time. Their
 * product is at most the size of a work-group. */
#ifndef GS_KERNELS_GLM_BATCH_H
#define GS_KERNELS_GLM_BATCH_H

#include "kernels/glm/family.h"

/* A slice is GS_STEP_ROWS consecutive work-items. A work-item's lane is its position in its slice,
 * and the row of the step that it takes. */
#define SLICES (GS_GROUP_SIZE / GS_STEP_ROWS)

#ifdef GS_FAMILY_ROW
#define PREDICTORS 1
#define PREDICTOR_SLOTS 1
#else
#define PREDICTORS GS_COEF_BLOCKS
#define PREDICTOR_SLOTS (GS_COEF_BLOCKS * GS_STEP_ROWS)
#endif
#define VECTORS (GS_COEF_BLOCKS / PREDICTORS)

/* The segment of rows and the coefficient blocks that one work-group takes. */
typedef struct {
    uint segment, segments, columns;
    uint first_block; /* among those of the whole batch */
    uint coef_blocks; /* how many this work-group reports, without the padding */
    /* The distance from one block's coefficients to the next block's, and likewise for totals. */
    uint block_step, total_step;
    global const real *coefficients; /* GS_COEF_BLOCKS blocks; the host pads the batch */
    global total *partials;
} assignment;

GS_INLINE assignment find_assignment(global const real *coefficients, global total *partials,
                                     uint chains, uint columns) {
    uint sets = (chains + VECTORS - 1) / VECTORS, first = get_group_id(0) % sets * VECTORS;
    uint reals = PREDICTORS * (columns + 1) + ROW_PARAMETERS;
    uint totals = GS_CONSTANT_TOTAL + PREDICTORS * (columns + 1) + GS_AUX_COUNT;
    assignment work;
    work.segment = get_group_id(0) / sets;
    work.segments = get_num_groups(0) / sets;
    work.columns = columns;
    work.first_block = first * PREDICTORS;
    work.coef_blocks = min(chains - first, (uint)VECTORS) * PREDICTORS;
    work.block_step = PREDICTORS > 1 ? columns + 1 : reals;
    work.total_step = PREDICTORS > 1 ? columns + 1 : totals;
    work.coefficients = coefficients + first * reals;
    work.partials = partials + ((ulong)work.segment * chains + first) * totals;
    return work;
}

/* Work-item number block * GS_STEP_ROWS + lane finishes row `lane` for that coefficient block: it
 * evaluates the row function, and keeps the running totals. */
GS_INLINE uint item_coef_block(void) {
    return get_local_id(0) / GS_STEP_ROWS % GS_COEF_BLOCKS;
}

GS_INLINE ulong offset_index(ulong row) {
    return gs_row_start(row, PREDICTORS) + item_coef_block() % PREDICTORS * GS_TILE_ROWS;
}

typedef struct {
    real constant_term, subset;
    global const real *row_parameters;
    level_arrays levels;
    uint level_block;
    ulong level_rows; /* the rows that have levels' effects; 0 for a block of the padding */
    /* The value, then the scores of the constant and of the auxiliary parameters. */
    total running[GS_COLUMN_TOTALS + GS_AUX_COUNT];
} row_totals;

GS_INLINE void start_row_totals(row_totals *state, assignment work, level_arrays levels,
                                ulong rows) {
    state->levels = levels;
    state->level_block = work.first_block + item_coef_block();
    state->level_rows = item_coef_block() < work.coef_blocks ? rows : 0;
    global const real *coef_block = work.coefficients + item_coef_block() * work.block_step;
    state->constant_term = coef_block[0];
    state->row_parameters = coef_block + work.columns + 1;
    state->subset = SUBSET(PREDICTORS > 1 ? work.coefficients + PREDICTORS * work.block_step
                                          : state->row_parameters);
    for (int which = 0; which < GS_COLUMN_TOTALS + GS_AUX_COUNT; which++)
        state->running[which] = to_total(0);
}

GS_INLINE void add_running(row_totals *state, uint which, real term) {
    state->running[which] = add_real(state->running[which], term);
}

#ifdef GS_FAMILY_ROW
GS_INLINE real add_terms(row_totals *state, row_values data, real eta,
                         local const real *predictors) {
    gs_row terms = ROW_TERMS(data, eta, state->row_parameters);
    add_running(state, GS_VALUE_TOTAL, terms.value);
    uint aux_index = GS_CUTPOINTS ? (uint)data.y : 0;
    if (aux_index < GS_AUX_COUNT)
        add_running(state, GS_COLUMN_TOTALS + aux_index, terms.aux_score);
    if (aux_index > 0)
        add_running(state, GS_COLUMN_TOTALS + aux_index - 1, lower_cutpoint_score(terms));
    return terms.score;
}
#else
GS_INLINE real add_terms(row_totals *state, row_values data, real eta,
                         local const real *predictors) {
    gs_softmax softmax = gs_softmax_start();
    GS_UNROLL
    for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++)
        softmax = gs_softmax_add(softmax, predictors[coef_block * GS_STEP_ROWS],
                                 data.y == coef_block + 1);
    if (item_coef_block() == 0)
        add_running(state, GS_VALUE_TOTAL, gs_times(data.weight, gs_softmax_value(softmax)));
    return gs_times(data.weight,
                    gs_softmax_score(softmax, eta + data.offset, data.y == item_coef_block() + 1));
}
#endif

/* Work-item number slice * GS_STEP_ROWS + lane has summed some columns of row `lane` into `sums`,
 * which has an entry for each coefficient block. This adds up those sums. The work-item that
 * finishes a row adds its terms to the running totals. It leaves the row's score in scores[block *
 * GS_STEP_ROWS + lane], for all to read. */
GS_INLINE void finish_rows(row_totals *state, const real *sums, ulong row, row_values data,
                           local real *partial_sums, local real *predictors, local real *scores) {
    uint item = get_local_id(0), lane = item % GS_STEP_ROWS;
    bool finishes = item < GS_COEF_BLOCKS * GS_STEP_ROWS;
    bool has_levels = GS_TERMS && finishes && row < state->level_rows;
    real effect = has_levels ? row_effect(state->levels, row, state->level_block) : 0;
    GS_UNROLL
    for (int coef_block = 0; coef_block < GS_COEF_BLOCKS; coef_block++)
        partial_sums[coef_block * GS_GROUP_SIZE + item] = sums[coef_block];
    barrier(CLK_LOCAL_MEM_FENCE);
    real even = state->constant_term, odd = effect;
    if (finishes) {
        local const real *sums_of_row = partial_sums + item_coef_block() * GS_GROUP_SIZE + lane;
        for (uint at = 0; at < GS_GROUP_SIZE; at += 2 * GS_STEP_ROWS) {
            even += sums_of_row[at];
            odd += sums_of_row[at + GS_STEP_ROWS];
        }
    }
#ifndef GS_FAMILY_ROW
    if (finishes)
        predictors[item] = even + odd + data.offset;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (finishes) {
        real score = add_terms(state, data, even + odd, predictors + lane);
        add_running(state, GS_CONSTANT_TOTAL, score);
        scores[item] = score;
        if (has_levels)
            keep_score(state->levels, row, state->level_block, score);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Adds up the work-items' running totals, and writes them out. `scratch` holds GS_GROUP_SIZE
 * totals. */
GS_INLINE void store_running(const row_totals *state, assignment work, local total *scratch) {
    uint item = get_local_id(0);
    for (uint which = 0; which < GS_COLUMN_TOTALS + GS_AUX_COUNT; which++) {
        scratch[item] = state->running[which];
        barrier(CLK_LOCAL_MEM_FENCE);
        uint position = which < GS_COLUMN_TOTALS ? which : work.columns + which;
        if (item < (which == GS_VALUE_TOTAL ? work.coef_blocks / PREDICTORS : work.coef_blocks))
            work.partials[item * work.total_step + position] =
                sum_local(scratch + item * GS_STEP_ROWS, GS_STEP_ROWS, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif
