/* The levels' part of a pass, for a design that has terms (kernels/design/term_rows.h).
 *
 * Effects have a row for each level, and scores a row for each row of X. Both have a column for
 * each of the pass's coefficient blocks, so that one memory transaction serves several blocks. The
 * host sums the scores by level afterwards.
 *
 * Options: GS_TERMS. If it is 0, all of this compiles to nothing. */
#ifndef GS_KERNELS_GLM_LEVELS_H
#define GS_KERNELS_GLM_LEVELS_H

#include "kernels/design/term_rows.h"

#if GS_TERMS
typedef struct {
    gs_term_rows z;
    global const real *effects;
    global real *scores;
    uint blocks;
} level_arrays;

/* A kernel's last parameters, and the struct that they make. The launch's coefficient blocks start
 * at the pass's block `first_block`. */
#define LEVEL_DATA                                                                                 \
    , GS_TERM_PARAMETERS, global const real *restrict effects, global real *restrict row_scores,   \
        uint level_blocks, uint first_block
#define LEVELS                                                                                     \
    ((level_arrays){GS_TERM_ROWS, effects + first_block, row_scores + first_block, level_blocks})

GS_INLINE real row_effect(level_arrays levels, ulong row, uint block) {
    return gs_row_effect(levels.z, row, levels.effects + block, levels.blocks);
}

GS_INLINE void keep_score(level_arrays levels, ulong row, uint block, real score) {
    levels.scores[row * levels.blocks + block] = score;
}
#else
typedef int level_arrays;
#define LEVEL_DATA
#define LEVELS 0

GS_INLINE real row_effect(level_arrays levels, ulong row, uint block) {
    return 0;
}

GS_INLINE void keep_score(level_arrays levels, ulong row, uint block, real score) {}
#endif

#endif
