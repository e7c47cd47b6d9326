/* Storing the caller's data in a design. It streams, so the host never holds a second copy. */
#ifndef GS_MODELS_GLM_PACK_H
#define GS_MODELS_GLM_PACK_H

#include "models/glm/design.h"
#include "models/glm/scaling.h"

/* Makes design->x, centring and scaling in float64 before any narrowing, and fills in the stored
 * columns' moments. */
gs_status gs_pack_columns(gs_glm_design *design, const gs_table *table, gs_scaling *scaling,
                          gs_call *call);

/* Each makes that buffer of the design, checks the values, and gives their mean. */
gs_status gs_pack_outcomes(gs_glm_design *design, gs_run y, double *mean, gs_call *call);
gs_status gs_pack_offset(gs_glm_design *design, gs_run offset, double *mean, gs_call *call);

#endif
