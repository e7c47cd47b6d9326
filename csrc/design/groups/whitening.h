/* Whitening a group's columns, so that a fit does not depend on their centres and scales. */
#ifndef GS_DESIGN_GROUPS_WHITENING_H
#define GS_DESIGN_GROUPS_WHITENING_H

#include "design/groups/group.h"

typedef struct {
    size_t rows, active_rows;
    const uint8_t *skips; /* NULL, or non-zero for a row to ignore */
    double *values;       /* receives the new columns, row by row; a skipped row's are 0 */
    size_t step;
    /* Receives a square matrix, for which new columns = old columns * basis. Effects of the new
     * columns are thus turned into those of the old by multiplying them by it. */
    double *basis;
} gs_whitening;

/* Makes each block's columns orthogonal, each with a mean square of 1. It fails, naming the column,
 * if one is not finite, or depends on the others of its block. */
gs_status gs_whiten_group(const gs_group_input *group, const gs_whitening *whitening,
                          gs_call *call);

#endif
