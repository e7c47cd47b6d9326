/* The border: the products of the effects with the sparse fixed columns (fixed.h), as tile lists.
 * The sparse columns act as one more group, which follows the others and has one column. */
#ifndef GS_MODELS_GLMM_BORDER_H
#define GS_MODELS_GLMM_BORDER_H

#include "models/glmm/fixed.h"

/* A zeroed struct may be released. It must not be moved. */
typedef struct {
    const gs_fixed *fixed;
    gs_store store;
    gs_group group;
    /* A list for each large factor with each group. Its entries follow those of the grouping. */
    size_t list_count, entries;
    gs_tile_list *lists;
    gs_cells *cells;
} gs_border;

/* Release the border even if this fails. */
gs_status gs_border_init(gs_border *border, const gs_fixed *fixed, gs_call *call);
void gs_border_release(gs_border *border);

/* Computes the border's part of the entries of [Z X]'W[Z X]. */
gs_status gs_cross_border(const gs_border *border, gs_buffer weights, double *entries,
                          gs_call *call);

#endif
