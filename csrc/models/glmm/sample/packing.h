/* Copies a mixed model's rows into the layout of rows.h. They pass through the host, from a
 * grouping and its fixed effects. */
#ifndef GS_MODELS_GLMM_SAMPLE_PACKING_H
#define GS_MODELS_GLMM_SAMPLE_PACKING_H

#include "models/glmm/fixed.h"
#include "models/glmm/sample/effects.h"
#include "models/glmm/sample/rows.h"

/* A zeroed struct may be released. It must not be moved. */
typedef struct {
    gs_store store;
    gs_grouping z;
    gs_fixed fixed;
    double *x;                 /* the dense columns, row by row */
    size_t *varying;           /* those that are not constant */
    size_t effect_row;         /* the table's row of the first effect; the caller sets it */
    const gs_effects *effects; /* likewise */
} gs_packing;

/* Sorts the rows. Release the packing even if this fails. */
gs_status gs_packing_init(gs_packing *packing, const gs_glm *model, const gs_grouping_input *groups,
                          gs_coordinate_options options, gs_call *call);
void gs_packing_release(gs_packing *packing);

/* The next three fill in the rows, in this order. Release them even if one fails.
 *
 * The first finds their sizes. They take the inputs from `*next_input` on, which it advances. */
gs_status gs_plan_rows(gs_sampled_rows *rows, const gs_packing *packing, gs_device *device,
                       size_t *next_input, gs_call *call);

/* The table's first new rows are the sums for each effect. */
void gs_reserve_rows(gs_sampled_rows *rows, const gs_packing *packing, gs_lanes *lanes);

/* The table must be allocated. */
gs_status gs_store_rows(gs_sampled_rows *rows, gs_packing *packing, gs_call *call);

void gs_release_rows(gs_sampled_rows *rows);

#endif
