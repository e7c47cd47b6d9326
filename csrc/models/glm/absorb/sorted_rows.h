/* A model's active rows, copied on its device into the order of a crossing
 * (design/levels/crossing.h). A fit overwrites this copy of X as it absorbs the effects.
 *
 * The values are those that the model stores (data/design.h), but in float64 wherever the device
 * has it. Absorbing subtracts large means, which would leave few of float32's digits. */
#ifndef GS_MODELS_GLM_ABSORB_SORTED_ROWS_H
#define GS_MODELS_GLM_ABSORB_SORTED_ROWS_H

#include "design/levels/crossing.h"
#include "models/glm/model.h"

/* It keeps no pointer into the model. A zeroed struct may be released. */
typedef struct {
    gs_crossing crossing;
    gs_store store;
    size_t slopes;
    gs_row_matrix x; /* the slopes' columns, then one for each cutpoint but the first */
    gs_buffer y, trials, weights, offset, frequencies; /* all but y may be empty */
    gs_buffer scores, aux_terms;                       /* written by each pass */
    gs_segments all_rows;                              /* one segment */
    gs_segments classes;                               /* with cutpoints */
    gs_buffer class_rows;
} gs_sorted_rows;

/* Release the rows even if this fails. */
gs_status gs_sort_rows(gs_sorted_rows *rows, const gs_glm *model, const gs_coded *factors,
                       size_t factor_count, gs_call *call);
void gs_sorted_rows_release(gs_sorted_rows *rows);

/* Groups the sorted rows by `codes`, which are in the model's order, and valid in active rows.
 * `indices` belongs to `store`. Release `segments` even if this fails. */
gs_status gs_group_rows(const gs_sorted_rows *rows, gs_buffer codes, size_t levels, gs_store *store,
                        gs_segments *segments, gs_buffer *indices, gs_call *call);

#endif
